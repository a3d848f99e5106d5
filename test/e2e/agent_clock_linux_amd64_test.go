package e2e

import (
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// wantAbout allows for far more than any test takes, and far less than a wrong clock is off.
func (f *fleet) wantAbout(what string, got, want time.Time) {
	f.t.Helper()
	if got.Sub(want).Abs() > time.Hour {
		f.t.Errorf("%s: got %s, want about %s", what, got, want)
	}
}

// startAgentAhead starts the agent with a wall clock that is ahead by some time.
func (c *cluster) startAgentAhead(by time.Duration) {
	f := c.f
	f.t.Helper()
	c.agent.Tender.Binary = filepath.Join(f.t.TempDir(), "tender")
	f.must(sandbox.CopyWithWrongClock(suite.binary, c.agent.Tender.Binary, by))
	c.startAgent()
	f.awaitLog(c.agent.Server, "the agent has the cluster")
	logged, err := time.Parse(time.RFC3339, regexp.MustCompile(`\d{4}-\d\d-\d\dT\S+`).FindString(c.agent.Log()))
	f.must(err)
	f.wantAbout("the time in the agent's log", logged, time.Now().Add(by))
}

func TestAnAgentWithAWrongClockConverges(t *testing.T) {
	const wrong = 50 * time.Hour
	f := newFleet(t, fastProbes)
	c := f.newCluster("a", workloads)
	c.invite(nil)
	c.startAgentAhead(wrong)
	repair := func(repairs int) {
		t.Helper()
		c.setValue("web", "drifted")
		f.wantAbout("the last repair", c.awaitRepairs("web", sourceUnit("web"), repairs).LastRepairTime.Time, time.Now())
	}
	f.deploy(addon("web", "1", everywhere, driftMode))
	repair(1)

	// A unit that waits to be tried again, and an install, are left with times that will then lie four days ahead.
	f.apply(source("early", widget("early")), profile("early", everywhere, policyRefs("early")), chartProfile(release{name: "db", values: "{gate: db}", more: waiting}))
	c.awaitUnit("early", sourceUnit("early"), api.StateFailed)
	c.await(values{"web": "1", "db": "default"})
	c.agent.Kill()
	f.wantAbout("last seen", c.awaitAgent(api.AgentAway).Status.Agent.LastSeenTime.Time, time.Now())

	c.startAgentAhead(-wrong)
	c.kubectl(widgetDefinition("late"), "apply", "-f", "-")
	c.open("db")
	c.awaitUnit("early", sourceUnit("early"), api.StateProvisioned)
	f.wait()
	repair(2)
	f.deploy(addon("web", "2", everywhere, driftMode))
	c.want(values{"web": "2", "db": "default"})
	c.wantNoDeletes("configmaps")
}
