package e2e

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/tenderfleet/tender/pkg/api"
)

// setValuePatch is a {patch, target} that sets the value of the ConfigMaps whose names match.
func setValuePatch(names, value string) string {
	return fmt.Sprintf(`{target: {kind: ConfigMap, name: %q}, patch: '[{op: replace, path: /data/value, value: "%s"}]'}`, names, value)
}

func TestPatchesAndExtrasReachAllThreeFeatures(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	const merge = `{target: {kind: ConfigMap}, patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: any}, data: {merged: 'yes'}}"}`
	f.deploy(f.allFeatures("web", "one", "extraLabels: {team: ops}", "extraAnnotations: {note: hello}",
		"patches: ["+merge+", "+setValuePatch("web-.*", "on-{{ .Cluster.metadata.name }}")+", "+setValuePatch("web", "anchored")+"]"))
	c.want(allValues("web", "on-a"))
	for name := range allValues("web", "") {
		found := c.configMap(name)
		equal(f, name, []string{found.Data["merged"], found.Labels["team"], found.Annotations["note"]}, []string{"yes", "ops", "hello"})
	}

	f.deploy(source("plain", setValuePatch("web-built", "plain")), templated(source("rendered", setValuePatch("web-(built|chart)", "{{ .Cluster.kind }}"))),
		f.allFeatures("web", "one", "extraLabels: {team: dev}", "patches: ["+setValuePatch(".*", "inline")+"]",
			"patchesFrom: [{kind: ConfigMap, name: plain}, {kind: ConfigMap, name: rendered}, {kind: Secret, name: absent, optional: true}]"))
	patched := values{"web-plain": "inline", "web-chart": "SveltosCluster", "web-built": "plain"}
	c.want(patched)
	for name := range patched {
		found := c.configMap(name)
		equal(f, name, []string{found.Data["merged"], found.Labels["team"], found.Annotations["note"]}, []string{"", "dev", ""})
	}

	f.apply(source("plain", `{target: {kind: ConfigMap}, patch: "[{op: replace, path: /spec/absent/deep, value: 1}]"}`))
	for _, unit := range []string{releaseUnit("web-chart"), sourceUnit("web-plain"), sourceUnit("web-built")} {
		c.awaitUnit("web", unit, api.StateFailed, "ConfigMap default/plain", "content.yaml", "/spec/absent/deep")
	}
	c.want(patched)

	f.deploy(f.allFeatures("web", "one"))
	c.want(allValues("web", "one"))
}

func TestPostRenderStrategyDecidesWhetherHooksArePatched(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.publish("hooked", tree{"templates/hooks.yaml": configMapHooks, "templates/a.yaml": rendering("plain")})
	var releases []release
	for _, strategy := range []string{"combined", "separate", "nohooks"} {
		releases = append(releases, withOptions(release{name: strategy, chart: "hooked"}, "postRenderStrategy: "+strategy))
	}
	f.deploy(profile("web", everywhere, helmCharts(releases...), "patches: ["+setValuePatch(".*", "patched")+"]"))
	c.want(values{
		"combined": "patched", "combined-pre-install": "patched", "separate": "patched", "separate-pre-install": "patched",
		"nohooks": "patched", "nohooks-pre-install": "hook",
	})
}

func TestPatchesValuesScriptsAndTreesAsSavedEqualTheCleanOnes(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	web := func(saved func(string) string) string {
		secret := func(name, text string) string {
			return fmt.Sprintf("apiVersion: v1\nkind: Secret\ntype: %s\nmetadata: {name: %s}\ndata: {file: %s}\n",
				api.SecretTypeProfile, name, base64.StdEncoding.EncodeToString([]byte(saved(f.expand(text)))))
		}
		return join(secret("values", "value: |\n  two\n  lines\n"), secret("patch", "target:\n  name: patched\npatch: |\n  - op: replace\n    path: /data/value\n    value: patched\n"),
			annotated(api.AnnotationLua, secret("script", "function evaluate()\n return {resources = [[\n"+configMap("patched", "")+"]]}\nend\n")),
			f.treeSource("tree", tree{"kustomization.yaml": saved("resources:\n- all.yaml\n"), "all.yaml": saved(f.expand(join(configMap("built", "1"), configMap("built-too", "1"))))}),
			profile("web", everywhere, "patchesFrom: [{kind: Secret, name: patch}]", "policyRefs: [{kind: Secret, name: script}]", kustomizationRef("tree", ""),
				helmCharts(release{name: "chart", more: "valuesFrom: [{kind: Secret, name: values}]"})))
	}
	f.deploy(web(func(clean string) string { return clean }))
	c.want(values{"chart": "two\nlines\n", "patched": "patched", "built": "1", "built-too": "1"})
	deployed := time.Now()
	windows := func(clean string) string { return "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n") }
	f.deploy(web(windows))
	f.deploy(web(func(clean string) string {
		wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows(clean))))
		return string(wide)
	}))
	c.wantNoWrites(deployed)
}

func TestSubresourcesAndSkipNamespaceCreation(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.apply(strings.Replace(source("web", workload("Deployment", "web", "", "")+"status: {collisionCount: 7}"), "metadata: {", "metadata: {annotations: {"+api.AnnotationSubresources+": status}, ", 1),
		profile("web", everywhere, "policyRefs: [{kind: ConfigMap, name: web, skipNamespaceCreation: true}]"))
	c.awaitUnit("web", sourceUnit("web"), api.StateFailed, f.ns, "not found")
	c.create()
	f.wait()
	equal(f, "status", c.deployment("web").Status.CollisionCount, new(int32(7)))
}
