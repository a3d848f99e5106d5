package e2e

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
	"github.com/tenderfleet/tender/test/sandbox/tools"
)

const changedByOthers = "changed by others"

func TestAReleaseThatOthersChangeIsToldAndLeftUntilRedeploy(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	for _, version := range []string{"1.0.0", "2.0.0"} {
		f.must(f.repo.Publish(sandbox.NewChart("versioned", version, tree{"templates/a.yaml": f.expand(configMap("web", "v"+version))})))
	}
	web := func(version string) string {
		return chartProfile(withOptions(release{name: "web", chart: "versioned", version: version}, "upgradeOptions: {maxHistory: 10}"))
	}
	f.deploy(web("1.0.0"))
	f.deploy(web("2.0.0"))

	c.helm("rollback", "web", "1")
	told := c.awaitUnit("web", releaseUnit("web"), api.StateBlocked, changedByOthers, "revision 3", "1.0.0", "tender redeploy")
	equal(f, "the version in the summary", told.HelmReleaseSummaries[0].ChartVersion, "1.0.0")
	f.mentions(f.fail("", "wait", timeoutFlag()), changedByOthers)
	f.eventually(func() error {
		planned := f.try(web("2.0.0"), "plan", "-f", "-")
		return unless(planned.code == 1 && missing(planned.stdout, changedByOthers, "revision 3") == nil, "plan gave %d: %s", planned.code, planned)
	})
	// The rollback may be an emergency's, so only an edit or a redeployment undoes it.
	f.run("retry")
	f.restart()
	c.settle()
	c.want(values{"web": "v1.0.0"})

	c.helm("rollback", "web", "2")
	c.awaitUnit("web", releaseUnit("web"), api.StateProvisioned)

	c.helm("uninstall", "web")
	c.awaitUnit("web", releaseUnit("web"), api.StateBlocked, changedByOthers, "uninstalled")
	c.helm("install", "web", "versioned", "--repo", f.repo.URL(), "--version", "1.0.0")
	c.awaitUnit("web", releaseUnit("web"), api.StateBlocked, changedByOthers, "revision 1 is deployed")
	f.run("redeploy", "web", "a", "--wait", timeoutFlag())
	c.want(values{"web": "v2.0.0"})
	equal(f, "plan's exit code", f.try(web("2.0.0"), "plan", "-f", "-").code, 0)
}

func TestAnUpgradeByHandThatFailsIsTold(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(chartProfile(release{name: "web", values: "value: one"}))

	upgrade := []string{"upgrade", "web", "app", "--repo", f.repo.URL(), "--version", "1.0.0", "--set", "value=two,port=70000"}
	f.mentions(c.tryTool(tools.Helm, "", upgrade).String(), "70000")
	c.awaitUnit("web", releaseUnit("web"), api.StateBlocked, changedByOthers, "revision 2 has failed")
	// An edit that changes nothing of the release would not undo that, and plan says so.
	planned := f.try(chartProfile(withOptions(release{name: "web", values: "value: one"}, "timeout: 9m")), "plan", "-f", "-")
	f.mentions(planned.stdout, changedByOthers)
	f.run("redeploy", "--wait", timeoutFlag())
	c.want(values{"web": "one"})
}

func TestAskingForRepairsUndoesAnEarlierRollback(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(chartProfile(release{name: "web", values: "value: one"}))
	f.deploy(chartProfile(release{name: "web", values: "value: two"}))
	c.helm("rollback", "web", "1")
	c.awaitUnit("web", releaseUnit("web"), api.StateBlocked, changedByOthers)

	f.deploy(chartProfile(release{name: "web", values: "value: two"}, "syncMode: ContinuousWithDriftDetection"))
	c.want(values{"web": "two"})
}

func TestRedeployWritesOnlyWhatDiffers(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(addon("edited", "1", everywhere), addon("deleted", "1", everywhere), addon("outside", "1", everywhere), chartProfile(release{name: "chart", values: "{value: '1', extra: [extra]}"}))
	wanted := c.values()
	for _, name := range []string{"edited", "outside", "chart"} {
		c.kubectl("", "patch", "configmap", name, "--patch", `{"data": {"value": "by hand"}}`)
	}
	c.kubectl("", "delete", "configmap", "deleted", "extra")

	f.run("redeploy", "edited", "--wait", timeoutFlag())
	c.want(values{"edited": "1", "outside": "by hand", "chart": "by hand"})
	f.run("redeploy", "cluster", "a", "--wait", timeoutFlag())
	c.want(wanted)
	equal(f, "revisions", c.history("chart"), history{1: "deployed"})

	since := time.Now()
	f.mentions(f.run("redeploy", "--wait", timeoutFlag()), "4 deployments")
	c.wantNoWrites(since)
}
