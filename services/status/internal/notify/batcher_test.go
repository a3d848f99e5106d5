package notify_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/notify"
)

// leader has a clock, and keeps the record of a world's notices as the store does.
type leader struct {
	*fleettest.World
	batcher *notify.Batcher
	// folds divide the world, and each has a collector.
	folds      []*fleettest.World
	collectors []*notify.Collector
	clock      time.Time
	stored     map[int][]byte
	rolling    []api.Key
	notices    []wire.PendingNotice
}

func newLeader(w *fleettest.World) *leader { return newLeaderOf(w, w) }

func newLeaderOf(w *fleettest.World, folds ...*fleettest.World) *leader {
	t := &leader{World: w, folds: folds, clock: fleettest.Now, stored: map[int][]byte{}}
	t.restart()
	return t
}

// restart forgets the news that waits, as a change of leader does.
func (t *leader) restart() {
	t.batcher, t.collectors = notify.NewBatcher(t.rolling), nil
	for _, w := range t.folds {
		notified := map[api.Key]*wire.NotifiedCluster{}
		for number, data := range t.stored {
			var partition wire.Notified
			t.OK(json.Unmarshal(data, &partition))
			if w.Partitions[number] {
				maps.Copy(notified, partition.Clusters)
			}
		}
		collector := notify.NewCollector(w.Fleet, notified)
		t.collectors, w.Observe = append(t.collectors, collector), collector.Observe
		w.QueueAll()
		w.Settle()
	}
}

// waiting reports whether any fold has news.
func (t *leader) waiting() bool {
	return slices.ContainsFunc(t.collectors, func(c *notify.Collector) bool { return len(c.Survey(nil).Batches) > 0 })
}

// round passes all but the first fold's calls through JSON.
func (t *leader) round() notify.Round {
	var surveys []notify.Survey
	for i, c := range t.collectors {
		c.Tick(t.clock)
		surveys = append(surveys, fleettest.Sent(i, c.Survey(t.batcher.Profiles())))
	}
	due := t.batcher.Due(surveys, t.clock)
	due.ID = t.clock.Format("0405.00-")
	var drafts []notify.Draft
	for i, c := range t.collectors {
		draft, done := c.Draft(fleettest.Sent(i, due), 1)
		for !done {
			draft, done = c.Draft(fleettest.Sent(i, due), 1)
		}
		drafts = append(drafts, fleettest.Sent(i, draft))
	}
	return t.batcher.Round(due, drafts, t.clock)
}

// after lets some time pass, and returns the summaries of the notices.
func (t *leader) after(duration time.Duration) (summaries []string) {
	for _, w := range t.folds {
		w.Settle()
	}
	for end := t.clock.Add(duration); t.clock.Before(end); t.clock = t.clock.Add(250 * time.Millisecond) {
		round := t.round()
		for partition, notified := range round.Notified {
			t.stored[partition] = wire.Canonical(notified)
		}
		for _, pending := range round.Notices {
			var notice contract.Notice
			t.OK(json.Unmarshal(pending.Body, &notice))
			t.rolling, t.notices, summaries = round.Rolling, append(t.notices, pending), append(summaries, notice.Summary)
		}
	}
	return summaries
}

// want also shows that nothing is left over, and that a restart finds nothing new.
func (t *leader) want(summaries ...string) {
	t.T.Helper()
	fleettest.Same(t.T, t.after(15*time.Second), summaries)
	fleettest.Same(t.T, t.waiting(), false)
	t.restart()
	fleettest.Same(t.T, t.after(15*time.Second), nil)
}

func TestOneCauseOnManyClustersIsOneNotice(t *testing.T) {
	w := newLeader(fleettest.New(t))
	job, name := w.Job("app", "a"), func(i int) string { return fmt.Sprintf("c%03d", i) }
	job.Trace = "the trace"
	for i := range 300 {
		w.Add(name(i), job)
	}
	for i := range 300 {
		w.Fail(name(i), "app", "a", "no room on "+name(i))
		if i%50 == 25 {
			fleettest.Same(t, w.after(5*time.Second), nil)
		}
	}
	fleettest.Same(t, w.after(2*time.Second), []string{"a of ClusterProfile app failed on 300 clusters: no room on <cluster>"})
	var notice contract.UnitNotice
	w.OK(json.Unmarshal(w.notices[0].Body, &notice))
	fleettest.Same(t, []any{notice.ClusterCount, len(notice.Clusters), notice.Clusters[9].Name, w.notices[0].Trace}, []any{300, 10, "c009", "the trace"})

	for i := range 300 {
		retry := fleettest.OutcomeOf(name(i), "app", "a", api.StateProvisioning)
		w.Outcome(retry)
		w.after(time.Second / 4)
		w.Fail(name(i), "app", "a", "this time it timed out")
	}
	w.want()
	fleettest.Same(t, len(w.notices), 1)

	for i := range 300 {
		w.Done(name(i), "app", "a")
	}
	w.want("a of ClusterProfile app recovered on 300 clusters", "ClusterProfile app is ready on 300 clusters", "ClusterProfile app is ready on all its clusters (300)")
}

func TestNewsThatNeverStopsGrowingIsSentInAMinute(t *testing.T) {
	w := newLeader(fleettest.New(t))
	for i := range 61 {
		name := fmt.Sprint("c", i)
		w.Add(name, w.Job("app", "a"))
		w.Fail(name, "app", "a", "no room")
		fleettest.Same(t, len(w.after(time.Second)), i/60)
	}
}

func TestEachKindOfNotice(t *testing.T) {
	w := newLeader(fleettest.New(t))
	job := w.Job("app", "a")
	replan := func(cluster string, generation wire.PlanVersion, job wire.Job) {
		job.Generation = generation
		plan, report := fleettest.PlanOf(cluster, job), fleettest.ReportOf(cluster, fleettest.Reachable)
		plan.Version, report.Plan = generation, generation
		w.Plan(plan)
		w.Report(report)
	}
	w.Add("oslo", job)
	w.Add("riga", job)
	w.Done("oslo", "app", "a")
	w.want("ClusterProfile app is ready on fleet/oslo")
	w.Fail("riga", "app", "a", "no room")
	w.want("a of ClusterProfile app failed on fleet/riga: no room")
	replan("riga", 2, job)
	w.want()
	w.Fail("riga", "app", "a", "no\nsuch chart")
	w.want("a of ClusterProfile app failed on fleet/riga: no such chart")
	w.Plan(&wire.Plan{Cluster: fleettest.ClusterKey("riga"), Incarnation: "riga", Shard: api.DefaultShard, Version: 3})
	fleettest.Same(t, w.after(15*time.Second), []string{"ClusterProfile app is ready on all its clusters (1)", "a of ClusterProfile app, which had failed, left fleet/riga"})

	for repairs := 1; repairs < 3; repairs++ {
		repaired := fleettest.OutcomeOf("oslo", "app", "a", api.StateProvisioned)
		repaired.Drift = api.Drift{Repairs: repairs, LastObject: "Deployment ns/a", LastRepairTime: metav1.NewTime(fleettest.Now)}
		w.Outcome(repaired)
		w.want("repaired Deployment ns/a of ClusterProfile app on fleet/oslo")
	}

	w.Report(fleettest.ReportOf("oslo", fleettest.Unreachable))
	w.want()
	w.Report(fleettest.ReportOf("oslo", wire.Connection{Failures: 3, Message: "refused"}))
	w.want("fleet/oslo went down: refused")
	w.Report(fleettest.ReportOf("oslo", fleettest.Reachable))
	w.want("fleet/oslo came back")

	replan("oslo", 2, job)
	w.want("ClusterProfile app is ready on fleet/oslo", "ClusterProfile app is ready on all its clusters (1)")
	job.Phase, job.AwaitsApprovalSince = wire.Leaving, 7
	replan("oslo", 3, job)
	w.want("removals of ClusterProfile app from fleet/oslo wait for `tender approve`")
}

func TestADryRunIsNoNewsAndHoldsNoneUp(t *testing.T) {
	w := newLeader(fleettest.New(t))
	dryRun := w.Job("app", "a")
	dryRun.DryRun = true
	w.Add("riga", dryRun)
	failure := fleettest.OutcomeOf("riga", "app", "a", api.StateFailed)
	failure.Inputs.DryRun = true
	w.Outcome(failure)
	w.Add("oslo", w.Job("app", "a"))
	w.Done("oslo", "app", "a")
	w.want("ClusterProfile app is ready on fleet/oslo", "ClusterProfile app is ready on all its clusters (1)")
}

func TestWhatHappensWithNoLeaderIsSentLater(t *testing.T) {
	w := newLeader(fleettest.New(t))
	w.Add("oslo", w.Job("app", "a"), w.Job("dns", "d"))
	w.Fail("oslo", "app", "a", "no room")
	w.want("a of ClusterProfile app failed on fleet/oslo: no room")
	w.Done("oslo", "app", "a")
	w.Fail("oslo", "dns", "d", "no port")
	w.restart()
	w.want("d of ClusterProfile dns failed on fleet/oslo: no port", "a of ClusterProfile app recovered on fleet/oslo",
		"ClusterProfile app is ready on fleet/oslo", "ClusterProfile app is ready on all its clusters (1)")
}

// A leader looks only at what messages touch. One that starts looks at everything, and must find nothing overlooked.
func TestNoNewsIsOverlookedOrSentTwice(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		h := fleettest.NewHistory(t)
		w := newLeader(h.World)
		actions := h.Actions()
		actions["a moment"] = func(*rapid.T) { w.after(2 * time.Second) }
		actions["restart"] = func(r *rapid.T) {
			w.after(11 * time.Second)
			w.restart()
			if w.waiting() {
				r.Fatalf("a restart sends %q", w.after(11*time.Second))
			}
		}
		r.Repeat(actions)
	})
}

func TestEachRequestAndCleanupHasOneNotice(t *testing.T) {
	w := newLeader(fleettest.New(t))
	w.Add("oslo", w.Job("app", "a"))
	w.Done("oslo", "app", "a")
	w.want("ClusterProfile app is ready on fleet/oslo", "ClusterProfile app is ready on all its clusters (1)")

	o := fleettest.OutcomeOf("oslo", "app", "a", api.StateProvisioned)
	for _, name := range []string{"data", "logs"} {
		volume := api.ObjectID{Kind: "PersistentVolume", Name: name}
		o.Requests = append(o.Requests, contract.DeletionRequest{Reason: contract.HoldVolume, ID: api.Digest(name), Objects: []api.ObjectID{volume}, Count: 1})
		w.Outcome(o)
		w.want("removals of ClusterProfile app from fleet/oslo wait for `tender approve`: deleting PersistentVolume " + name +
			" would destroy data, so that is held until `tender approve`")
	}

	o.Cleanup = &wire.Cleanup{Time: fleettest.Now, DeletedCount: 2, Deleted: o.Requests[0].Objects}
	o.Requests = nil
	w.Outcome(o)
	w.want("deleted 2 objects of ClusterProfile app on fleet/oslo")
}

func TestAnyDivisionSendsTheNoticesOfOneFold(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		h, folds := fleettest.NewDividedHistory(t, r)
		whole, divided := newLeader(h.World), newLeaderOf(h.World, folds...)
		actions := h.Actions()
		delete(actions, "a slice of work") // It would show the whole fold a moment that the others never see.
		actions["a moment"] = func(r *rapid.T) {
			whole.after(4 * time.Second)
			divided.after(4 * time.Second)
			if got, want := wire.Canonical(divided.notices), wire.Canonical(whole.notices); !bytes.Equal(got, want) {
				r.Fatalf("got  %s\nwant %s", got, want)
			}
		}
		actions["restart"] = func(*rapid.T) {
			whole.restart()
			divided.restart()
		}
		r.Repeat(actions)
	})
}
