package admission_test

import (
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestClassifiers(t *testing.T) {
	const labels, nodes = "classifierLabels: [{key: a, value: b}], ", "[{group: '', version: v1, kind: Node}]"
	classifier := func(spec string) string { return object(api.KindClassifier, "spec: {"+spec+"}") }
	management := func(spec string) string { return object(api.KindManagementClassifier, "spec: {"+labels+spec+"}") }
	version := func(version string) string {
		return classifier(labels + "kubernetesVersionConstraints: [{comparison: Equal, version: " + version + "}]")
	}
	for _, good := range []string{
		classifier(labels), version("'1.30'"), version("1.31.x"), version("v1.31.2+k3s1"),
		management("matchResources: " + nodes + ", classificationLua: 'function evaluate() end'"),
	} {
		admit(t, good)
	}
	wantRefusals(t, [][2]string{
		{classifier("classifierLabels: []"), "spec.classifierLabels: is required"},
		{classifier("classifierLabels: [{key: 'a b', value: c}]"), "spec.classifierLabels[0].key"},
		{classifier("classifierLabels: [{key: a, value: '{{ .b }}'}]"), "spec.classifierLabels[0].value"},
		{classifier("classifierLabels: [{key: a, value: b}, {key: a, value: c}]"), "spec.classifierLabels[1]: has the same key"},
		{version("1.30"), "spec.kubernetesVersionConstraints[0].version: must be a string"},
		{version("'1.30 - 1.32'"), `spec.kubernetesVersionConstraints[0].version: "1.30 - 1.32" is not a version`},
		{classifier(labels + "kubernetesVersionConstraints: [{comparison: Newer, version: '1.30'}]"), "spec.kubernetesVersionConstraints[0].comparison"},
		{classifier(labels + "deployedResourceConstraint: {aggregatedClassification: 'function evaluate() end'}"), "spec.deployedResourceConstraint.resourceSelectors: is required"},
		{classifier(labels + "deployedResourceConstraint: {resourceSelectors: " + nodes + ", aggregatedClassification: 'function evaluate('}"), "spec.deployedResourceConstraint.aggregatedClassification: Lua"},
		{management("classificationLua: 'function evaluate() end'"), "spec.matchResources: is required"},
		{management("matchResources: " + nodes + ", classificationLua: ' '"), "spec.classificationLua: is required"},
	})
}
