package e2e

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestChangeWithAnInvalidDocumentIsRefusedWhole(t *testing.T) {
	f := newFleet(t)
	for name, each := range map[string]struct {
		document string
		want     []string
	}{
		"misspelt": {profile("bad", "dependOn: [x]"), []string{"document 2", "spec.dependOn", `"dependsOn"`}},
		"nested": {profile("bad", helmCharts(release{name: "x", more: "options: {wiat: true}"})),
			[]string{"document 2", "spec.helmCharts[0].options.wiat", `"wait"`}},
		"type":      {profile("bad", "continueOnError: [true]"), []string{"document 2", "spec.continueOnError"}},
		"enum":      {profile("bad", "stopMatchingBehavior: LeavePolicy"), []string{"document 2", "spec.stopMatchingBehavior", "LeavePolicies"}},
		"required":  {profile("bad", helmCharts(release{})), []string{"document 2", "spec.helmCharts[0].releaseName"}},
		"selector":  {profile("bad", "clusterSelector: {matchExpressions: [{key: a, operator: Near}]}"), []string{"document 2", "spec.clusterSelector"}},
		"name":      {profile("Not_A_Name"), []string{"document 2", "metadata.name"}},
		"kind":      {strings.Replace(profile("bad"), "ClusterProfile", "ClusterProfil", 1), []string{"document 2", "ClusterProfile"}},
		"foreign":   {"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: x}", []string{"document 2", "Deployment"}},
		"twice":     {profile("good", everywhere), []string{"document 2", "good"}},
		"duplicate": {profile("bad", "tier: 1", "tier: 2"), []string{"document 2", "spec.tier"}},
		"syntax":    {brokenYAML, []string{"line"}},
		"setrefs":   {profile("bad", "setRefs: [Not_A_Name]"), []string{"document 2", "spec.setRefs[0]"}},
		"pullmode":  {sveltosCluster("default", "bad", "pullMode: true", "kubeconfigName: mine"), []string{"document 2", "spec.kubeconfigName", "spec.pullMode"}},
	} {
		good, bad := f.file("good.yaml", source("good")), f.file(name+".yaml", join(profile("good"), each.document))
		for _, command := range []string{"apply", "validate"} {
			f.mentions(f.fail("", command, "-f", good, "-f", bad), append(each.want, name+".yaml")...)
		}
	}
	equal(f, "stored profiles", len(list[api.Profile](f, "clusterprofile")), 0)
	f.fail("", "get", "configmap", "good")
}

func TestRefusedEditLeavesTheStoredObject(t *testing.T) {
	f := newFleet(t)
	f.apply(profile("web", "tier: 5"))
	before := get[api.Profile](f, "clusterprofile", "web")
	out := f.fail(join(profile("web", "tier: 6"), profile("one", "teir: 1"), profile("two", "syncmode: OneTime")), "apply", "-f", "-")
	f.mentions(out, "spec.teir", "spec.syncmode", `"syncMode"`)
	after := get[api.Profile](f, "clusterprofile", "web")
	equal(f, "spec", after.Spec, before.Spec)
	equal(f, "generation", after.Generation, before.Generation)
}

func TestInputThatHoldsNothingIsAnError(t *testing.T) {
	f := newFleet(t)
	f.mentions(f.fail("", "apply", "-f", f.tender.Dir+"/absent.yaml"), "absent.yaml")
	f.fail("# Only a comment.\n", "apply", "-f", "-")
	f.mentions(f.fail("", "apply", "-f", f.file("binary.yaml", "\x7fELF\x02\x01\x00\x00\xff")), "binary.yaml")
	f.mentions(f.fail("", "apply"), "-f")
}

func TestNoServerGivesOneLineThatSaysHowToStartIt(t *testing.T) {
	f := newStoppedFleet(t)
	check := func(when string) {
		t.Helper()
		for _, args := range [][]string{{"apply", "-f", "-"}, {"get", "clusterprofile"}, {"wait"}, {"delete", "clusterprofile", "web", "--yes"}} {
			if out := f.fail(profile("web"), args...); strings.Count(out, "\n") != 1 || !strings.Contains(out, "tender up") {
				t.Errorf("%s, tender %s says %q", when, args[0], out)
			}
		}
	}
	check("before the first start")
	f.start()
	f.must(f.server.Stop())
	check("after a stop")
	f.start()
	f.server.Kill()
	check("after a kill")
}
