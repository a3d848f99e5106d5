package admission

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/pkg/api"
)

var (
	percentagePattern  = regexp.MustCompile(`^((100|[0-9]{1,2})%|[0-9]{1,9})$`)
	jsonPointerPattern = regexp.MustCompile(`^(/([^/~]|~[01])*)+$`)
)

func (r *review) checkProfile(spec *api.ProfileSpec) {
	at := field.NewPath("spec")
	r.checkSelector(at.Child("clusterSelector"), spec.ClusterSelector)
	for i := range spec.ClusterRefs {
		r.checkClusterRef(at.Child("clusterRefs").Index(i), &spec.ClusterRefs[i])
	}
	oneOf(r, at.Child("syncMode"), spec.SyncMode, api.SyncContinuous, api.SyncDriftDetection, api.SyncOneTime, api.SyncDryRun)
	oneOf(r, at.Child("stopMatchingBehavior"), spec.StopMatchingBehavior, api.WithdrawPolicies, api.LeavePolicies)
	r.checkTier(at.Child("tier"), spec.Tier)
	if limit := spec.MaxUpdate; limit != nil && (limit.IntVal < 0 || limit.Type == intstr.String && !percentagePattern.MatchString(limit.StrVal)) {
		r.refuse(at.Child("maxUpdate"), "must be a number of clusters, or a percentage from 0%% to 100%%")
	}
	for i, name := range spec.DependsOn {
		r.required(at.Child("dependsOn").Index(i), name)
		r.checkName(at.Child("dependsOn").Index(i), name)
	}
	r.checkTemplateResources(at.Child("templateResourceRefs"), spec.TemplateResourceRefs)
	r.checkCharts(at.Child("helmCharts"), spec.HelmCharts)
	r.checkPolicyRefs(at.Child("policyRefs"), spec.PolicyRefs)
	r.checkKustomizations(at.Child("kustomizationRefs"), spec.KustomizationRefs)
	r.checkChecks(at.Child("preDeployChecks"), spec.PreDeployChecks)
	r.checkChecks(at.Child("validateHealths"), spec.ValidateHealths)
	r.checkChecks(at.Child("preDeleteChecks"), spec.PreDeleteChecks)
	r.checkChecks(at.Child("postDeleteChecks"), spec.PostDeleteChecks)
	for i, patch := range spec.Patches {
		r.required(at.Child("patches").Index(i).Child("patch"), patch.Patch)
		r.checkTarget(at.Child("patches").Index(i).Child("target"), patch.Target)
	}
	r.checkValuesFrom(at.Child("patchesFrom"), spec.PatchesFrom)
	for i, exclusion := range spec.DriftExclusions {
		r.checkExclusion(at.Child("driftExclusions").Index(i), exclusion)
	}
	r.checkLabels(at.Child("extraLabels"), spec.ExtraLabels)
	r.checkAnnotations(at.Child("extraAnnotations"), spec.ExtraAnnotations)
}

func (r *review) checkTier(at *field.Path, tier *int32) {
	if tier != nil && *tier < 1 {
		r.refuse(at, "must be 1 or more")
	}
}

func (r *review) checkSelector(at *field.Path, selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	r.checkLabels(at.Child("matchLabels"), selector.MatchLabels)
	for i, expression := range selector.MatchExpressions {
		at := at.Child("matchExpressions").Index(i)
		r.checkLabelKey(at.Child("key"), expression.Key)
		r.required(at.Child("operator"), string(expression.Operator))
		withValues := []metav1.LabelSelectorOperator{metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn}
		without := []metav1.LabelSelectorOperator{metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist}
		oneOf(r, at.Child("operator"), expression.Operator, slices.Concat(withValues, without)...)
		if len(expression.Values) == 0 && slices.Contains(withValues, expression.Operator) {
			r.refuse(at.Child("values"), "is required with the operator %s", expression.Operator)
		}
		if len(expression.Values) > 0 && slices.Contains(without, expression.Operator) {
			r.refuse(at.Child("values"), "must be empty with the operator %s", expression.Operator)
		}
		for j, value := range expression.Values {
			r.checkLabelValue(at.Child("values").Index(j), value)
		}
	}
}

// checkClusterRef also completes the reference's kind and version.
func (r *review) checkClusterRef(at *field.Path, ref *corev1.ObjectReference) {
	kind := api.KindCluster
	if api.Kind(ref.Kind) == api.KindCAPICluster || ref.Kind == "" && GroupOf(ref.APIVersion) == api.KindCAPICluster.Group() {
		kind = api.KindCAPICluster
	}
	oneOf(r, at.Child("kind"), api.Kind(ref.Kind), api.KindCluster, api.KindCAPICluster)
	r.checkGroup(at.Child("apiVersion"), ref.APIVersion, kind)
	ref.Kind, ref.APIVersion = string(kind), kind.APIVersion()
	r.required(at.Child("name"), ref.Name)
	r.checkName(at.Child("name"), ref.Name)
	if r.key.Kind == api.KindClusterProfile {
		r.required(at.Child("namespace"), ref.Namespace)
	}
	r.checkNamespace(at.Child("namespace"), ref.Namespace)
}

func (r *review) checkGroup(at *field.Path, apiVersion string, kind api.Kind) {
	if apiVersion != "" && GroupOf(apiVersion) != kind.Group() {
		r.refuse(at, "%q is not a version of %s; use %s", apiVersion, kind, kind.APIVersion())
	}
}

func (r *review) checkTemplateResources(list *field.Path, refs []api.TemplateResourceRef) {
	for i, ref := range refs {
		r.required(list.Index(i).Child("identifier"), ref.Identifier)
		at := list.Index(i).Child("resource")
		r.required(at.Child("kind"), ref.Resource.Kind)
		if r.mirrored {
			// Any kind will do, and some have names that others may not.
			r.required(at.Child("apiVersion"), ref.Resource.APIVersion)
			r.required(at.Child("name"), ref.Resource.Name)
			continue
		}
		r.checkObjectName(at, ref.Resource.Namespace, ref.Resource.Name)
		switch kind := api.Kind(ref.Resource.Kind); {
		case kind.Info().Author == api.ByUsers:
			r.checkGroup(at.Child("apiVersion"), ref.Resource.APIVersion, kind)
		case kind == "", kind.APIVersion() == "" && !slices.Contains(laterKinds(), kind) && nearest(kind, appliedKinds()) != "":
			oneOf(r, at.Child("kind"), kind, appliedKinds()...)
		default:
			readable := api.KindsWhere(func(row api.KindInfo) bool { return row.InTemplates })
			r.unsupported(at.Child("kind"), string(kind)+" in templates, unless the profile comes through the bridge; others can read "+join(readable))
		}
	}
	distinct(r, list, refs, "identifier", func(ref api.TemplateResourceRef) string { return ref.Identifier })
}

func (r *review) checkExclusion(at *field.Path, exclusion api.DriftExclusion) {
	if len(exclusion.Paths) == 0 {
		r.refuse(at.Child("paths"), "is required")
	}
	for i, pointer := range exclusion.Paths {
		if !jsonPointerPattern.MatchString(pointer) {
			r.refuse(at.Child("paths").Index(i), "%q is not a JSON pointer such as /spec/replicas; within a key, write / as ~1 and ~ as ~0", pointer)
		}
	}
	r.checkTarget(at.Child("target"), exclusion.Target)
}

func (r *review) checkTarget(at *field.Path, target *api.Target) {
	if target == nil {
		return
	}
	r.checkRegexp(at.Child("group"), target.Group)
	r.checkRegexp(at.Child("version"), target.Version)
	r.checkRegexp(at.Child("kind"), target.Kind)
	r.checkRegexp(at.Child("namespace"), target.Namespace)
	r.checkRegexp(at.Child("name"), target.Name)
	r.checkSelectorText(at.Child("labelSelector"), target.LabelSelector)
	r.checkSelectorText(at.Child("annotationSelector"), target.AnnotationSelector)
}

func (r *review) checkSelectorText(at *field.Path, selector string) {
	if _, err := labels.Parse(selector); err != nil {
		r.refuse(at, "is not a selector: %v", err)
	}
}
