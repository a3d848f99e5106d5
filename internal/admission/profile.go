package admission

import (
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
)

var (
	percentagePattern  = regexp.MustCompile(`^((100|[0-9]{1,2})%|[0-9]{1,9})$`)
	jsonPointerPattern = regexp.MustCompile(`^(/([^/~]|~[01])*)+$`)
)

// profileRules checks a profile's spec, whose rules depend on where the spec comes from.
type profileRules struct {
	// kind is ClusterProfile, Profile, EventTrigger or ClusterPromotion.
	kind api.Kind
	// bridged lets the spec refer to what only the bridge can read: Buckets, and any kind in templates.
	bridged bool
}

func (p profileRules) checkProfile(c *fields.Checker, spec *api.ProfileSpec) {
	p.checkProfileAt(c, field.NewPath("spec"), spec)
}

func (p profileRules) checkProfileAt(c *fields.Checker, at *field.Path, spec *api.ProfileSpec) {
	c.Selector(at.Child("clusterSelector"), spec.ClusterSelector)
	for i := range spec.ClusterRefs {
		p.checkClusterRef(c, at.Child("clusterRefs").Index(i), &spec.ClusterRefs[i])
	}
	checkSetRefs(c, at.Child("setRefs"), spec.SetRefs)
	fields.OneOf(c, at.Child("syncMode"), spec.SyncMode, api.SyncContinuous, api.SyncDriftDetection, api.SyncOneTime, api.SyncDryRun)
	fields.OneOf(c, at.Child("stopMatchingBehavior"), spec.StopMatchingBehavior, api.WithdrawPolicies, api.LeavePolicies)
	checkTier(c, at.Child("tier"), spec.Tier)
	if spec.MaxUpdate != nil && !isCountOrPercentage(*spec.MaxUpdate) {
		c.Refuse(at.Child("maxUpdate"), "must be a number of clusters, or a percentage from 0%% to 100%%")
	}
	for i, name := range spec.DependsOn {
		c.Required(at.Child("dependsOn").Index(i), name)
		c.Name(at.Child("dependsOn").Index(i), name)
	}
	p.checkTemplateResources(c, at.Child("templateResourceRefs"), spec.TemplateResourceRefs)
	p.checkCharts(c, at.Child("helmCharts"), spec.HelmCharts)
	p.checkPolicyRefs(c, at.Child("policyRefs"), spec.PolicyRefs)
	p.checkKustomizations(c, at.Child("kustomizationRefs"), spec.KustomizationRefs)
	checkChecks(c, at.Child("preDeployChecks"), spec.PreDeployChecks)
	checkChecks(c, at.Child("validateHealths"), spec.ValidateHealths)
	checkChecks(c, at.Child("preDeleteChecks"), spec.PreDeleteChecks)
	checkChecks(c, at.Child("postDeleteChecks"), spec.PostDeleteChecks)
	checkJobFeatures(c, at.Child("preDeployChecks"), spec.PreDeployChecks, spec)
	checkJobFeatures(c, at.Child("validateHealths"), spec.ValidateHealths, spec)
	for i, patch := range spec.Patches {
		c.Required(at.Child("patches").Index(i).Child("patch"), patch.Patch)
		checkTarget(c, at.Child("patches").Index(i).Child("target"), patch.Target)
	}
	checkValuesFrom(c, at.Child("patchesFrom"), spec.PatchesFrom)
	for i, exclusion := range spec.DriftExclusions {
		checkExclusion(c, at.Child("driftExclusions").Index(i), exclusion)
	}
	c.Labels(at.Child("extraLabels"), spec.ExtraLabels)
	c.Annotations(at.Child("extraAnnotations"), spec.ExtraAnnotations)
}

func isCountOrPercentage(limit intstr.IntOrString) bool {
	if limit.Type == intstr.String {
		return percentagePattern.MatchString(limit.StrVal)
	}
	return limit.IntVal >= 0
}

func checkTier(c *fields.Checker, at *field.Path, tier *int32) {
	if tier != nil && *tier < 1 {
		c.Refuse(at, "must be 1 or more")
	}
}

// checkClusterRef also completes the reference's kind and version.
func (p profileRules) checkClusterRef(c *fields.Checker, at *field.Path, ref *corev1.ObjectReference) {
	kind := api.KindCluster
	if api.Kind(ref.Kind) == api.KindCAPICluster || ref.Kind == "" && GroupOf(ref.APIVersion) == api.KindCAPICluster.Group() {
		kind = api.KindCAPICluster
	}
	fields.OneOf(c, at.Child("kind"), api.Kind(ref.Kind), api.KindCluster, api.KindCAPICluster)
	checkGroup(c, at.Child("apiVersion"), ref.APIVersion, kind)
	ref.Kind, ref.APIVersion = string(kind), kind.APIVersion()
	c.Required(at.Child("name"), ref.Name)
	c.Name(at.Child("name"), ref.Name)
	if p.kind == api.KindClusterProfile || p.kind == api.KindClusterSet {
		c.Required(at.Child("namespace"), ref.Namespace)
	}
	c.Namespace(at.Child("namespace"), ref.Namespace)
}

func checkGroup(c *fields.Checker, at *field.Path, apiVersion string, kind api.Kind) {
	if apiVersion != "" && GroupOf(apiVersion) != kind.Group() {
		c.Refuse(at, "%q is not a version of %s; use %s", apiVersion, kind, kind.APIVersion())
	}
}

func (p profileRules) checkTemplateResources(c *fields.Checker, list *field.Path, refs []api.TemplateResourceRef) {
	for i, ref := range refs {
		c.Required(list.Index(i).Child("identifier"), ref.Identifier)
		at := list.Index(i).Child("resource")
		c.Required(at.Child("kind"), ref.Resource.Kind)
		if p.bridged {
			// Any kind will do, and some kinds allow names that others do not, such as system:admin.
			c.Required(at.Child("apiVersion"), ref.Resource.APIVersion)
			c.Required(at.Child("name"), ref.Resource.Name)
			continue
		}
		c.ObjectName(at, ref.Resource.Namespace, ref.Resource.Name)
		kind := api.Kind(ref.Resource.Kind)
		switch {
		case kind.Info().Author == api.ByUsers:
			checkGroup(c, at.Child("apiVersion"), ref.Resource.APIVersion, kind)
		case kind == "", misspeltKind(kind) != "":
			fields.OneOf(c, at.Child("kind"), kind, appliedKinds()...)
		default:
			readable := api.KindsWhere(func(row api.KindInfo) bool { return row.InTemplates })
			c.Unsupported(at.Child("kind"), string(kind)+" in templates, unless the profile comes through the bridge; others can read "+fields.Join(readable))
		}
	}
	fields.Distinct(c, list, refs, "identifier", func(ref api.TemplateResourceRef) string { return ref.Identifier })
}

func checkExclusion(c *fields.Checker, at *field.Path, exclusion api.DriftExclusion) {
	if len(exclusion.Paths) == 0 {
		c.Refuse(at.Child("paths"), "is required")
	}
	for i, pointer := range exclusion.Paths {
		if !jsonPointerPattern.MatchString(pointer) {
			c.Refuse(at.Child("paths").Index(i), "%q is not a JSON pointer such as /spec/replicas; within a key, write / as ~1 and ~ as ~0", pointer)
		}
	}
	checkTarget(c, at.Child("target"), exclusion.Target)
}

func checkTarget(c *fields.Checker, at *field.Path, target *api.Target) {
	if target == nil {
		return
	}
	c.Regexp(at.Child("group"), target.Group)
	c.Regexp(at.Child("version"), target.Version)
	c.Regexp(at.Child("kind"), target.Kind)
	c.Regexp(at.Child("namespace"), target.Namespace)
	c.Regexp(at.Child("name"), target.Name)
	c.SelectorText(at.Child("labelSelector"), target.LabelSelector)
	c.SelectorText(at.Child("annotationSelector"), target.AnnotationSelector)
}
