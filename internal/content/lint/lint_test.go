package lint

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/document"
)

func profile(spec string) string {
	return "apiVersion: config.projectsveltos.io/v1beta1\nkind: ClusterProfile\nmetadata: {name: p}\nspec: {" + spec + "}\n---\n"
}

func chart(fields string) string {
	return profile("helmCharts: [{repositoryURL: 'https://a', chartName: a, chartVersion: 1.0.0, releaseName: a, releaseNamespace: a, " + fields + "}]")
}

func check(fields string) string {
	return profile("validateHealths: [{name: c, featureID: Helm, kind: Pod, version: v1, " + fields + "}]")
}

func promotion(spec string) string {
	return strings.Replace(profile(spec), "ClusterProfile", "ClusterPromotion", 1)
}

func configMap(annotation, key, text string) string {
	annotations := ""
	if annotation != "" {
		annotations = "projectsveltos.io/" + annotation + ": ok"
	}
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: s, annotations: {%s}}\ndata: {%s: %q}\n", annotations, key, text)
}

func TestOnlyWhatCannotDeployIsAProblem(t *testing.T) {
	const (
		refs      = "[{kind: ConfigMap, namespace: default, name: s}]"
		encrypted = "ENC[AES256_GCM,data:c2Vj,iv:aXY=,tag:dGFn,type:str]"
		block     = "{{ if .Cluster }}\na: [\n{{ end }}"
	)
	policy, tree, values := profile("policyRefs: "+refs), profile("kustomizationRefs: "+refs), chart("valuesFrom: "+refs)
	trigger := "apiVersion: lib.projectsveltos.io/v1beta1\nkind: EventTrigger\nmetadata: {name: t}\n" +
		"spec: {eventSourceName: e, destinationClusterSelector: {matchLabels: {a: b}}, policyRefs: " + refs + "}\n---\n"
	for _, c := range []struct{ name, files, want string }{
		{"an open action", chart("values: 'a: {{ .B'"), "spec.helmCharts[0].values: template, line 1: unclosed action"},
		{"an open action in a field", chart("repositoryName: '{{'"), "spec.helmCharts[0].repositoryName: template"},
		{"an unknown function", chart("values: 'a: {{ nope }}'"), `function "nope"`},
		{"broken values", chart("values: 'a: ['"), "spec.helmCharts[0].values: YAML"},
		{"encrypted values", chart("values: 'a: " + encrypted + "'"), "SOPS"},
		{"values that are a template", chart(fmt.Sprintf("values: %q", block+`{{ getResource "a" | toYaml }}`)), ""},
		{"values of two documents", chart(`values: "a: 1\n---\nb: 2"`), ""},
		{"values that nothing reads", chart("helmChartAction: Uninstall, values: 'a: ['"), ""},
		{"a promotion's content", promotion("profileSpec: {policyRefs: "+refs+"}, stages: [{name: a}]") + configMap("", "a", "a: ["), "ConfigMap"},
		{"a promotion's spec", promotion("profileSpec: {patches: [{patch: '{{'}]}, stages: [{name: a}]"), "spec.profileSpec.patches[0].patch: template"},
		{"a stage's check", promotion("profileSpec: {policyRefs: " + refs + "}, stages: [{name: a, trigger: {manual: {postDelayHealthChecks: " +
			"[{name: c, featureID: Resources, kind: Pod, script: 'function ('}]}}}]"), "spec.stages[0].trigger.manual.postDelayHealthChecks[0].script: "},
		{"Lua", check("script: 'function ('"), "spec.validateHealths[0].script: "},
		{"Lua with nested tables", check("script: 'a = {{1}}'"), ""},
		{"CEL", check("evaluateCEL: [{name: r, rule: 'resource.a =='}]"), "spec.validateHealths[0].evaluateCEL[0].rule: CEL rule r"},
		{"a patch", profile("patches: [{patch: 'a: [', target: {kind: Pod}}]"), "spec.patches[0].patch"},
		{"a sound patch", profile("patches: [{patch: '[{op: remove, path: /a}]', target: {kind: Pod}}]"), ""},
		{"broken manifests", policy + configMap("", "a", "a: ["), "document 2 (line 6): ConfigMap default/s: data[a]: YAML"},
		{"encrypted manifests", policy + configMap("", "a", "a: "+encrypted), "SOPS"},
		{"a ConfigMap that nothing names", configMap("", "a", "a: ["), ""},
		{"another namespace's", profile("policyRefs: [{kind: ConfigMap, namespace: other, name: s}]") + configMap("", "a", "a: ["), ""},
		{"braces in what is no template", policy + configMap("", "a", "a: '{{'"), ""},
		{"a template", policy + configMap("template", "a", block), ""},
		{"an open template", policy + configMap("template", "a", "{{ if 1 }}"), "data[a]: template"},
		{"a script", policy + configMap("lua", "a", "function evaluate() end"), ""},
		{"a broken script", policy + configMap("lua", "a", "function"), "data[a]: "},
		{"broken valuesFrom", values + configMap("", "a", "- a"), "data[a]: YAML"},
		{"a tree's other files", tree + configMap("", "a.ini", "a: ["), ""},
		{"a broken kustomization", tree + configMap("", "kustomization.yaml", "a: ["), "data[kustomization.yaml]"},
		{"an event's template", trigger + configMap("instantiate", "a", block), ""},
		{"a trigger's plain source", trigger + configMap("", "a", block), "data[a]: YAML"},
	} {
		docs, err := document.Read("a.yaml", []byte(c.files))
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		admitted, err := admission.Admit(docs, "")
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
			continue
		}
		got := Check(admitted).Error()
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
