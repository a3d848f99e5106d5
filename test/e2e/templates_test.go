package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// templateResources offers stored objects, each given as "Kind name", under their names.
func templateResources(objects ...string) string {
	var entries []string
	for _, object := range objects {
		kind, name, _ := strings.Cut(object, " ")
		entries = append(entries, "{identifier: "+name+", resource: {apiVersion: v1, kind: "+kind+", name: "+name+"}}")
	}
	return "templateResourceRefs: [" + strings.Join(entries, ", ") + "]"
}

func TestTemplatesFollowTheClusterAndEqualOutputWritesNothing(t *testing.T) {
	f := newFleet(t)
	a, b := f.addCluster("a", bare, "--label", "zone=north"), f.addCluster("b", spare, "--label", "zone=south")
	const zone = "{{ .Cluster.metadata.labels.zone }}"
	f.deploy(templated(source("plain", renderedMap("plain", zone))), source("literal", configMap("literal", zone)),
		source("for-a", configMap("named", "first")), source("for-b", configMap("named", "second")),
		templated(source("values", "value: from-"+zone)), source("untemplated", "value: loses"),
		f.treeSource("tree", kustomized(configMap("built", "{{ .Zone }}"))),
		profile("web", everywhere, policyRefs("plain", "literal", `"for-{{ .ClusterName }}"`), kustomizationRef("tree", `values: {Zone: "`+zone+`"}`),
			helmCharts(release{name: "inline", values: "value: " + zone},
				release{name: "on-{{ .Cluster.metadata.name }}", version: `{{ "1.0.0" }}`,
					more: "valuesFrom: [{kind: ConfigMap, name: values}, {kind: ConfigMap, name: untemplated}]"})))
	a.want(values{"plain": "north", "literal": zone, "named": "first", "built": "north", "inline": "north", "on-a": "from-north"})
	b.want(values{"plain": "south", "literal": zone, "named": "second", "built": "south", "inline": "south", "on-b": "from-south"})

	before := time.Now()
	f.run("label", "sveltoscluster", "a", "unused=yes", "--wait", timeoutFlag())
	f.deploy(templated(source("plain", "{{/* A comment. */}}"+renderedMap("plain", zone))))
	a.wantNoWrites(before)

	f.run("label", "sveltoscluster", "a", "zone=east", "--overwrite", "--wait", timeoutFlag())
	a.want(values{"plain": "east", "literal": zone, "named": "first", "built": "east", "inline": "east", "on-a": "from-east"})
	b.wantNoWrites(before)
}

func TestTemplatesAndLuaReadStoredObjects(t *testing.T) {
	f := newFleet(t)
	c := f.newCluster("a", bare)
	settings := func(value, other string) string {
		return sourceOfFiles("settings", tree{"value": value, "other": other})
	}
	f.apply(sveltosCluster("default", "a", "data: {owner: ops}"), c.secret(), credentials("login", "user", "ann"),
		templated(sourceOfFiles("plain", tree{
			"variables": renderedMap("variables", `{{ .Cluster.spec.data.owner }} {{ hasPrefix "v1." .Cluster.status.version }} {{ .MgmtResources.login.data.user | b64dec }}`),
			"field":     renderedMap("field", `{{ getField "settings" "data.value" | upper }} {{ empty (getResource "absent") }} {{ (fromYaml "a: b").a }}`),
			"mirror":    `{{ $o := chainSetField (getResource "settings") "metadata.namespace" "$NS" }}{{ chainRemoveField $o "data.other" | toYaml }}`,
		})),
		annotated(api.AnnotationLua, source("script", `function evaluate()
  local value = getResource(resources, "settings").data.value
  local map = {apiVersion = "v1", kind = "ConfigMap", metadata = {namespace = "$NS", name = "lua-" .. value}, data = {value = require("strings").ToUpper(value)}}
  return {resources = require("json").encode(map)}
end`)),
		profile("web", everywhere, policyRefs("plain", "script"), helmCharts(release{name: "chart", values: `value: {{ getField "settings" "data.value" }}`}), `templateResourceRefs:
- {identifier: settings, resource: {apiVersion: v1, kind: ConfigMap, name: settings}}
- {identifier: login, resource: {apiVersion: v1, kind: Secret, namespace: "{{ .ClusterNamespace }}", name: login}}
- {identifier: absent, resource: {apiVersion: v1, kind: ConfigMap, name: absent}, optional: true}`))
	c.awaitUnit("web", sourceUnit("plain"), api.StateFailed, "ConfigMap default/settings does not exist")

	f.deploy(settings("one", "1"))
	c.want(values{"variables": "ops true ann", "field": "ONE true b", "settings": "one", "lua-one": "ONE", "chart": "one"})
	before := time.Now()
	f.deploy(settings("one", "2"))
	c.wantNoWrites(before)

	f.deploy(settings("two", "2"), sveltosCluster("default", "a", "data: {owner: dev}"))
	c.want(values{"variables": "dev true ann", "field": "TWO true b", "settings": "two", "lua-two": "TWO", "chart": "two"})
}

func TestBadTemplateOrScriptFailsItsUnitAlone(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(source("bad", configMap("bad", "1")), source("good", configMap("good", "1")),
		profile("web", everywhere, "continueOnError: true", policyRefs("bad", "good"), helmCharts(release{name: "chart"})))
	for _, bad := range []struct{ annotation, text, cause string }{
		{api.AnnotationTemplate, "{{ .Cluster.metadata.labels.absent }}", "absent"},
		{api.AnnotationTemplate, "{{ if }}", "if"},
		{api.AnnotationTemplate, `{{ env "HOME" }}`, "env"},
		{api.AnnotationTemplate, `{{ getHostByName "localhost" }}`, "getHostByName"},
		{api.AnnotationTemplate, `{{ repeat 100000000 "text" }}`, "MiB"},
		{api.AnnotationLua, "function evaluate( end", "syntax error"},
		{api.AnnotationLua, `function evaluate() return {resources = os.getenv("HOME")} end`, "non-function"},
		{api.AnnotationLua, `function evaluate() return {resources = io.open("/etc/hostname"):read()} end`, "open"},
	} {
		f.apply(annotated(bad.annotation, source("bad", "\n\n"+bad.text)))
		s := c.awaitUnit("web", sourceUnit("bad"), api.StateFailed)
		f.mentions(s.unit(sourceUnit("bad")).Message, "ConfigMap default/bad", "content.yaml", "line 3", bad.cause)
		equal(f, "the next unit", s.unit(sourceUnit("good")).State, api.StateProvisioned)
	}
	// The renderer's memory limit ends a script from outside, so no line is known.
	f.apply(annotated(api.AnnotationLua, source("bad", `function evaluate() return {resources = string.rep("text", 1e9)} end`)))
	c.awaitUnit("web", sourceUnit("bad"), api.StateFailed, "ConfigMap default/bad", "content.yaml", "MiB")

	f.apply(source("good", configMap("good", "2")), profile("web", everywhere, "continueOnError: true", policyRefs("bad", "good"),
		helmCharts(release{name: "{{ .Cluster.nameless }}"}, release{name: "second", values: "value: {{ .Nothing }}"})))
	c.awaitUnit("web", "helmCharts[0]", api.StateFailed, "releaseName", "nameless")
	c.awaitUnit("web", releaseUnit("second"), api.StateFailed, "values", "Nothing")
	c.awaitUnit("web", releaseUnit("chart"), api.StateBlocked, "helmCharts[0]")
	c.await(values{"bad": "1", "good": "2", "chart": "default"})
}

func TestInlineValuesShiftAndWatchFieldsTrim(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare, "--label", "zone=north")
	f.publish("nested", tree{"templates/a.yaml": rendering("{{ toJson .Values.outer | quote }}")})
	f.deploy(sourceOfFiles("settings", tree{"kept": "1", "dropped": "2"}),
		chartProfile(release{name: "web", chart: "nested", values: "outer:\n  zone: {{ .MgmtResources.self.metadata.labels.zone }}\n{{- toYaml .MgmtResources.settings.data | nindent 4 }}\n"},
			`templateResourceRefs:
- {identifier: settings, resource: {apiVersion: v1, kind: ConfigMap, name: settings}, watchFields: [data.kept]}
- {identifier: self, resource: {apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, name: "{{ .ClusterName }}"}, ignoreStatusChanges: true}`))
	c.want(values{"web": `{"kept":"1","zone":"north"}`})
	f.run("label", "sveltoscluster", "a", "zone=south", "--overwrite", "--wait", timeoutFlag())
	c.want(values{"web": `{"kept":"1","zone":"south"}`})
}
