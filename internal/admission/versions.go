package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
)

// GroupOf is the group of an apiVersion, which is empty for the core group.
func GroupOf(apiVersion string) string {
	if group, _, found := strings.Cut(apiVersion, "/"); found {
		return group
	}
	return ""
}

func servesVersion(kind api.Kind, apiVersion string) bool {
	return apiVersion == kind.APIVersion() || slices.ContainsFunc(kind.Info().OlderVersions, func(version string) bool {
		return apiVersion == kind.Group()+"/"+version
	})
}

// convertVersion rewrites a document of an older version as the current one. It replaces the maps that it changes.
func convertVersion(c *fields.Checker, kind api.Kind, content map[string]any) {
	written, _ := content["apiVersion"].(string)
	content["apiVersion"] = kind.APIVersion()
	spec, ok := content["spec"].(map[string]any)
	if !ok {
		return
	}
	spec = maps.Clone(spec)
	content["spec"] = spec
	if kind == api.KindGitRepository && written != kind.APIVersion() {
		// Flux filled this in, and ignored it.
		delete(spec, "gitImplementation")
	}
	text, isText := spec["clusterSelector"].(string)
	if !isText || !kind.IsProfile() {
		return
	}
	delete(spec, "clusterSelector")
	at := field.NewPath("spec", "clusterSelector")
	if !strings.HasSuffix(written, "/v1alpha1") {
		c.Refuse(at, "is a string only in v1alpha1; write it as a map with matchLabels or matchExpressions")
	} else if selector, err := selectorFromString(text); err != nil {
		c.Refuse(at, "is not a label selector: %v", err)
	} else if len(selector) > 0 {
		spec["clusterSelector"] = selector
	}
}

func selectorFromString(text string) (map[string]any, error) {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return nil, err
	}
	selector := map[string]any{}
	matchLabels := map[string]any{}
	var expressions []any
	for _, requirement := range requirements {
		var values []any
		for _, value := range requirement.Values().List() {
			values = append(values, value)
		}
		var operator metav1.LabelSelectorOperator
		switch requirement.Operator() {
		case selection.Equals, selection.DoubleEquals:
			if _, taken := matchLabels[requirement.Key()]; !taken {
				matchLabels[requirement.Key()] = values[0]
				selector["matchLabels"] = matchLabels
				continue
			}
			operator = metav1.LabelSelectorOpIn
		case selection.In:
			operator = metav1.LabelSelectorOpIn
		case selection.NotIn, selection.NotEquals:
			operator = metav1.LabelSelectorOpNotIn
		case selection.Exists:
			operator = metav1.LabelSelectorOpExists
		case selection.DoesNotExist:
			operator = metav1.LabelSelectorOpDoesNotExist
		default:
			return nil, fmt.Errorf("clusters cannot be selected with %s", requirement.Operator())
		}
		expressions = append(expressions, map[string]any{"key": requirement.Key(), "operator": string(operator), "values": values})
		selector["matchExpressions"] = expressions
	}
	return selector, nil
}
