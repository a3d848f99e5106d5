package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// rival is a profile that wants the release chart and the ConfigMap plain, with its own name as their value.
func rival(name string, spec ...string) string {
	return join(source(name, configMap("plain", name)),
		profile(name, append(spec, everywhere, policyRefs(name), helmCharts(release{name: "chart", values: "value: " + name}))...))
}

func wonBy(rival string) values { return values{"chart": rival, "plain": rival} }

func (c *cluster) awaitConflict(loser, owner string) summary {
	c.f.t.Helper()
	c.awaitUnit(loser, sourceUnit(loser), api.StateConflict, owner)
	return c.awaitUnit(loser, releaseUnit("chart"), api.StateConflict, owner)
}

func TestLowerTierTakesOverInPlaceAndHandsBack(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(rival("zulu"))
	f.apply(rival("alpha"))
	s := c.awaitConflict("alpha", "zulu")
	equal(f, "the loser's release", s.HelmReleaseSummaries[0].Status, "Conflict")
	survivesARestart := func(owner string) {
		t.Helper()
		before := time.Now()
		f.restart()
		c.settle()
		c.awaitConflict("alpha", owner)
		c.want(wonBy(owner))
		c.wantNoWrites(before)
	}
	survivesARestart("zulu")

	f.deploy(rival("urgent", "tier: 10"))
	c.awaitConflict("zulu", "urgent")
	equal(f, "owner on the object", c.configMap("plain").Annotations["projectsveltos.io/owner-name"], "urgent")
	survivesARestart("urgent")

	f.deploy(rival("zulu", "tier: 5"))
	c.want(wonBy("zulu"))
	f.apply(rival("zulu", "tier: 50"))
	c.await(wonBy("urgent"))
	c.awaitConflict("zulu", "urgent")

	f.withdraw("urgent")
	c.await(wonBy("zulu"))
	f.withdraw("zulu")
	f.wait()
	c.want(wonBy("alpha"))
	c.wantNoDeletes("configmaps")
	f.withdraw("alpha")
	c.want(values{})
}

func TestLoserThatLeavesTakesNothingAlong(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.apply(rival("loser"), rival("owner", "tier: 1"), profile("remover", everywhere, helmCharts(release{name: "chart", more: "helmChartAction: Uninstall"})))
	c.awaitConflict("loser", "owner")
	c.awaitUnit("remover", releaseUnit("chart"), api.StateConflict, "owner")
	c.awaitSummary("owner", func(s summary) error { return unless(s.State == api.StateProvisioned, "got %+v", s.Units) })
	before := time.Now()
	f.withdraw("loser", "remover")
	c.want(wonBy("owner"))
	c.wantNoWrites(before)
}

func TestContinueOnConflictAndReferenceTiers(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(addon("shared", "owner", everywhere))
	sources := join(source("first", configMap("shared", "loser"), configMap("beside", "1")), source("second", configMap("after", "1")))
	f.apply(sources, profile("web", everywhere, policyRefs("first", "second")))
	c.awaitUnit("web", sourceUnit("first"), api.StateConflict, "shared")
	c.awaitUnit("web", sourceUnit("second"), api.StateBlocked)
	c.want(values{"shared": "owner"})
	f.apply(profile("web", everywhere, "continueOnConflict: true", policyRefs("first", "second")))
	c.await(values{"shared": "owner", "beside": "1", "after": "1"})

	f.apply(source("first", configMap("after", "first")), profile("web", everywhere, "continueOnConflict: true",
		"policyRefs: [{kind: ConfigMap, name: first, tier: 1}, {kind: ConfigMap, name: second}]"))
	c.awaitUnit("web", sourceUnit("second"), api.StateConflict, "first")
	c.await(values{"shared": "owner", "after": "first"})
}

func TestProfileCompetesAndInheritsFromAnOwnerThatLeavesInPlace(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(rival("owner", "stopMatchingBehavior: LeavePolicies"))
	f.apply(strings.Replace(rival("team"), "kind: ClusterProfile", "kind: Profile", 1))
	c.awaitConflict("team", "owner")
	f.withdraw("owner")
	f.wait()
	c.want(wonBy("team"))
	f.run("delete", "profile", "team", "--yes", "--wait", timeoutFlag())
	c.want(values{})
}
