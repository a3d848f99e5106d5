package fleettest

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var (
	someClusters = []string{"oslo", "riga", "rome"}
	someGroups   = []string{"east", "west"}
	someUnits    = [][2]string{{"cni", "c"}, {"dns", "d"}, {"app", "a"}, {"app", "web/nginx"}, {"lost", "l"}}
)

// History is a world that random actions change, with the last message of each subject.
type History struct {
	*World
	Clusters map[string]*api.Cluster
	Groups   map[string]*api.ClusterGroup
	Plans    map[string]*wire.Plan
	Reports  map[string]*wire.Report
	Outcomes map[[3]string]*wire.Outcome
	Staffed  bool
	made     int
}

// NewHistory has three clusters, with three profiles that each depend on the one before.
func NewHistory(t *testing.T) *History { return newHistory(New(t)) }

func newHistory(w *World) *History {
	h := &History{
		World: w, Clusters: map[string]*api.Cluster{}, Groups: map[string]*api.ClusterGroup{}, Staffed: true,
		Plans: map[string]*wire.Plan{}, Reports: map[string]*wire.Report{}, Outcomes: map[[3]string]*wire.Outcome{},
	}
	for _, name := range someClusters {
		h.putCluster(name, "a")
		h.plan(name, h.Job("cni", "c"), After(h.Job("dns", "d"), "cni"), After(h.Job("app", "a", "web/nginx"), "dns"))
		h.report(name, Reachable)
	}
	h.putGroup("east", &metav1.LabelSelector{MatchLabels: map[string]string{"zone": "a"}})
	return h
}

func (h *History) uid(name string) types.UID {
	if cluster := h.Clusters[name]; cluster != nil {
		return cluster.UID
	}
	return "none"
}

func (h *History) putCluster(name, zone string) {
	cluster := ProbedCluster(name)
	cluster.UID, cluster.Labels["zone"] = h.uid(name), zone
	if h.Clusters[name] == nil {
		h.made++
		cluster.UID = types.UID(fmt.Sprint(name, h.made))
	}
	h.Clusters[name] = cluster
	h.Put(cluster)
}

func (h *History) putGroup(name string, selector *metav1.LabelSelector) {
	group := Object[*api.ClusterGroup](GroupKey(name))
	group.Spec.Selector, h.Groups[name] = selector, group
	h.Put(group)
}

func (h *History) plan(name string, jobs ...wire.Job) *wire.Plan {
	plan := PlanOf(name, jobs...)
	plan.Incarnation, h.Plans[name] = h.uid(name), plan
	h.Plan(plan)
	return plan
}

func (h *History) report(name string, connection wire.Connection) {
	report := ReportOf(name, connection)
	report.Incarnation, h.Reports[name] = h.uid(name), report
	h.Report(report)
}

func sometimes(t *rapid.T, what string) bool { return rapid.IntRange(0, 5).Draw(t, what) == 5 }

func (h *History) drawOutcome(t *rapid.T) {
	name, unit := rapid.SampledFrom(someClusters).Draw(t, "cluster"), rapid.SampledFrom(someUnits).Draw(t, "unit")
	state := rapid.SampledFrom([]api.State{api.StateProvisioned, api.StateProvisioned, api.StateFailed, api.StateProvisioning, api.StateRemoved}).Draw(t, "state")
	o := OutcomeOf(name, unit[0], unit[1], state)
	o.Incarnation, o.Time = h.uid(name), Now.Add(time.Duration(rapid.IntRange(0, 3).Draw(t, "time"))*time.Second)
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
	h.Outcomes[[3]string{name, unit[0], unit[1]}] = o
	for range rapid.IntRange(1, 2).Draw(t, "deliveries") {
		h.Outcome(o)
	}
}

func (h *History) drawPlan(t *rapid.T) {
	var jobs []wire.Job
	for _, job := range []wire.Job{h.Job("cni", "c"), After(h.Job("dns", "d"), "cni"), After(h.Job("app", "a", "web/nginx"), "dns")} {
		job.Phase = rapid.SampledFrom([]wire.Phase{wire.Active, wire.Active, wire.Active, wire.Leaving, wire.AwaitsSlot}).Draw(t, "phase")
		job.DryRun = sometimes(t, "dryRun")
		if sometimes(t, "awaits approval") {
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

// Actions are for rapid's Repeat.
func (h *History) Actions() map[string]func(*rapid.T) {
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
			h.report(cluster(t), rapid.SampledFrom([]wire.Connection{Reachable, Reachable, Unreachable}).Draw(t, "connection"))
		},
		"label": func(t *rapid.T) { h.putCluster(cluster(t), zone(t)) },
		"delete": func(t *rapid.T) {
			name := cluster(t)
			if sometimes(t, "really") {
				delete(h.Clusters, name)
				h.Remove(ClusterKey(name))
			}
		},
		"group": func(t *rapid.T) {
			name := rapid.SampledFrom(someGroups).Draw(t, "group")
			if sometimes(t, "deleted") {
				delete(h.Groups, name)
				h.Remove(GroupKey(name))
				return
			}
			h.putGroup(name, rapid.SampledFrom([]*metav1.LabelSelector{{MatchLabels: map[string]string{"zone": zone(t)}}, {}, nil}).Draw(t, "selector"))
		},
		"worker": func(t *rapid.T) {
			h.Staffed = !sometimes(t, "gone")
			h.Worker(&wire.Worker{ID: "only", Shard: api.DefaultShard, Gone: !h.Staffed})
		},
		"a slice of work": func(*rapid.T) { h.assessSome(1) },
	}
}
