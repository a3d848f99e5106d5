package admission

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
)

// constraintVersion takes 1.31, 1.31.x and v1.31.2+k3s1, but no range.
var constraintVersion = regexp.MustCompile(`^v?[1-9]\d{0,8}\.\d{1,9}(\.[xX*]|\.\d{1,9}([-+][0-9A-Za-z.+-]+)?)?$`)

func checkClassifier(c *fields.Checker, spec *api.ClassifierSpec) {
	checkClassifierLabels(c, spec.ClassifierLabels)
	for i, constraint := range spec.KubernetesVersionConstraints {
		checkVersionConstraint(c, field.NewPath("spec", "kubernetesVersionConstraints").Index(i), constraint)
	}
	if constraint := spec.DeployedResourceConstraint; constraint != nil {
		at := field.NewPath("spec", "deployedResourceConstraint")
		// With no selector the script would never run, and every cluster would match.
		if len(constraint.ResourceSelectors) == 0 && strings.TrimSpace(constraint.AggregatedClassification) != "" {
			c.Refuse(at.Child("resourceSelectors"), "is required with aggregatedClassification")
		}
		checkResourceSelectors(c, at.Child("resourceSelectors"), constraint.ResourceSelectors)
		checkLua(c, at.Child("aggregatedClassification"), constraint.AggregatedClassification)
	}
}

func checkManagementClassifier(c *fields.Checker, spec *api.ManagementClassifierSpec) {
	at := field.NewPath("spec")
	checkClassifierLabels(c, spec.ClassifierLabels)
	if len(spec.MatchResources) == 0 {
		c.Refuse(at.Child("matchResources"), "is required")
	}
	checkResourceSelectors(c, at.Child("matchResources"), spec.MatchResources)
	c.Required(at.Child("classificationLua"), strings.TrimSpace(spec.ClassificationLua))
	checkLua(c, at.Child("classificationLua"), spec.ClassificationLua)
}

func checkClassifierLabels(c *fields.Checker, labels []api.ClassifierLabel) {
	list := field.NewPath("spec", "classifierLabels")
	if len(labels) == 0 {
		c.Refuse(list, "is required")
	}
	for i, label := range labels {
		c.LabelKey(list.Index(i).Child("key"), label.Key)
		c.LabelValue(list.Index(i).Child("value"), label.Value)
		if label.Key == api.LabelTenantName || label.Key == api.LabelTenantNamespace {
			c.Refuse(list.Index(i).Child("key"), "means nothing on a cluster, which cannot belong to a tenant")
		}
	}
	fields.Distinct(c, list, labels, "key", func(label api.ClassifierLabel) string { return label.Key })
}

func checkVersionConstraint(c *fields.Checker, at *field.Path, constraint api.VersionConstraint) {
	c.Required(at.Child("version"), constraint.Version)
	if constraint.Version != "" && !constraintVersion.MatchString(constraint.Version) {
		c.Refuse(at.Child("version"), `%q is not a version such as "1.31" or "1.31.2"`, constraint.Version)
	}
	c.Required(at.Child("comparison"), string(constraint.Comparison))
	fields.OneOf(c, at.Child("comparison"), constraint.Comparison,
		api.VersionEqual, api.VersionNotEqual, api.VersionGreater, api.VersionLess, api.VersionNotLess, api.VersionNotGreater)
}
