package e2e

import "testing"

func TestPlanMeetsWhatApplyWould(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(addon("web", "1", everywhere), chartProfile(release{name: "owner", values: "extra: [shared]"}))
	c.create(configMap("handmade", "1"))
	chart := func(name, extra string, spec ...string) string {
		return chartProfile(release{name: name, values: "extra: [" + extra + "]"}, spec...)
	}
	wanting := func(name string, spec ...string) string {
		return profile(name, append(spec, everywhere, helmCharts(release{name: "one"}))...)
	}
	for name, each := range map[string]struct {
		documents string
		code      int
		says      string
	}{
		"another release's object":    {chart("second", "shared"), 2, "belongs to the release $NS/owner"},
		"an object made by hand":      {chart("second", "handmade"), 2, "lacks Helm's ownership metadata"},
		"an object that moves":        {join(chart("owner", ""), chart("second", "shared")), 1, "second"},
		"a misspelt prerequisite":     {addon("web", "1", everywhere, dependsOn("ownr")), 1, "waits for ClusterProfile ownr, which does not exist"},
		"two profiles of one release": {join(wanting("first"), wanting("second")), 2, "ClusterProfile first is managing it"},
		"the better tier":             {join(wanting("first"), wanting("second", "tier: 50")), 2, "ClusterProfile second is managing it"},
		"two profiles of one object":  {join(addon("first", "1", everywhere), profile("second", everywhere, policyRefs("first"))), 2, "ClusterProfile first is deploying it"},
	} {
		planned := f.try(each.documents, "plan", "-f", "-")
		if err := missing(planned.String(), f.expand(each.says)); err != nil || planned.code != each.code {
			t.Errorf("%s: exit code %d, want %d and %q\n%s", name, planned.code, each.code, each.says, planned)
		}
	}
}
