package sets_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// With no edit, a set loses a cluster only in exchange for one that answers, and only if the lost one does not. All here
// happens within five minutes, so any silence counts as together.
func TestFaultsOnlyEverExchangeADeadClusterForALiveOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "b", "c", "d", "e"}[:rapid.IntRange(2, 5).Draw(t, "clusters")]
		w, some := newWorld(t, names...), rapid.SampledFrom(names)
		w.apply(home(rapid.IntRange(1, len(names)-1).Draw(t, "replicas")))
		began, last := w.now, w.chosen()
		t.Repeat(map[string]func(*rapid.T){
			"cut or mend": func(t *rapid.T) { name := some.Draw(t, "cluster"); w.cut[name] = !w.cut[name] },
			"probe":       func(t *rapid.T) { w.probe(some.Draw(t, "cluster")) },
			"lose":        func(t *rapid.T) { w.lose(some.Draw(t, "cluster")) },
			"restart":     func(*rapid.T) { w.restart() },
			"roll call":   func(*rapid.T) { w.pass(min(30*time.Second, 4*time.Minute-w.now.Sub(began))) },
			"": func(t *rapid.T) {
				now := w.chosen()
				if len(now) != len(last) || len(slices.Compact(slices.Sorted(slices.Values(now)))) != len(now) {
					t.Fatalf("%v has become %v", last, now)
				}
				silent := len(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !w.cut[name] }))
				for i := range now {
					if now[i] != last[i] && (!w.cut[last[i]] || w.cut[now[i]] || 2*silent > len(names)) {
						t.Fatalf("%v has become %v, with these cut off: %v", last, now, w.cut)
					}
				}
				last = now
			},
		})
	})
}

// The index of candidates follows edits one by one. A new planner builds it afresh, and must find nothing to change.
func TestEditsKeepTheSetFullAndMoveNoMoreThanTheyMust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "b", "c", "d"}
		w, replicas, last := newWorld(t, names...), 0, []string(nil)
		isCandidate := map[string]bool{"a": true, "b": true, "c": true, "d": true}
		w.apply(home(replicas))
		t.Repeat(map[string]func(*rapid.T){
			"resize": func(t *rapid.T) { replicas = rapid.IntRange(0, 5).Draw(t, "replicas"); w.apply(home(replicas)) },
			"label": func(t *rapid.T) {
				name, labels := rapid.SampledFrom(names).Draw(t, "cluster"), rapid.SampledFrom([]string{hosting, ""}).Draw(t, "labels")
				isCandidate[name] = labels != ""
				w.apply(cluster(name, labels))
			},
			"restart": func(t *rapid.T) {
				before := w.stored.Number()
				w.restart()
				if w.stored.Number() != before {
					t.Fatalf("a restart has changed the set to %+v", w.home().Status)
				}
			},
			"": func(t *rapid.T) {
				others := func(name string) bool { return !isCandidate[name] }
				now, candidates, kept := w.chosen(), slices.DeleteFunc(slices.Clone(names), others), slices.DeleteFunc(last, others)
				kept = kept[:min(len(kept), replicas)]
				if len(now) != min(replicas, len(candidates)) || slices.ContainsFunc(now, others) || !slices.Equal(now[:len(kept)], kept) {
					t.Fatalf("of %v, %d are wanted and %v are to stay, but the set has %v", candidates, replicas, kept, now)
				}
				last = now
			},
		})
	})
}
