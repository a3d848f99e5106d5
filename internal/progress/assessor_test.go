package progress_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var (
	profiles = []string{"p0", "p1", "p2", "p3", "p4"}
	units    = []string{"first", "second", "dropped"}
	start    = time.Unix(1000, 0)
)

func rarely(t *rapid.T, label string) bool { return rapid.IntRange(0, 5).Draw(t, label) == 5 }

func drawPlan(t *rapid.T) *wire.Plan {
	plan := &wire.Plan{Incarnation: "this", Version: 2, Probed: true}
	if rarely(t, "restored") {
		plan.Restored = 7
	}
	roles := max(0, rapid.IntRange(-1, 2).Draw(t, "roles"))
	for _, name := range rapid.Permutation(profiles).Draw(t, "order")[:rapid.IntRange(1, len(profiles)).Draw(t, "jobs")] {
		job := wire.Job{Profile: key(name), Revision: "early", Generation: 2, Granted: 2, DryRun: rarely(t, "dry run")}
		job.Phase = rapid.SampledFrom([]wire.Phase{wire.Active, wire.Active, wire.Leaving, wire.Leaving, wire.HasSlot, wire.AwaitsSlot}).Draw(t, "phase")
		if rarely(t, "late") {
			job.Revision = "late"
		}
		for _, earlier := range plan.Jobs {
			if rapid.Bool().Draw(t, "depends") {
				job.DependsOn = append(job.DependsOn, earlier.Profile)
			}
		}
		if other := key(rapid.SampledFrom(profiles).Draw(t, "other")); other != job.Profile && rapid.Bool().Draw(t, "formerly") {
			job.Formerly = []api.Key{other}
		}
		// Roles come first in a plan, and depend on nothing.
		if len(plan.Jobs) < roles {
			job.RolesOf, job.DependsOn, job.Formerly = shop, nil, nil
		} else if roles > 0 && rapid.Bool().Draw(t, "tenant") {
			job.Tenant = shop
		}
		plan.Jobs = append(plan.Jobs, job)
	}
	return plan
}

// editPlan returns a plan that differs in one field, of its own or of a job's.
func editPlan(t *rapid.T, last *wire.Plan) *wire.Plan {
	plan := *last
	plan.Jobs = slices.Clone(last.Jobs)
	job := &plan.Jobs[rapid.IntRange(0, len(plan.Jobs)-1).Draw(t, "job")]
	rapid.SampledFrom([]func(){
		func() { plan.Version++ },
		func() { plan.Probed = !plan.Probed },
		func() { plan.Paused = rapid.SampledFrom([]string{"", "paused"}).Draw(t, "paused") },
		func() { plan.Access.Problem = rapid.SampledFrom([]string{"", "no kubeconfig"}).Draw(t, "problem") },
		func() { plan.Shard += "x" },
		func() { plan.Restored = 8 - plan.Restored },
		func() { job.DryRun = !job.DryRun },
		func() { job.Generation = 5 - job.Generation },
		func() { job.Redeploy = 1 - job.Redeploy },
		func() { job.Revision = rapid.SampledFrom([]api.Digest{"early", "late"}).Draw(t, "revision") },
		func() { job.Phase = wire.Phase(rapid.IntRange(0, int(wire.LeavingUntried)).Draw(t, "phase")) },
		func() { job.DependsOn = nil },
	}).Draw(t, "edit")()
	return &plan
}

// editReport changes the report in place, as a worker does.
func editReport(t *rapid.T, r *wire.Report) {
	profile := key(rapid.SampledFrom(profiles).Draw(t, "profile"))
	rapid.SampledFrom([]func(){
		func() {
			*r = wire.Report{Incarnation: "this", Plan: 2, Compared: 7, Connection: wire.Connection{Reachable: true}}
		},
		func() { r.Incarnation = "earlier" },
		func() { r.Plan = wire.PlanVersion(rapid.IntRange(1, 3).Draw(t, "plan")) },
		func() { r.Connection.Reachable = false },
		func() { r.Connection.Message += "refused" },
		func() { r.Compared = 0 },
		func() { r.ComparisonFailure += "failed" },
		func() { r.Returned = map[api.Key]wire.PlanVersion{profile: 2} },
		func() { clear(r.Returned) },
		func() {
			r.Diverged = append(r.Diverged[:0], wire.Divergence{Profile: profile, Unit: id("first"), Reason: "moved"})
		},
	}).Draw(t, "edit")()
}

// A pair that changed and was not listed would leave a worker's units waiting for ever, or the totals wrong.
func TestUpdatesEqualAnAssessmentFromScratch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		revision := &wire.Revision{Units: []wire.Unit{{ID: id("first"), Digest: "new"}, {ID: id("second"), Digest: "new"}}}
		s := newScene()
		s.Plan, s.revisions["early"] = drawPlan(t), revision
		a := progress.NewAssessor(s.Facts)
		var pairs []progress.Pair
		record := func(profile, unit string, state api.State) {
			a.Record(&wire.Outcome{
				Incarnation: "this", Profile: key(profile), Unit: id(unit), Inputs: wire.Inputs{Unit: "new"}, State: state, Objects: []wire.OwnedObject{{}},
			})
		}
		for range 40 {
			switch rapid.IntRange(0, 19).Draw(t, "event") {
			case 19:
				s.Plan = drawPlan(t)
				a.SetPlan(s.Plan)
			case 18, 17:
				editReport(t, s.Report)
				a.SetReport(s.Report)
			case 16:
				s.Unserved = rarely(t, "unserved")
				a.SetUnserved(s.Unserved)
			case 14, 13, 12, 11:
				s.Plan = editPlan(t, s.Plan)
				a.SetPlan(s.Plan)
			case 15:
				s.revisions["late"] = revision
			default:
				profile := rapid.SampledFrom(profiles).Draw(t, "profile")
				state := rapid.SampledFrom([]api.State{api.StateProvisioned, api.StateRemoved, api.StateFailed}).Draw(t, "state")
				for _, unit := range units[rapid.IntRange(0, 1).Draw(t, "from"):rapid.IntRange(2, 3).Draw(t, "to")] {
					record(profile, unit, state)
				}
			}
			if rarely(t, "more first") {
				continue
			}
			pairs = a.Update(start).Apply(pairs)
			want := progress.Assess(s.Facts)
			if !reflect.DeepEqual(pairs, want) || !reflect.DeepEqual(a.Pairs(), want) {
				t.Fatalf("updates give\n%s\nand Pairs\n%s\nwant\n%s", wire.Canonical(pairs), wire.Canonical(a.Pairs()), wire.Canonical(want))
			}
		}
	})
}

func listed(changes progress.Changes) string {
	var names []string
	for _, pair := range changes.Pairs {
		names = append(names, pair.Job.Profile.Name)
	}
	slices.Sort(names)
	return fmt.Sprint(names)
}

func TestAnUpdateListsOnlyWhatCanHaveChanged(t *testing.T) {
	s := newScene()
	s.job("base", "a b")
	s.job("app", "a", "base")
	s.job("other", "a")
	job, _ := s.job("old", "a")
	job.Phase = wire.Leaving
	a := progress.NewAssessor(s.Facts)
	expect := func(what string, now time.Time, want string, next time.Time) {
		t.Helper()
		if changes := a.Update(now); listed(changes) != want || !changes.Next.Equal(next) {
			t.Errorf("%s: got %s and next %v, want %s and %v", what, listed(changes), changes.Next, want, next)
		}
	}
	never, retry := time.Time{}, start.Add(time.Minute)
	expect("at first", start, "[app base old other]", never)

	s.Report.Failing, s.Report.Connection.LastSeen = []api.Key{key("base")}, start
	a.SetReport(s.Report)
	a.SetPlan(s.Plan)
	expect("the same plan, and a report that says nothing new of pairs", start, "[]", never)

	edited := *s.Plan
	edited.Jobs = slices.Clone(edited.Jobs)
	edited.Jobs[2].Generation = s.Report.Plan + 1
	a.SetPlan(&edited)
	expect("a plan with one new job", start, "[other]", never)
	s.Report.Plan++
	a.SetReport(s.Report)
	expect("the report that takes it up", start, "[other]", never)

	a.Record(s.outcome("base", "a", "new", api.StateProvisioned))
	expect("an outcome", start, "[base]", never)

	failure := s.outcome("base", "b", "new", api.StateFailed)
	failure.NextRetry = retry
	a.Record(failure)
	expect("a failure", start, "[base]", retry)
	expect("before its retry", retry.Add(-1), "[]", retry)
	expect("at its retry", retry, "[base]", never)

	a.Record(s.outcome("base", "b", "new", api.StateProvisioned))
	expect("an outcome that lets a dependent start", retry, "[app base]", never)
}
