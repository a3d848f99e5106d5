package e2e

import (
	"fmt"
	"testing"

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
