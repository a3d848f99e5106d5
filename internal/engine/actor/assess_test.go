package actor

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// drawActor gives a reachable cluster some jobs that share one revision of two units.
func drawActor(t *rapid.T) *Actor {
	revision := &wire.Revision{}
	for _, name := range []string{"first", "second"} {
		revision.Units = append(revision.Units, wire.Unit{ID: api.UnitID{Feature: api.FeatureResources, Name: name}, Digest: "now"})
	}
	plan := &wire.Plan{Cluster: api.Key{Kind: api.KindCluster, Name: "edge"}, Incarnation: "1", Version: 1, Probed: true}
	for i := range rapid.IntRange(1, 5).Draw(t, "jobs") {
		job := wire.Job{Profile: api.Key{Kind: api.KindClusterProfile, Name: fmt.Sprint("p", i)}, Revision: "r", Generation: 1}
		if rapid.IntRange(0, 9).Draw(t, "leaving") == 9 {
			job.Phase = wire.Leaving
		}
		for _, earlier := range plan.Jobs {
			if rapid.Bool().Draw(t, "depends") {
				job.DependsOn = append(job.DependsOn, earlier.Profile)
			}
		}
		plan.Jobs = append(plan.Jobs, job)
	}
	return &Actor{
		Shared:   &Shared{},
		adopted:  adopted{plan: plan, revision: map[api.Digest]*wire.Revision{"r": revision}},
		sleep:    sleep{packedPlan: pack(wire.Canonical(plan))},
		outcomes: progress.Outcomes{}, assessment: assessment{stale: true},
		report: wire.Report{Incarnation: "1", Plan: 1, Connection: wire.Connection{Reachable: true}},
	}
}

// A step that passed over a pair which has moved would leave its units waiting for ever.
func TestAStepLooksAtEveryPairThatHasMoved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := drawActor(t)
		jobs, record := a.plan.Jobs, progress.Outcomes{}
		whole := a.facts()
		whole.Outcomes = record
		before := progress.Assess(whole)
		for range 40 {
			for range rapid.IntRange(1, 2).Draw(t, "outcomes") {
				o := &wire.Outcome{
					Cluster: a.plan.Cluster, Incarnation: "1", Profile: rapid.SampledFrom(jobs).Draw(t, "job").Profile, Inputs: wire.Inputs{Unit: "now"},
					Unit:    api.UnitID{Feature: api.FeatureResources, Name: rapid.SampledFrom([]string{"first", "second", "dropped"}).Draw(t, "unit")},
					State:   rapid.SampledFrom([]api.State{api.StateProvisioned, api.StateRemoved, api.StateFailed}).Draw(t, "state"),
					Objects: []wire.OwnedObject{{ObjectID: api.ObjectID{Kind: "ConfigMap", Name: rapid.SampledFrom(heldNames).Draw(t, "held")}}},
				}
				a.keep(o)
				record.Record(o)
			}
			if rapid.IntRange(0, 9).Draw(t, "sleeps") == 9 {
				a.fallAsleep()
				if err := a.awaken(); err != nil {
					t.Fatal(err)
				}
			}
			a.assess()
			want, units := progress.Assess(whole), 0
			for i := range want {
				if got := wire.Canonical(a.pairs[i]); !bytes.Equal(got, wire.Canonical(want[i])) {
					t.Fatalf("the pair is %s, want %s", got, wire.Canonical(want[i]))
				}
				if !bytes.Equal(wire.Canonical(before[i]), wire.Canonical(want[i])) && !slices.Contains(a.attended(), &a.pairs[i]) {
					t.Fatalf("%s has moved, and is passed over", jobs[i].Profile)
				}
				for j, u := range want[i].Units {
					units++
					if a.units[ledger.Key{Profile: jobs[i].Profile, Unit: u.ID}].Unit != &a.pairs[i].Units[j] {
						t.Fatalf("%s of %s is not found by its key", u.ID.Name, jobs[i].Profile)
					}
				}
			}
			checkHolders(t, a)
			if units != len(a.units) {
				t.Fatalf("%d units are found by their keys, of %d", len(a.units), units)
			}
			before, a.changed, a.all = want, nil, false
		}
	})
}

var heldNames = []string{"a", "b", "c", "d", "e", "f"}

// A claim that overlooked a holder would leave one object with two owners.
func checkHolders(t *rapid.T, a *Actor) {
	for claimant := range a.units {
		for _, name := range heldNames {
			concerned := a.concernedBy(claimant, map[string]bool{name: true})
			for key, u := range a.units {
				holds := u.Outcome != nil && u.Outcome.Objects[0].Name == name
				if (holds || key == claimant) && !slices.ContainsFunc(concerned, func(pair progress.Pair) bool { return pair.Job == u.pair.Job }) {
					t.Fatalf("a claim of %q by %v overlooks %v", name, claimant, key)
				}
			}
		}
	}
}
