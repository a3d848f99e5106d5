package fold_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// readSegment does with a message what a replica does.
func readSegment(w *fleettest.World, body []byte) {
	segment, err := wire.DecodeSegment(body)
	w.OK(err)
	entries, err := fold.Entries(segment, fleettest.Now)
	w.OK(err)
	if segment.Slot == wire.SnapshotSlot {
		w.Snapshot(segment.Cluster, entries)
	} else {
		w.Delta(segment.Cluster, entries)
	}
}

func segmentOf(cluster string, slot wire.Slot, outcomes ...*wire.Outcome) []byte {
	segment := wire.Segment{Cluster: fleettest.ClusterKey(cluster), Slot: slot}
	for _, o := range outcomes {
		segment.Entries = append(segment.Entries, wire.NewEntry(o))
	}
	return segment.Encode()
}

// removal is the last outcome of a unit of oslo's, which has left a Namespace in place.
func removal(profile, unit string, at time.Time) *wire.Outcome {
	o := fleettest.OutcomeOf("oslo", profile, unit, api.StateRemoved)
	o.Time, o.Objects, o.Cleanup = at, nil, &wire.Cleanup{Time: at, Left: []wire.LeftObject{{Container: true}}}
	return o
}

func TestASnapshotChangesOnlyWhatDiffers(t *testing.T) {
	w := fleettest.New(t)
	w.Add("oslo", w.Job("cni", "c"), w.Job("dns", "d"), w.Job("app", "a"))
	w.Settle()
	var listed []int
	w.Observe = func(updates []fold.Update) {
		for _, u := range updates {
			listed = append(listed, u.At)
		}
	}
	snapshot := func(want []int, provisioned int, outcomes ...*wire.Outcome) {
		t.Helper()
		listed = nil
		readSegment(w, segmentOf("oslo", wire.SnapshotSlot, outcomes...))
		w.Settle()
		fleettest.Same(t, listed, want)
		fleettest.Same(t, w.Totals.Tally.Pairs().Provisioned, provisioned)
	}
	cni, dns := fleettest.OutcomeOf("oslo", "cni", "c", api.StateProvisioned), fleettest.OutcomeOf("oslo", "dns", "d", api.StateProvisioned)
	failed := fleettest.OutcomeOf("oslo", "dns", "d", api.StateFailed)
	snapshot([]int{0, 1}, 1, failed, cni)
	snapshot(nil, 1, cni, failed)
	snapshot([]int{1}, 2, failed, cni, dns)
	snapshot([]int{0}, 1, dns)
	snapshot([]int{1}, 0)
}

func TestACleanupLastsUntilItsUnitMovesOnOrItIsOld(t *testing.T) {
	old := fleettest.Now.Add(-wire.DeletionLife - time.Hour)
	recent, other := removal("app", "a", fleettest.Now), fleettest.OutcomeOf("oslo", "cni", "c", api.StateProvisioned)
	for name, c := range map[string]struct {
		segments         [][]byte
		cleanups, listed int
	}{
		"a snapshot repeats it":     {[][]byte{segmentOf("oslo", 1, recent), segmentOf("oslo", 0, recent, other)}, 1, 1},
		"a snapshot lacks it":       {[][]byte{segmentOf("oslo", 1, recent), segmentOf("oslo", 0, other)}, 1, 0},
		"the unit comes back":       {[][]byte{segmentOf("oslo", 1, recent, fleettest.OutcomeOf("oslo", "app", "a", api.StateProvisioning))}, 1, 0},
		"a snapshot has an old one": {[][]byte{segmentOf("oslo", 0, removal("app", "a", old))}, 0, 0},
		"time passes":               {[][]byte{segmentOf("oslo", 1, removal("app", "a", old), removal("dns", "d", old.Add(2*time.Hour))), segmentOf("oslo", 2, other)}, 1, 1},
		"many follow": {[][]byte{segmentOf("oslo", 1, removal("app", "a", fleettest.Now.Add(-4)), removal("app", "a", fleettest.Now.Add(-3)),
			removal("app", "a", fleettest.Now.Add(-2)), removal("app", "a", fleettest.Now.Add(-1)), recent)}, 4, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := fleettest.New(t)
			w.Add("oslo", w.Job("cni", "c"), w.Job("app", "a"))
			for _, body := range c.segments {
				readSegment(w, body)
				w.Settle()
			}
			oslo := w.Clusters.Get(fleettest.ClusterKey("oslo"))
			fleettest.Same(t, len(oslo.Cleanups), c.cleanups)
			fleettest.Same(t, len(oslo.Own.Troubles), c.listed)
		})
	}
}

func drawOutcome(t *rapid.T, cluster string) *wire.Outcome {
	unit := rapid.SampledFrom([][2]string{{"cni", "c"}, {"app", "a"}, {"app", "b"}, {"lost", "l"}}).Draw(t, "unit")
	state := rapid.SampledFrom([]api.State{api.StateProvisioned, api.StateProvisioned, api.StateFailed, api.StateRemoved}).Draw(t, "state")
	o := fleettest.OutcomeOf(cluster, unit[0], unit[1], state)
	n := rapid.IntRange(1, 2).Draw(t, "variant")
	at := fleettest.Now.Add(time.Duration(n) * time.Second)
	switch rapid.IntRange(0, 9).Draw(t, "oddity") {
	case 1:
		o.Time = at
	case 2:
		o.Change = api.ChangeNumber(n)
	case 3:
		o.TraceID = fmt.Sprint(n)
	case 4:
		o.Inputs.View = api.Digest(fmt.Sprint(n))
	case 5:
		o.Incarnation = types.UID(fmt.Sprint(n))
	case 6:
		o.NextRetry = at
	case 7:
		o.Drift = api.Drift{Repairs: n, LastRepairTime: metav1.NewTime(at)}
	case 8:
		o.History = []api.Conclusion{{State: state, Change: int64(n), Time: metav1.NewTime(at), TraceID: "last"}, {State: api.StateFailed, Message: "once"}}
	case 9:
		o.Health = &api.Health{State: api.HealthNotReady, Message: fmt.Sprint(n)}
	}
	return o
}

// recorded is one cluster as its worker has it, and as the store has it.
type recorded struct {
	name  string
	facts progress.Facts
	log   wire.RecordLog
	// stored has the last message of each slot, in the order of the stream.
	stored []wire.StoredSegment
}

func (r *recorded) store(w *fleettest.World, segments ...wire.StoredSegment) {
	for _, segment := range segments {
		r.stored = append(slices.DeleteFunc(r.stored, func(s wire.StoredSegment) bool { return s.Slot == segment.Slot }), segment)
		readSegment(w, segment.Body)
	}
}

// replan edits one job, and leaves the others equal.
func (r *recorded) replan(t *rapid.T, w *fleettest.World) {
	plan := *r.facts.Plan
	plan.Version, plan.Jobs = plan.Version+1, slices.Clone(plan.Jobs)
	job := &plan.Jobs[rapid.IntRange(0, len(plan.Jobs)-1).Draw(t, "job")]
	job.Generation, job.Change = plan.Version, api.ChangeNumber(plan.Version)
	job.Revision = w.Job("", rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "unit")).Revision
	r.facts.Plan = &plan
	w.Plan(&plan)
}

// check compares the fold's pairs with those of the plain outcomes.
func (r *recorded) check(t *rapid.T, w *fleettest.World) {
	c := w.Clusters.Get(fleettest.ClusterKey(r.name))
	want := progress.Assess(r.facts)
	if got, want := string(wire.Canonical(c.Pairs())), string(wire.Canonical(want)); got != want {
		t.Fatalf("the fold has\n%s\nand the worker\n%s", got, want)
	}
	for at, cell := range c.Cells {
		if cell.Job != &c.Plan.Jobs[at] || cell.State != want[at].State {
			t.Fatalf("cell %d is %s, and not %s, or has the job of an earlier plan", at, cell.State, want[at].State)
		}
	}
}

func TestSegmentsFoldToTheWorkersRecord(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		w := fleettest.New(t)
		jobs := []wire.Job{w.Job("cni", "c"), fleettest.After(w.Job("app", "a", "b"), "cni")}
		var clusters []*recorded
		for _, name := range []string{"oslo", "riga"} {
			w.Add(name, jobs...)
			clusters = append(clusters, &recorded{name: name, log: wire.RecordLog{Cluster: fleettest.ClusterKey(name)}, facts: progress.Facts{
				Plan: fleettest.PlanOf(name, jobs...), Report: fleettest.ReportOf(name, fleettest.Reachable), Outcomes: progress.Outcomes{},
				Revision: func(digest api.Digest) *wire.Revision { return w.Revisions[digest] },
			}})
		}
		for range rapid.IntRange(1, 30).Draw(r, "steps") {
			c := rapid.SampledFrom(clusters).Draw(r, "cluster")
			switch rapid.IntRange(0, 5).Draw(r, "step") {
			case 4:
				c.replan(r, w)
			case 5:
				report := *c.facts.Report
				report.Plan, c.facts.Report = c.facts.Plan.Version, &report
				w.Report(&report)
			default:
				for range rapid.IntRange(1, 3).Draw(r, "outcomes") {
					o := drawOutcome(r, c.name)
					c.log.Put(o, "")
					plain := *o
					plain.Cluster = api.Key{}
					c.facts.Outcomes.Record(&plain)
				}
				segments, err := c.log.Take(fleettest.Now)
				w.OK(err)
				c.store(w, segments...)
			}
			if rapid.Bool().Draw(r, "queried") {
				w.Settle()
				c.check(r, w)
			}
		}
		late := fleettest.New(t)
		late.Revisions = w.Revisions
		for _, c := range clusters {
			late.Put(fleettest.ProbedCluster(c.name))
			late.Plan(c.facts.Plan)
			late.Report(c.facts.Report)
			for _, segment := range c.stored {
				readSegment(late, segment.Body)
			}
		}
		if got, want := totals(w), totals(late); got != want {
			r.Fatalf("by increments\n%s\nand from the start\n%s", got, want)
		}
	})
}
