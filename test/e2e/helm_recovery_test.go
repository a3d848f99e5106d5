package e2e

import (
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

// stall applies values that wait at a gate, and returns once the revision is pending with its objects written.
func (c *cluster) stall(values string, revision int, pending string) {
	c.f.t.Helper()
	c.f.apply(chartProfile(release{name: "web", values: "{gate: start, " + values + "}", more: waiting}))
	c.f.eventually(func() error {
		written := len(c.writes().On("deployments").Succeeded()) > 0
		return unless(written && c.history("web")[revision] == pending, "want revision %d %s, got %v", revision, pending, c.history("web"))
	})
}

// changeWhileDead kills Tender, and makes a change before any deployer can resume the old wish.
func (f *fleet) changeWhileDead(documents ...string) {
	f.t.Helper()
	f.server.Kill()
	usual := f.flags
	f.flags = []string{"--services=planner,status"}
	f.start()
	f.apply(documents...)
	f.flags = usual
	f.restart()
}

func TestKilledInstallIsRepeatedWithNoUninstall(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	c.stall("value: 1", 1, "pending-install")
	f.server.Kill()
	c.open("start")
	f.start()
	f.wait()
	equal(f, "history", c.history("web"), history{1: "failed", 2: "deployed"})
	c.want(values{"web": "1"})
	c.wantNoDeletes("configmaps")
	c.wantNoDeletes("deployments")
}

func TestKilledUpgradeIsMarkedFailedAndRepeated(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	f.deploy(chartProfile(release{name: "web"}))
	c.stall("value: 2", 2, "pending-upgrade")
	f.server.Kill()
	c.open("start")
	f.start()
	f.wait()
	revisions := c.history("web")
	equal(f, "revision 3", revisions[3], "deployed")
	if status, kept := revisions[2]; kept && status != "failed" {
		t.Errorf("the revision that was cut short is %s, want failed", status)
	}
	c.want(values{"web": "2"})
	c.wantNoDeletes("configmaps")
}

func TestLiveVersionOutlastsManyFailures(t *testing.T) {
	f := newFleet(t, "--retry-base=10ms")
	c := f.addCluster("a", bare)
	f.deploy(chartProfile(release{name: "web", values: "extra: [only-in-1]"}))
	f.apply(chartProfile(release{name: "web", values: "port: 99999"}))
	attempts := func(count int) func(summary) error {
		return func(s summary) error {
			unit := s.unit(releaseUnit("web"))
			if unit.State == api.StateProvisioned && unit.Revision != 1 {
				t.Fatalf("a failed revision counts as up to date: %+v", unit)
			}
			return unless(unit.Attempts >= count, "want %d attempts, got %+v", count, unit)
		}
	}
	c.awaitSummary("web", attempts(7))
	f.restart()
	c.awaitSummary("web", attempts(8))
	c.want(values{"web": "default", "only-in-1": "default"})
	equal(f, "revision 1", c.history("web")[1], "deployed")
	c.wantNoDeletes("configmaps")
}

func TestObjectOfAKilledRevisionIsNotForgotten(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	f.deploy(chartProfile(release{name: "web"}))
	c.stall("extra: [only-in-2]", 2, "pending-upgrade")
	c.want(values{"web": "default", "only-in-2": "default"})

	f.changeWhileDead(chartProfile(release{name: "web", values: "value: 3"}))
	f.wait()
	c.want(values{"web": "3"})
	equal(f, "Deployments", c.kubectl("", "get", "deployments", "-o", "name"), "")
}

func TestGoingBackAfterAKilledUpgradeAppliesAgain(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	first := chartProfile(release{name: "web", values: "value: 1", more: waiting})
	f.deploy(first)
	c.stall("value: 2", 2, "pending-upgrade")
	c.want(values{"web": "2"})

	f.changeWhileDead(first)
	f.wait()
	c.want(values{"web": "1"})
	equal(f, "revision 3", c.history("web")[3], "deployed")
}

func TestReleaseLeftUninstallingIsFinishedThenInstalled(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	chart := suite.app.At("1.1.0")
	chart.Files["templates/hook.yaml"] = `apiVersion: batch/v1
kind: Job
metadata:
  name: farewell
  annotations: {helm.sh/hook: pre-delete}
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector: { {{ .Release.Namespace }}/farewell: open }
      containers: [{name: hook, image: hook}]`
	f.must(f.repo.Publish(chart))
	wanted := chartProfile(release{name: "web", version: "1.1.0"})
	f.deploy(wanted)
	old := c.configMap("web").UID

	f.run("delete", "clusterprofile", "web", "--yes")
	f.eventually(func() error {
		return unless(c.history("web")[1] == "uninstalling", "want the release uninstalling, got %v", c.history("web"))
	})
	f.changeWhileDead(wanted)
	c.open("farewell")
	f.wait()
	equal(f, "history", c.history("web"), history{1: "deployed"})
	if c.configMap("web").UID == old {
		t.Error("the uninstall was not finished: its object is still there")
	}
}
