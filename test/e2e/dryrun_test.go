package e2e

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

const dryRun = "syncMode: DryRun"

// actions has what a report says of each release and object, by name.
type actions map[string]api.Action

// awaitReport waits until the profile's report has exactly these actions, and returns its messages.
func (c *cluster) awaitReport(profile string, want actions) (messages map[string]string) {
	c.f.t.Helper()
	c.f.eventually(func() error {
		report := get[api.ClusterReport](c.f, "clusterreport", profile+"--sveltos--"+c.name).Status
		got := actions{}
		messages = map[string]string{}
		for _, r := range report.ReleaseReports {
			got[r.ChartName], messages[r.ChartName] = r.Action, r.Message
		}
		for _, r := range slices.Concat(report.ResourceReports, report.KustomizeResourceReports) {
			got[r.Resource.Name], messages[r.Resource.Name] = r.Action, r.Message
		}
		return unless(maps.Equal(got, want), "report of %s: got %v, want %v; messages: %v", profile, got, want, messages)
	})
	return messages
}

func allActions(name string, onRelease, onObjects api.Action) actions {
	return actions{name + "-chart": onRelease, name + "-plain": onObjects, name + "-built": onObjects}
}

func TestDryRunReportsAndNeverWrites(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(f.allFeatures("web", "one", dryRun))
	c.awaitReport("web", allActions("web", api.ActionInstall, api.ActionCreate))
	c.awaitUnit("web", releaseUnit("web-chart"), api.StatePending, "mode is DryRun. Nothing is reconciled")
	c.wantNoWrites(time.Time{})

	f.deploy(f.allFeatures("web", "one"))
	c.want(allValues("web", "one"))
	equal(f, "reports after DryRun", len(list[api.ClusterReport](f, "clusterreports")), 0)
	deployed := time.Now()

	f.deploy(f.allFeatures("web", "one", dryRun))
	c.awaitReport("web", allActions("web", api.ActionNone, api.ActionNone))
	f.deploy(f.allFeatures("web", "two", dryRun))
	for _, diff := range c.awaitReport("web", allActions("web", api.ActionUpdateValues, api.ActionUpdate)) {
		f.mentions(diff, "\n-", "value: one\n+", "value: two")
	}

	f.must(f.repo.Publish(suite.app.At("2.0.0")))
	f.deploy(source("web-plain", configMap("Not_A_Name", "1")),
		profile("web", everywhere, dryRun, helmCharts(release{name: "web-chart", version: "2.0.0"}), policyRefs("web-plain")))
	messages := c.awaitReport("web", actions{"web-chart": api.ActionUpgrade, "Not_A_Name": api.ActionError, "web-plain": api.ActionDelete, "web-built": api.ActionDelete})
	equal(f, "message", messages["web-chart"], `Current version: "1.0.0". Would move to version: "2.0.0"`)

	f.run("label", "sveltoscluster", "a", "env-", "--wait", timeoutFlag())
	c.awaitReport("web", allActions("web", api.ActionDelete, api.ActionDelete))
	c.settle()
	c.wantNoWrites(deployed)
	f.withdraw("web")
	c.want(allValues("web", "one"))
}

func TestDryRunNeitherTakesNorGivesUpOwnership(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(rival("owner"))
	f.deploy(rival("owner", dryRun), rival("equal", dryRun), rival("lower", dryRun, "tier: 1"))
	for _, message := range c.awaitReport("equal", actions{"chart": api.ActionConflict, "plain": api.ActionConflict}) {
		f.mentions(message, "owner")
	}
	c.awaitReport("lower", actions{"chart": api.ActionUpdateValues, "plain": api.ActionUpdate})

	f.apply(rival("equal"))
	c.awaitConflict("equal", "owner")
	c.want(wonBy("owner"))

	f.withdraw("equal", "lower")
	f.deploy(rival("owner"))
	equal(f, "history", c.history("chart"), history{1: "deployed"})
	f.withdraw("owner")
	c.want(values{})
}

func TestNoChangeOfModeWritesAnything(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	const continuous = "syncMode: Continuous"
	f.deploy(f.allFeatures("web", "one", continuous))
	deployed := time.Now()
	// This walk takes each of the twelve changes once.
	for _, mode := range []string{oneTime, dryRun, driftMode, continuous, dryRun, oneTime, driftMode, oneTime, continuous, driftMode, dryRun, continuous} {
		f.deploy(f.allFeatures("web", "one", mode))
	}
	c.settle()
	c.wantNoWrites(deployed)
	f.withdraw("web")
	c.want(values{})
}

func TestDryRunReportFollowsTheCluster(t *testing.T) {
	f := newFleet(t, "--probe-interval=1s")
	c := f.addCluster("a", bare)
	f.deploy(addon("web", "one", everywhere, dryRun))
	c.awaitReport("web", actions{"web": api.ActionCreate})
	f.deploy(source("other", configMap("web", "other")), profile("other", everywhere, policyRefs("other")))
	c.awaitReport("web", actions{"web": api.ActionConflict})
}
