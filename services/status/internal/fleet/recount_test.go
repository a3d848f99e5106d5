package fleet_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

var (
	someClusters = []string{"oslo", "riga", "rome"}
	someGroups   = []string{"east", "west"}
	someUnits    = [][2]string{{"cni", "c"}, {"dns", "d"}, {"app", "a"}, {"app", "web/nginx"}, {"lost", "l"}}
)

// history is a world, and the last message of each subject that it has heard.
type history struct {
	*world
	clusters map[string]*api.Cluster
	groups   map[string]*api.ClusterGroup
	plans    map[string]*wire.Plan
	reports  map[string]*wire.Report
	outcomes map[[3]string]*wire.Outcome
	staffed  bool
	made     int
}

func newHistory(t *testing.T) *history {
	h := &history{
		world: newWorld(t), clusters: map[string]*api.Cluster{}, groups: map[string]*api.ClusterGroup{}, staffed: true,
		plans: map[string]*wire.Plan{}, reports: map[string]*wire.Report{}, outcomes: map[[3]string]*wire.Outcome{},
	}
	for _, name := range someClusters {
		h.putCluster(name, "a")
		h.plan(name, h.job("cni", "c"), after(h.job("dns", "d"), "cni"), after(h.job("app", "a", "web/nginx"), "dns"))
		h.report(name, reachable)
	}
	h.putGroup("east", &metav1.LabelSelector{MatchLabels: map[string]string{"zone": "a"}})
	return h
}

func groupKey(name string) api.Key {
	return api.Key{Kind: api.KindClusterGroup, Namespace: "fleet", Name: name}
}

func (h *history) uid(name string) types.UID {
	if cluster := h.clusters[name]; cluster != nil {
		return cluster.UID
	}
	return "none"
}

func (h *history) putCluster(name, zone string) {
	cluster := probedCluster(name)
	cluster.UID, cluster.Labels["zone"] = h.uid(name), zone
	if h.clusters[name] == nil {
		h.made++
		cluster.UID = types.UID(fmt.Sprint(name, h.made))
	}
	h.clusters[name] = cluster
	h.put(cluster)
}

func (h *history) putGroup(name string, selector *metav1.LabelSelector) {
	group := object[*api.ClusterGroup](groupKey(name))
	group.Spec.Selector, h.groups[name] = selector, group
	h.put(group)
}

func (w *world) remove(key api.Key) {
	w.ok(w.Change(&wire.Change{Number: w.Stored() + 1, Delete: []api.Key{key}}))
	w.Mark(&wire.Mark{Change: w.Stored()})
}

func (h *history) plan(name string, jobs ...wire.Job) *wire.Plan {
	plan := planOf(name, jobs...)
	plan.Incarnation, h.plans[name] = h.uid(name), plan
	h.Plan(plan)
	return plan
}

func (h *history) report(name string, connection wire.Connection) {
	report := reportOf(name, connection)
	report.Incarnation, h.reports[name] = h.uid(name), report
	h.Report(report)
}

func sometimes(t *rapid.T, what string) bool { return rapid.IntRange(0, 5).Draw(t, what) == 5 }

func (h *history) drawOutcome(t *rapid.T) {
	name, unit := rapid.SampledFrom(someClusters).Draw(t, "cluster"), rapid.SampledFrom(someUnits).Draw(t, "unit")
	state := rapid.SampledFrom([]api.State{api.StateProvisioned, api.StateProvisioned, api.StateFailed, api.StateProvisioning, api.StateRemoved}).Draw(t, "state")
	o := outcomeOf(name, unit[0], unit[1], state)
	o.Incarnation, o.Time = h.uid(name), now.Add(time.Duration(rapid.IntRange(0, 3).Draw(t, "time"))*time.Second)
	switch rapid.IntRange(0, 9).Draw(t, "oddity") {
	case 5:
		o.Inputs.Unit = "stale"
	case 6:
		o.Incarnation = "earlier"
	case 7:
		o.Health = &api.Health{State: api.HealthNotReady, Message: "slow on " + name, Unready: []api.ObjectHealth{o.Objects[0].Health(api.HealthNotReady, "slow")}}
	case 8:
		o.Inputs = wire.Inputs{Leaving: true}
	case 9:
		o.Inputs.DryRun = true
	}
	h.outcomes[[3]string{name, unit[0], unit[1]}] = o
	for range rapid.IntRange(1, 2).Draw(t, "deliveries") {
		h.Outcome(o)
	}
}

func (h *history) drawPlan(t *rapid.T) {
	var jobs []wire.Job
	for _, job := range []wire.Job{h.job("cni", "c"), after(h.job("dns", "d"), "cni"), after(h.job("app", "a", "web/nginx"), "dns")} {
		job.Phase = rapid.SampledFrom([]wire.Phase{wire.Active, wire.Active, wire.Active, wire.Leaving, wire.AwaitsSlot}).Draw(t, "phase")
		job.DryRun = sometimes(t, "dryRun")
		if sometimes(t, "withheld") {
			job.AwaitsApprovalSince = 1
		}
		if sometimes(t, "paused") {
			job.Paused = "paused by somebody"
		}
		if !sometimes(t, "absent") {
			jobs = append(jobs, job)
		}
	}
	h.plan(rapid.SampledFrom(someClusters).Draw(t, "cluster"), jobs...)
}

func (h *history) actions() map[string]func(*rapid.T) {
	cluster := func(t *rapid.T) string { return rapid.SampledFrom(someClusters).Draw(t, "cluster") }
	zone := func(t *rapid.T) string { return rapid.SampledFrom([]string{"a", "b"}).Draw(t, "zone") }
	return map[string]func(*rapid.T){
		"outcomes": func(t *rapid.T) {
			for range rapid.IntRange(1, 8).Draw(t, "outcomes") {
				h.drawOutcome(t)
			}
		},
		"outcome": h.drawOutcome,
		"plan":    h.drawPlan,
		"report": func(t *rapid.T) {
			h.report(cluster(t), rapid.SampledFrom([]wire.Connection{reachable, reachable, unreachable}).Draw(t, "connection"))
		},
		"label": func(t *rapid.T) { h.putCluster(cluster(t), zone(t)) },
		"delete": func(t *rapid.T) {
			name := cluster(t)
			if sometimes(t, "really") {
				delete(h.clusters, name)
				h.remove(clusterKey(name))
			}
		},
		"group": func(t *rapid.T) {
			name := rapid.SampledFrom(someGroups).Draw(t, "group")
			if sometimes(t, "deleted") {
				delete(h.groups, name)
				h.remove(groupKey(name))
				return
			}
			h.putGroup(name, rapid.SampledFrom([]*metav1.LabelSelector{{MatchLabels: map[string]string{"zone": zone(t)}}, {}, nil}).Draw(t, "selector"))
		},
		"worker": func(t *rapid.T) {
			h.staffed = !sometimes(t, "gone")
			h.Worker(&wire.Worker{ID: "only", Shard: api.DefaultShard, Gone: !h.staffed})
		},
		"a slice of work": func(*rapid.T) { h.Assess(1, func(digest api.Digest) *wire.Revision { return h.revisions[digest] }) },
	}
}

// replay is a replica that starts now, and so takes nothing out of any total.
func (h *history) replay() *world {
	w := newWorld(h.t)
	w.revisions = h.revisions
	w.Worker(&wire.Worker{ID: "only", Shard: api.DefaultShard, Gone: !h.staffed})
	for _, cluster := range h.clusters {
		w.put(cluster)
	}
	for _, group := range h.groups {
		w.put(group)
	}
	for _, plan := range h.plans {
		w.Plan(plan)
	}
	for _, report := range h.reports {
		w.Report(report)
	}
	for _, outcome := range h.outcomes {
		w.Outcome(outcome)
	}
	return w
}

// totals has every answer that is made from totals.
func (w *world) totals() string {
	w.assess()
	var text strings.Builder
	add := func(answer any, err error) { fmt.Fprintf(&text, "%s %v\n", wire.Canonical(answer), err) }
	for _, of := range []api.Key{{}, groupKey("east"), groupKey("west"), clusterKey("riga"), profileKey("app"), profileKey("cni")} {
		add(w.Overview(contract.OverviewQuery{Of: of}))
	}
	add(w.Matrix(contract.MatrixQuery{}))
	add(w.Graph(contract.GraphQuery{}))
	add(w.Progress(about(profileKey("dns"))))
	add(w.Workers(), nil)
	add(w.list(contract.ListQuery{Kind: api.KindClusterGroup}), nil)
	return text.String() + w.everything()
}

// counted is what a recount finds, with none of the fold's code.
type counted struct {
	Clusters, Bundles, ReadyBundles, Units, FailedUnits, DoneUnits int
	NonReady                                                       []string
}

func (h *history) recount(selector *metav1.LabelSelector) (c counted) {
	for _, name := range slices.Sorted(maps.Keys(h.clusters)) {
		cluster, plan := h.clusters[name], h.plans[name]
		if selector == nil || selector.MatchLabels != nil && selector.MatchLabels["zone"] != cluster.Labels["zone"] {
			continue
		}
		c.Clusters++
		if plan.Incarnation != cluster.UID {
			continue
		}
		facts := progress.Facts{Plan: plan, Report: h.reports[name], Outcomes: progress.Outcomes{}, Unserved: !h.staffed}
		facts.Revision = func(digest api.Digest) *wire.Revision { return h.revisions[digest] }
		for key, o := range h.outcomes {
			if key[0] == name {
				facts.Outcomes.Record(o)
			}
		}
		nonReadyBefore := c.Bundles - c.ReadyBundles
		for _, pair := range progress.Assess(facts) {
			if pair.State != api.StateRemoved {
				c.add(pair)
			}
		}
		if c.Bundles-c.ReadyBundles > nonReadyBefore || !h.staffed {
			c.NonReady = append(c.NonReady, name)
		}
	}
	return c
}

func (c *counted) add(pair progress.Pair) {
	ready := pair.Done
	for _, u := range pair.Units {
		c.Units++
		if u.Status.State == api.StateFailed {
			c.FailedUnits++
		} else if u.Status.State == api.StateProvisioned {
			c.DoneUnits++
			ready = ready && (u.Status.Health == nil || u.Status.Health.State != api.HealthNotReady)
		}
	}
	if !pair.Job.DryRun {
		c.Bundles++
		if ready {
			c.ReadyBundles++
		}
	}
}

func TestTheFoldByIncrementsEqualsARecount(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		h := newHistory(t)
		h.put(object[*api.Profile](profileKey("app")))
		actions := h.actions()
		actions["compare"] = func(r *rapid.T) {
			late := h.replay()
			late.put(object[*api.Profile](profileKey("app")))
			got, want := h.totals(), late.totals()
			if got != want {
				r.Fatalf("by increments\n%s\nand from the start\n%s", got, want)
			}
			for name, group := range h.groups {
				status, units := get[*api.ClusterGroup](h.world, api.KindClusterGroup, name).Status, h.overview(groupKey(name)).Units
				got := counted{status.ClusterCount, status.Summary.DesiredReady, status.Summary.Ready, units.Total, units.Failed, units.Provisioned, status.NonReadyClusters}
				if want := h.recount(group.Spec.Selector); fmt.Sprint(got) != fmt.Sprint(want) || status.NonReadyClusterCount != len(want.NonReady) {
					r.Fatalf("%s has %+v, and a recount %+v", name, got, want)
				}
			}
		}
		r.Repeat(actions)
		actions["compare"](r)
	})
}

func (w *world) overview(of api.Key) contract.Overview {
	w.t.Helper()
	w.assess()
	overview, err := w.Overview(contract.OverviewQuery{Of: of})
	w.ok(err)
	return overview
}
