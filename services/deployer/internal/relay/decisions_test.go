package relay

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func TestWhoseRecordCounts(t *testing.T) {
	for name, c := range map[string]struct {
		edit   func(*agentlink.Hello, *wire.Plan, *wire.Report)
		agents bool
	}{
		"they agree":                      {func(*agentlink.Hello, *wire.Plan, *wire.Report) {}, true},
		"the agent has worked on":         {func(_ *agentlink.Hello, _ *wire.Plan, r *wire.Report) { r.Plan = 3 }, true},
		"a restore has been compared":     {func(_ *agentlink.Hello, p *wire.Plan, r *wire.Report) { p.Restored, r.Compared = 4, 4 }, true},
		"the agent has none":              {func(h *agentlink.Hello, _ *wire.Plan, _ *wire.Report) { *h = agentlink.Hello{} }, false},
		"the cluster has been made again": {func(h *agentlink.Hello, _ *wire.Plan, _ *wire.Report) { h.Incarnation = "old" }, false},
		"an engine has had it since":      {func(_ *agentlink.Hello, _ *wire.Plan, r *wire.Report) { r.Agent.Version = "" }, false},
		"the agent's disk has gone back":  {func(h *agentlink.Hello, _ *wire.Plan, _ *wire.Report) { h.Plan = 3 }, false},
		"the hub's disk has gone back":    {func(h *agentlink.Hello, _ *wire.Plan, _ *wire.Report) { h.Plan = 9 }, false},
		"a restored plan has caught up":   {func(_ *agentlink.Hello, p *wire.Plan, _ *wire.Report) { p.Restored, p.Version = 4, 9 }, false},
	} {
		plan := newMemoryHub().plan("a", "")
		hello, report := &agentlink.Hello{Incarnation: plan.Incarnation, Plan: 5}, wire.Report{Plan: 5, Agent: &wire.AgentReport{Version: "v1"}}
		c.edit(hello, plan, &report)
		if got := keepsRecord(hello, plan, report); got != c.agents {
			t.Errorf("%s: the agent keeps its record: %t", name, got)
		}
	}
}

func TestWhichAgentReplacesTheLast(t *testing.T) {
	now := time.Now()
	live := presence{process: "last", server: "server"}
	for name, c := range map[string]struct {
		presence
		hello agentlink.Hello
		want  bool
	}{
		"it has the same Lease":        {live, agentlink.Hello{Server: "server"}, true},
		"its cluster has been rebuilt": {live, agentlink.Hello{Process: "last", Server: "new"}, true},
		"it is on another server":      {live, agentlink.Hello{Server: "new"}, false},
		"it has another scope":         {live, agentlink.Hello{Server: "server", LeaseScope: "x"}, false},
		"the last is away":             {presence{process: "last", server: "server", away: true}, agentlink.Hello{Server: "new"}, true},
		"the last has only just come":  {presence{process: "last", server: "server", away: true, admitted: now.Add(1)}, agentlink.Hello{Server: "new"}, false},
	} {
		if got := c.admits(&c.hello, now); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAnAgentIsAwayBeforeItsClusterIsDown(t *testing.T) {
	plan, heard := newMemoryHub().plan("a", ""), time.Now()
	report := wire.Report{Agent: &wire.AgentReport{Version: "v1"}, Connection: wire.Connection{Reachable: true}}
	p := presenceIn(report, heard)
	for _, step := range []struct {
		seconds, failures int
		isNews            bool
	}{{20, 0, true}, {59, 0, false}, {60, 3, true}, {90, 3, false}} {
		now := heard.Add(time.Duration(step.seconds) * time.Second)
		isNews := p.lapse(now, time.Minute)
		report = p.awayReport(report, plan, 0, now)
		if c := report.Connection; isNews != step.isNews || c.Failures != step.failures || c.Reachable || !report.Agent.Away || !c.LastSeen.Equal(heard) {
			t.Errorf("after %d s it is news: %t, and the report is %s", step.seconds, isNews, wire.Canonical(report))
		}
	}
}

func TestAWholeUpdateStoresOnlyWhatDiffers(t *testing.T) {
	plan := newMemoryHub().plan("a", "")
	entry := func(unit string, state api.State) agentlink.Entry {
		return agentlink.Entry{Outcome: outcomeOf(plan, unit, state)}
	}
	var stored []*wire.Outcome
	for _, unit := range []string{"same", "changed", "dropped", "cleaned"} {
		stored = append(stored, new(outcomeOf(plan, unit, api.StateProvisioned)))
	}
	cleanup := entry("cleaned", api.StateRemoved)
	cleanup.Outcome.Time, cleanup.Outcome.Cleanup = time.Now(), &wire.Cleanup{DeletedCount: 1}
	whole := []agentlink.Entry{
		entry("same", api.StateProvisioning), entry("same", api.StateProvisioned), entry("changed", api.StateFailed), entry("new", api.StatePending),
		entry("long gone", api.StateRemoved), cleanup, entry("cleaned", api.StatePending),
	}
	var got []string
	for _, e := range differences(stored, whole, time.Now()) {
		got = append(got, fmt.Sprint(e.Outcome.Unit.Name, " ", e.Outcome.State))
	}
	if want := []string{"dropped Removed", "changed Failed", "new Pending", "cleaned Removed", "cleaned Pending"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyJobsThatALostAgentMayHaveTouchedRunAgain(t *testing.T) {
	plan := newMemoryHub().plan("a", "")
	outcomes := []*wire.Outcome{new(outcomeOf(plan, "a", api.StateProvisioned))}
	if got := distrusted(outcomes, plan, wire.Report{Plan: 5}, time.Now()); got != nil {
		t.Errorf("a job that has not changed gives %v", got)
	}
	if got := distrusted(outcomes, plan, wire.Report{Plan: 4}, time.Now()); len(got) != 1 || got[0].State != api.StatePending || len(got[0].Objects) != 1 {
		t.Errorf("a job that has changed gives %v", got)
	}
}

func TestCheckRefusesWhatNoEngineSays(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*agentlink.Update, *wire.Outcome)
		want string
	}{
		"an earlier incarnation": {func(_ *agentlink.Update, o *wire.Outcome) { o.Incarnation = "old" }, "another cluster"},
		"a new state":            {func(_ *agentlink.Update, o *wire.Outcome) { o.State = "Splendid" }, "does not know"},
		"a new health":           {func(_ *agentlink.Update, o *wire.Outcome) { o.Health = &api.Health{State: "Fine"} }, "does not know"},
		"an index beyond a list": {func(_ *agentlink.Update, o *wire.Outcome) { o.Cleanup = &wire.Cleanup{LeftBefore: 1} }, "impossible count"},
		"deletions with no name": {func(_ *agentlink.Update, o *wire.Outcome) { o.Cleanup = &wire.Cleanup{DeletedCount: 1} }, "impossible count"},
		"a negative count":       {func(_ *agentlink.Update, o *wire.Outcome) { o.Drift.Repairs = -1 }, "impossible count"},
		"a plan to come":         {func(u *agentlink.Update, _ *wire.Outcome) { u.Report.Plan++ }, "has not had"},
		"its own deletion":       {func(u *agentlink.Update, _ *wire.Outcome) { u.Report.Gone = true }, "has not had"},
		"no report":              {func(u *agentlink.Update, _ *wire.Outcome) { u.Report = nil }, "no report"},
	} {
		plan := newMemoryHub().plan("a", "")
		u := wholeOf(plan)
		c.edit(u, &u.Entries[0].Outcome)
		if err := check(u, plan, wire.AgentReport{}, time.Now()); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestCheckKeepsAReportToItsOwnClusterAndTheHubsTime(t *testing.T) {
	plan, now := newMemoryHub().plan("a", ""), time.Now()
	key := func(name string) api.Key { return api.Key{Kind: api.KindClusterProfile, Name: name} }
	plan.Queries = map[api.Key]api.Digest{key("honest"): "q", key("names"): "q", key("deep"): "q"}
	deep := json.RawMessage(strings.Repeat(`{"a":`, 600) + "1" + strings.Repeat("}", 600))
	u := wholeOf(plan)
	u.Entries[0].Outcome.Time = now.AddDate(1, 0, 0)
	report := u.Report
	report.Agent, report.Updating = &wire.AgentReport{Version: "forged"}, []api.Key{web, key("other")}
	report.Requests, report.Changed = []wire.UnitRequest{{Profile: key("other")}}, []contract.ChangedRelease{{Cluster: key("b"), Profile: web}}
	report.Facts = map[api.Key]wire.Fact{
		key("honest"): {Query: "q", Finding: &wire.Finding{Matching: true}}, key("unasked"): {Query: "q", Finding: &wire.Finding{}},
		key("names"): {Query: "q", Finding: &wire.Finding{Clusters: []api.Key{key("b")}}}, key("deep"): {Query: "q", Finding: &wire.Finding{Objects: []wire.Found{{Object: deep}}}},
	}
	if err := check(u, plan, wire.AgentReport{Version: "v1"}, now); err != nil {
		t.Fatal(err)
	}
	report = u.Report
	if report.Agent.Version != "v1" || len(report.Updating) != 1 || len(report.Requests)+len(report.Changed) > 0 || !u.Entries[0].Outcome.Time.Equal(now) {
		t.Errorf("the update is %s", wire.Canonical(u))
	}
	for _, name := range []string{"honest", "unasked", "names", "deep"} {
		if known := report.Known(key(name), "q") != nil; known != (name == "honest") {
			t.Errorf("the fact %s is known: %t", name, known)
		}
	}
}
