package classifiers_test

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (w *world) flap() wire.Flap { return w.entry("a").Classified.Verdicts[classifierKey("gpu")].Flap }

// loop plays an add-on that takes some time to turn its classifier, until nothing moves. It returns the removals.
func (w *world) loop(matchesWithDriver bool, install time.Duration) (removals int) {
	w.t.Helper()
	for range 50 {
		had := w.hasDriver("a")
		w.answer("a", "gpu", had == matchesWithDriver)
		switch {
		case w.hasDriver("a") == had:
			return removals
		case had:
			removals++
			w.wait(time.Second)
		default:
			w.wait(install)
		}
	}
	w.t.Fatalf("it flaps without end")
	return 0
}

func (w *world) wantStop(removals, wantRemovals int, forGood bool) {
	w.t.Helper()
	if flap := w.flap(); removals != wantRemovals || !flap.IsStopped() || flap.Until.IsZero() != forGood {
		w.t.Fatalf("after %d removals the flap is %+v; want %d, and a stop for good: %t", removals, flap, wantRemovals, forGood)
	}
	w.wantDriver("a", true)
}

// stoppedWorld has a classifier that its own add-on has turned until it was stopped for good.
func stoppedWorld(t *testing.T, selector string, install time.Duration) *world {
	w := newWorld(t, "a")
	w.apply(classifier("gpu", "hardware=gpu", onNodes), driver(selector))
	matchesWithDriver := selector == withoutGPU
	if matchesWithDriver {
		w.answer("a", "gpu", false)
	}
	w.wantStop(w.loop(matchesWithDriver, install), 2, false)
	w.restart()
	w.wantNoChange(func() { w.wait(9 * time.Minute) })
	w.wait(time.Minute)
	w.wantDriver("a", false)
	w.wantStop(w.loop(matchesWithDriver, install), 0, true)
	w.wantNoChange(func() {
		w.wait(1000 * time.Hour)
		w.restart()
	})
	return w
}

func TestAFlapIsStoppedWithItsAddOnInPlace(t *testing.T) {
	stoppedWorld(t, withGPU, time.Second).want("a", "hardware=gpu@gpu")
	stoppedWorld(t, withGPU, 40*time.Minute).want("a", "hardware=gpu@gpu")
	stoppedWorld(t, withoutGPU, time.Second).want("a", "")
}

func TestWhatStartsAStoppedClassifier(t *testing.T) {
	retry := func(scope string) func(*world) { return func(w *world) { w.send(contract.TypeRetry, scope) } }
	for name, c := range map[string]struct {
		step   func(*world)
		starts bool
	}{
		"a retry of the fleet":       {retry(`{}`), true},
		"a retry of the cluster":     {retry(`{"cluster": "SveltosCluster/default/a"}`), true},
		"a retry of the profile":     {retry(`{"profile": "ClusterProfile/driver"}`), true},
		"an edit":                    {func(w *world) { w.apply(classifier("gpu", "hardware=gpu more=1", onNodes)) }, true},
		"a retry of another cluster": {retry(`{"cluster": "SveltosCluster/default/b"}`), false},
		"the same document":          {func(w *world) { w.apply(classifier("gpu", "hardware=gpu", onNodes)) }, false},
		"an edit of the cluster":     {func(w *world) { w.label("a", "env=prod") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := stoppedWorld(t, withGPU, time.Second)
			w.apply(cluster("b", ""))
			c.step(w)
			w.wantDriver("a", !c.starts)
		})
	}
}

func TestANodeThatComesAndGoesIsFollowedInTheEnd(t *testing.T) {
	for _, pace := range []time.Duration{time.Second, time.Minute, 9 * time.Minute, 11 * time.Minute, 2 * time.Hour} {
		for visits := 1; visits < 8; visits++ {
			w := gpuWorld(t)
			for range visits {
				w.answer("a", "gpu", true)
				w.want("a", "hardware=gpu@gpu")
				w.wait(pace)
				w.answer("a", "gpu", false)
				if pace > 10*time.Minute || visits <= 2 {
					w.want("a", "")
				}
				w.wait(pace)
			}
			w.wait(10 * time.Minute)
			w.want("a", "")
		}
	}
}

func TestAnAnswerThatComesBackByItselfEndsAStop(t *testing.T) {
	w := stoppedWorld(t, withGPU, time.Second)
	w.answer("a", "gpu", true)
	w.answer("a", "gpu", false)
	w.wantStop(0, 0, false)
	w.wait(10 * time.Minute)
	w.want("a", "")
}

func TestATrialNeedsAKnownAnswerAndNoUsersChange(t *testing.T) {
	w := gpuWorld(t)
	w.loop(false, time.Second)
	w.now = w.now.Add(time.Hour)
	w.send(contract.TypeApply, cluster("a", "env: prod"), contract.ExtensionApprove+":true")
	w.wantDriver("a", true)

	w.reports[clusterKey("a")].Connection.Reachable = false
	w.wait(0)
	w.wantDriver("a", true)
	if next := w.core.Classifiers.NextDeadline(); !next.IsZero() {
		t.Errorf("the planner would wake at %s, and again without end", next)
	}
	w.answer("a", "gpu", false)
	w.wantDriver("a", false)
}

func TestALabelThatNothingReadsIsNeverStopped(t *testing.T) {
	w := newWorld(t, "a")
	w.apply(classifier("gpu", "hardware=gpu", onNodes), driver("matchLabels: {sveltos-agent: present}"))
	for range 10 {
		w.answer("a", "gpu", true)
		w.answer("a", "gpu", false)
		w.want("a", "")
	}
}
