package fleet_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// teller has a clock, and keeps the record of a world's notices as the store does.
type teller struct {
	*world
	clock   time.Time
	stored  map[int][]byte
	rolling []api.Key
	letters []wire.Letter
}

func newTeller(w *world) *teller {
	t := &teller{world: w, clock: now, stored: map[int][]byte{}}
	t.restart()
	return t
}

func (t *teller) restart() {
	told := map[api.Key]*wire.ToldCluster{}
	for _, data := range t.stored {
		var partition wire.Told
		t.ok(json.Unmarshal(data, &partition))
		maps.Copy(told, partition.Clusters)
	}
	t.StartTelling(told, t.rolling)
	t.assess()
}

// after lets some time pass, and returns the summaries of the notices.
func (t *teller) after(duration time.Duration) (summaries []string) {
	t.assess()
	for end := t.clock.Add(duration); t.clock.Before(end); t.clock = t.clock.Add(250 * time.Millisecond) {
		round, done := t.Tell(1, t.clock)
		for !done {
			round, done = t.Tell(1, t.clock)
		}
		for partition, told := range round.Told {
			t.stored[partition] = wire.Canonical(told)
		}
		for _, letter := range round.Letters {
			var notice contract.Notice
			t.ok(json.Unmarshal(letter.Body, &notice))
			t.rolling, t.letters, summaries = t.Rolling(), append(t.letters, letter), append(summaries, notice.Summary)
		}
	}
	return summaries
}

// want also shows that nothing is left over, and that a restart finds nothing new.
func (t *teller) want(summaries ...string) {
	t.t.Helper()
	same(t.t, t.after(15*time.Second), summaries)
	same(t.t, t.HasNews(), false)
	t.restart()
	same(t.t, t.after(15*time.Second), nil)
}

func TestOneCauseOnManyClustersIsOneNotice(t *testing.T) {
	w := newTeller(newWorld(t))
	job, name := w.job("app", "a"), func(i int) string { return fmt.Sprintf("c%03d", i) }
	job.Trace = "the trace"
	for i := range 300 {
		w.add(name(i), job)
	}
	for i := range 300 {
		w.fail(name(i), "app", "a", "no room on "+name(i))
		if i%50 == 25 {
			same(t, w.after(5*time.Second), nil)
		}
	}
	same(t, w.after(2*time.Second), []string{"a of ClusterProfile app failed on 300 clusters: no room on <cluster>"})
	var notice contract.UnitNotice
	w.ok(json.Unmarshal(w.letters[0].Body, &notice))
	same(t, []any{notice.ClusterCount, len(notice.Clusters), notice.Clusters[9].Name, w.letters[0].Trace}, []any{300, 10, "c009", "the trace"})

	for i := range 300 {
		retry := outcomeOf(name(i), "app", "a", api.StateProvisioning)
		w.Outcome(retry)
		w.after(time.Second / 4)
		w.fail(name(i), "app", "a", "this time it timed out")
	}
	w.want()
	same(t, len(w.letters), 1)

	for i := range 300 {
		w.done(name(i), "app", "a")
	}
	w.want("a of ClusterProfile app recovered on 300 clusters", "ClusterProfile app is ready on 300 clusters", "ClusterProfile app is ready on all its clusters (300)")
}

func TestNewsThatNeverStopsGrowingIsToldInAMinute(t *testing.T) {
	w := newTeller(newWorld(t))
	for i := range 61 {
		name := fmt.Sprint("c", i)
		w.add(name, w.job("app", "a"))
		w.fail(name, "app", "a", "no room")
		same(t, len(w.after(time.Second)), i/60)
	}
}

func TestEachKindOfNotice(t *testing.T) {
	w := newTeller(newWorld(t))
	job := w.job("app", "a")
	replan := func(cluster string, generation wire.PlanVersion, job wire.Job) {
		job.Generation = generation
		plan, report := planOf(cluster, job), reportOf(cluster, reachable)
		plan.Version, report.Plan = generation, generation
		w.Plan(plan)
		w.Report(report)
	}
	w.add("oslo", job)
	w.add("riga", job)
	w.done("oslo", "app", "a")
	w.want("ClusterProfile app is ready on fleet/oslo")
	w.fail("riga", "app", "a", "no room")
	w.want("a of ClusterProfile app failed on fleet/riga: no room")
	replan("riga", 2, job)
	w.want()
	w.fail("riga", "app", "a", "no\nsuch chart")
	w.want("a of ClusterProfile app failed on fleet/riga: no such chart")
	w.Plan(&wire.Plan{Cluster: clusterKey("riga"), Incarnation: "riga", Shard: api.DefaultShard, Version: 3})
	same(t, w.after(15*time.Second), []string{"ClusterProfile app is ready on all its clusters (1)", "a of ClusterProfile app, which had failed, left fleet/riga"})

	for repairs := 1; repairs < 3; repairs++ {
		repaired := outcomeOf("oslo", "app", "a", api.StateProvisioned)
		repaired.Drift = api.Drift{Repairs: repairs, LastObject: "Deployment ns/a", LastRepairTime: metav1.NewTime(now)}
		w.Outcome(repaired)
		w.want("repaired Deployment ns/a of ClusterProfile app on fleet/oslo")
	}

	w.Report(reportOf("oslo", unreachable))
	w.want()
	w.Report(reportOf("oslo", wire.Connection{Failures: 3, Message: "refused"}))
	w.want("fleet/oslo went down: refused")
	w.Report(reportOf("oslo", reachable))
	w.want("fleet/oslo came back")

	replan("oslo", 2, job)
	w.want("ClusterProfile app is ready on fleet/oslo", "ClusterProfile app is ready on all its clusters (1)")
	job.Phase, job.AwaitsApprovalSince = wire.Leaving, 7
	replan("oslo", 3, job)
	w.want("removals of ClusterProfile app from fleet/oslo wait for `tender approve`")
}

func TestADryRunIsNoNewsAndHoldsNoneUp(t *testing.T) {
	w := newTeller(newWorld(t))
	previewed := w.job("app", "a")
	previewed.DryRun = true
	w.add("riga", previewed)
	failure := outcomeOf("riga", "app", "a", api.StateFailed)
	failure.Inputs.DryRun = true
	w.Outcome(failure)
	w.add("oslo", w.job("app", "a"))
	w.done("oslo", "app", "a")
	w.want("ClusterProfile app is ready on fleet/oslo", "ClusterProfile app is ready on all its clusters (1)")
}

func TestWhatHappensWhileNobodyTellsIsToldLater(t *testing.T) {
	w := newTeller(newWorld(t))
	w.add("oslo", w.job("app", "a"), w.job("dns", "d"))
	w.fail("oslo", "app", "a", "no room")
	w.want("a of ClusterProfile app failed on fleet/oslo: no room")
	w.StopTelling()
	w.done("oslo", "app", "a")
	w.fail("oslo", "dns", "d", "no port")
	w.restart()
	w.want("d of ClusterProfile dns failed on fleet/oslo: no port", "a of ClusterProfile app recovered on fleet/oslo",
		"ClusterProfile app is ready on fleet/oslo", "ClusterProfile app is ready on all its clusters (1)")
}

// A teller looks only at what messages touch. One that starts looks at everything, and must find nothing overlooked.
func TestNoNewsIsOverlookedOrToldTwice(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		h := newHistory(t)
		w := newTeller(h.world)
		actions := h.actions()
		actions["a moment"] = func(*rapid.T) { w.after(2 * time.Second) }
		actions["restart"] = func(r *rapid.T) {
			w.after(11 * time.Second)
			w.restart()
			if w.HasNews() {
				r.Fatalf("a restart tells %q", w.after(11*time.Second))
			}
		}
		r.Repeat(actions)
	})
}
