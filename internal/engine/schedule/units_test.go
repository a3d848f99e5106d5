package schedule

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var objectNames = []string{"a", "b", "c", "d", "e", "f"}

// drawCluster gives a reachable cluster some jobs that share one revision of two units.
func drawCluster(t *rapid.T) *Cluster {
	revision := &wire.Revision{}
	for _, name := range []string{"first", "second"} {
		revision.Units = append(revision.Units, wire.Unit{ID: api.UnitID{Feature: api.FeatureResources, Name: name}, Digest: "now"})
	}
	plan := &wire.Plan{Incarnation: "1", Version: 1, Probed: true}
	for i := range rapid.IntRange(1, 5).Draw(t, "jobs") {
		job := wire.Job{Profile: api.Key{Kind: api.KindClusterProfile, Name: fmt.Sprint("p", i)}, Revision: "r", Generation: 1}
		job.Phase = rapid.SampledFrom([]wire.Phase{wire.Active, wire.Active, wire.Active, wire.Leaving}).Draw(t, "phase")
		for _, earlier := range plan.Jobs {
			if rapid.Bool().Draw(t, "depends") {
				job.DependsOn = append(job.DependsOn, earlier.Profile)
			}
		}
		plan.Jobs = append(plan.Jobs, job)
	}
	c := New(api.Key{Name: "edge"}, Settings{}, nil)
	c.Load(nil, progress.Outcomes{})
	c.Adopt(Plan{Plan: plan, Revisions: map[api.Digest]*wire.Revision{"r": revision}})
	c.Connection.Answered(Answer{})
	return c
}

func drawEntries(t *rapid.T, c *Cluster) {
	unit := api.UnitID{Feature: api.FeatureResources, Name: rapid.SampledFrom([]string{"first", "second", "dropped"}).Draw(t, "unit")}
	key := ledger.Key{Profile: rapid.SampledFrom(c.Plan.Jobs).Draw(t, "job").Profile, Unit: unit}
	attempt := record.Attempt{Inputs: wire.Inputs{Unit: "now"}}
	kinds := []api.ObjectID{{Kind: "ConfigMap", Namespace: "a"}, {Kind: "ConfigMap", Namespace: "b"}, {Kind: "Namespace"}, {Group: "example.com", Kind: "Widget"}}
	object := wire.OwnedObject{ObjectID: rapid.SampledFrom(kinds).Draw(t, "kind")}
	object.Name = rapid.SampledFrom(objectNames).Draw(t, "object")
	c.Enter(key, record.Begun{Attempt: attempt, Wanted: []wire.OwnedObject{object}})
	state := rapid.SampledFrom([]api.State{api.StateProvisioned, api.StateRemoved, api.StateFailed}).Draw(t, "state")
	if state == api.StateRemoved {
		c.drop(c.Outcome(key))
	} else {
		c.Enter(key, record.Concluded{Attempt: attempt, Result: record.Result{State: state, Lasting: true}})
	}
}

// A pass that overlooked a pair which has changed would leave its units waiting for ever.
func TestAPassLooksAtEveryPairThatHasChanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		plan := c.Plan.Plan
		fromScratch := func() []progress.Pair {
			return progress.Assess(progress.Facts{Plan: plan, Revision: c.Plan.Revision, Outcomes: c.record.Outcomes(), Report: &c.report})
		}
		for range 20 {
			c.EndPass(c.BeginPass(false))
			before := fromScratch()
			for range rapid.IntRange(1, 2).Draw(t, "units") {
				drawEntries(t, c)
			}
			if rapid.IntRange(0, 9).Draw(t, "sleeps") == 9 {
				c.Load(plan, c.Unload())
			}
			changed := c.ChangedPairs()
			for i, want := range fromScratch() {
				if !reflect.DeepEqual(c.Pairs()[i], want) {
					t.Fatalf("the pair is %+v, want %+v", c.Pairs()[i], want)
				}
				if !reflect.DeepEqual(before[i], want) && !slices.Contains(changed, &c.Pairs()[i]) {
					t.Fatalf("%s has changed, and is passed over", want.Job.Profile)
				}
			}
		}
	})
}

// A claim that overlooked an owner would leave one object with two.
func TestAClaimSeesEveryOwnerOfItsNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		for range 20 {
			drawEntries(t, c)
			claimant := rapid.SampledFrom(c.Plan.Jobs).Draw(t, "claimant").Profile
			name := rapid.SampledFrom(objectNames).Draw(t, "name")
			own, sole := c.soleOwner(claimant, []wire.OwnedObject{{ObjectID: api.ObjectID{Name: name}}})
			for u := range c.AllUnits() {
				owns := u.Outcome != nil && slices.ContainsFunc(u.Outcome.Objects, func(o wire.OwnedObject) bool { return o.Name == name })
				isSeen := !sole || u.Pair.Position == own
				if (owns || u.Key().Profile == claimant) && !isSeen {
					t.Fatalf("a claim of %q by %s overlooks %s", name, claimant, u.Key())
				}
			}
		}
	})
}

// A removal that overlooked a unit could delete what that unit wants.
func TestARemovalIsDecidedAsWithAllUnits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		for range 20 {
			drawEntries(t, c)
			u := rapid.SampledFrom(append(slices.Collect(c.AllUnits()), Unit{})).Draw(t, "remover")
			if u.Unit == nil || u.Outcome == nil {
				continue
			}
			decide := func(p *parties) string {
				p.own.Wants = &ledger.Wants{}
				d := ledger.Dispose(p.own, p.others, p.own.Objects)
				if len(d.Render) > 0 {
					return string(wire.Canonical(p.targetsOf(d.Render)))
				}
				disposal := p.describe(d)
				if !slices.ContainsFunc(p.own.Objects, ledger.IsContainer) {
					disposal.Leaving = nil // It says only what a Namespace or CRD waits for.
				}
				return fmt.Sprint(disposal, d.Transfers)
			}
			a := &Attempt{cluster: c, Target: u.Target()}
			if got, want := decide(c.Owners.partiesToDispose(a)), decide(c.Owners.allParties(a)); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}

// A report that overlooked a pair would keep a tombstone or a slot of maxUpdate for ever.
func TestAnIdleClustersReportCoversEveryPair(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		for range 20 {
			drawEntries(t, c)
			c.EndPass(c.BeginPass(false))
			got := cloneReport(c.report)
			c.reportPairs(c.Pairs())
			if !sameReport(&got, &c.report) {
				t.Fatalf("got %+v, want %+v", got, c.report)
			}
		}
	})
}

// A chart's output depends on the cluster's version, and is not rendered again when that changes.
func TestOnlyNewWorkWithAChartAsksForTheClustersVersion(t *testing.T) {
	for _, unit := range []wire.Unit{{Release: &wire.Release{}}, {Manifests: &wire.Manifests{}}} {
		c := New(api.Key{}, Settings{}, nil)
		c.Load(nil, progress.Outcomes{})
		c.Adopt(Plan{Plan: &wire.Plan{Incarnation: "1", Version: 1}})
		c.Connection.Answered(Answer{})
		plan := &wire.Plan{Incarnation: "1", Version: 2, Jobs: []wire.Job{{Generation: 2, Revision: "r"}}}
		got := c.Adopt(Plan{Plan: plan, Revisions: map[api.Digest]*wire.Revision{"r": {Units: []wire.Unit{unit}}}}).Probe
		if want := (ProbeNeed{Needed: true, Version: unit.Release != nil}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

// The cancelled attempt's last request may land after the heir's, and would leave the old content on the cluster.
func TestAnHeirWaitsForTheAttemptOfAnEarlierPlan(t *testing.T) {
	giver, heir := api.Key{Name: "giver"}, api.Key{Name: "heir"}
	moved := Claim{Wanted: []wire.OwnedObject{{ObjectID: api.ObjectID{Kind: "ConfigMap", Name: "moved"}}}}
	cluster := New(api.Key{}, Settings{}, &wire.Report{Incarnation: "1", Plan: 1})
	cluster.Load(nil, progress.Outcomes{})
	startOne := func(version wire.PlanVersion, jobs ...wire.Job) *Attempt {
		revisions := map[api.Digest]*wire.Revision{}
		for _, job := range jobs {
			revisions[job.Revision] = &wire.Revision{Units: []wire.Unit{{Digest: job.Revision, Manifests: &wire.Manifests{}}}}
		}
		cluster.Adopt(Plan{Plan: &wire.Plan{Incarnation: "1", Version: version, Probed: true, Jobs: jobs}, Revisions: revisions})
		cluster.Connection.Answered(Answer{})
		due := cluster.Due(cluster.BeginPass(false), nil)
		if len(due) != 1 {
			t.Fatalf("plan %d: %d units are due, want 1", version, len(due))
		}
		return cluster.Start(due[0])
	}

	outdated := startOne(2, wire.Job{Profile: giver, Revision: "with", Generation: 2})
	if _, err := outdated.Claim(moved); err != nil {
		t.Fatal(err)
	}
	taking := startOne(3, wire.Job{Profile: giver, Revision: "without", Generation: 3}, wire.Job{Profile: heir, Revision: "heir", Generation: 3})
	claimed, err := taking.Claim(moved)
	if len(claimed.Render) > 0 {
		cluster.Owners.Rendered(claimed.Render[0], nil, nil)
		claimed, err = taking.Claim(moved)
	}
	if err != nil || !slices.Equal(claimed.Ousted, []*Attempt{outdated}) {
		t.Errorf("the claim gives %+v and %v, want it to wait for the giver's attempt", claimed, err)
	}
}
