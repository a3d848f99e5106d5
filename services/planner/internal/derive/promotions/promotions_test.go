package promotions_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/derive/promotions"
)

var noon = time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC)

// trial is a promotion of the stages a, b and c, with ten clusters each.
type trial struct {
	spec *api.ClusterPromotionSpec
	run  promotions.Run
	now  time.Time
	due  time.Time
	// watchedSince and absent are what the facts say of Tender itself.
	watchedSince time.Time
	absent       bool
}

// newTrial takes the fields of the promotion and of its first two stages. Revision 1 has been started.
func newTrial(fields, a, b string) *trial {
	r := &trial{spec: new(api.ClusterPromotionSpec), now: noon, watchedSince: noon.Add(-time.Hour)}
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{stages: [{name: a, %s}, {name: b, %s}, {name: c}], %s}", a, b, fields), r.spec); err != nil {
		panic(err)
	}
	r.run = promotions.Arrange(r.run, r.spec, promotions.Origin{}, r.now)
	r.start()
	return r
}

// seasoned is a trial in which revision 1 has completed, and revision 2 has been started.
func seasoned(fields, a, b string) *trial {
	r := newTrial("", "", "")
	r.sees(10, 0).sees(10, 0).sees(10, 0)
	r.spec = newTrial(fields, a, b).spec
	return r.start()
}

func (r *trial) start() *trial {
	r.run = promotions.Start(r.run, r.run.Revision+1, promotions.Origin{Cause: "edited"}, r.now)
	return r
}

func (r *trial) facts(ready, failed int) promotions.Facts {
	return promotions.Facts{
		Clusters: 10, Ready: ready, Failed: failed, WatchedSince: r.watchedSince, Attended: func() bool { return !r.absent },
		Failure: func() string { return "x is broken" }, Laggard: func() string { return "y is slow" }, Lapses: func() []api.EarlierLapses { return nil },
	}
}

func (r *trial) sees(ready, failed int) *trial {
	r.run, r.due = promotions.Judge(r.run, r.spec, r.facts(ready, failed), r.now)
	// Each step is stored, and the next begins with what is read back.
	stored, err := wire.Decode[promotions.Run](wire.Canonical(r.run))
	if err != nil {
		panic(err)
	}
	r.run = *stored
	return r
}

func (r *trial) after(d time.Duration) *trial {
	r.now = r.now.Add(d)
	return r
}

func (r *trial) promote(stage string) *trial {
	r.run, _ = promotions.Promote(r.run, r.spec, stage, r.run.Revision, "ann")
	return r
}

func (r *trial) abort() *trial {
	r.run, _ = promotions.Abort(r.run, 0, "ann", r.now)
	return r
}

func (r *trial) retry() *trial {
	r.run, _ = promotions.Retry(r.run, promotions.Origin{}, r.now)
	return r
}

func (r *trial) says(approved, revised bool) *trial {
	r.spec.Stages[0].Trigger.Manual.Approved = &approved
	r.run = promotions.ReadApprovals(r.run, r.spec, revised, "ann")
	return r
}

func (r *trial) with(edit func(*trial)) *trial {
	edit(r)
	r.run = promotions.Arrange(r.run, r.spec, promotions.Origin{}, r.now)
	return r
}

// String is such as "Progressing: a=2 Soaking, b=1, c=1".
func (r *trial) String() string {
	var stages []string
	for _, s := range r.run.Stages {
		stages = append(stages, strings.TrimSuffix(fmt.Sprintf("%s=%d %s", s.Name, s.Revision, s.Step), " Waiting"))
	}
	return string(r.run.Phase) + ": " + strings.Join(stages, ", ")
}

const (
	soak     = "trigger: {auto: {delay: 1h}}"
	manual   = "trigger: {manual: {}}"
	checks   = "trigger: {manual: {postDelayHealthChecks: [{name: smoke, featureID: Helm}]}}"
	window   = "trigger: {auto: {promotionWindow: {from: '0 14 * * *', to: '0 15 * * *', timeZone: Europe/Berlin}}}"
	rollback = "onFailure: Rollback"
)

func TestTheStepsOfARun(t *testing.T) {
	const (
		atA = "Progressing: a=2 %s, b=1, c=1"
		atB = "Progressing: a=2 Passed, b=2 Deploying, c=1"
	)
	at := func(step string) string { return fmt.Sprintf(atA, step) }
	const halted, goingBack = "Halted: a=2 Failed, b=1, c=1", "RollingBack: a=1 RollingBack, b=1, c=1"
	away := func(r *trial) { r.absent = true }
	back := func(r *trial) { r.watchedSince = r.now }
	for _, c := range []struct {
		name          string
		got           *trial
		want, message string
		due           time.Duration
	}{
		{"one cluster holds the stage", seasoned("", "", "").sees(9, 0), at("Deploying"), "to be ready with revision 2", 0},
		{"a ready stage hands over", seasoned("", "", "").sees(10, 0), atB, "", 0},
		{"the last stage completes", seasoned("", "", "").sees(10, 0).sees(10, 0).sees(10, 0), "Completed: a=2 Passed, b=2 Passed, c=2 Passed", "", 0},
		{"one failure halts", seasoned("", "", "").sees(3, 1), halted, "x is broken", 0},
		{"a halted run does not heal", seasoned("", "", "").sees(3, 1).sees(10, 0), halted, "", 0},
		{"failures are tolerated", seasoned("", "maxFailures: 2", "").sees(8, 2), atB, "", 0},
		{"but not in the place of the rest", seasoned("", "maxFailures: 2", "").sees(8, 1), at("Deploying"), "", 0},
		{"nor on all clusters", seasoned("", "maxFailures: 100%", "").sees(0, 10), halted, "all its clusters", 0},
		{"a percentage is rounded down", seasoned("", "maxFailures: 19%", "").sees(8, 2), halted, "maxFailures allows 1", 0},

		{"the soak counts from readiness", seasoned("", soak, "").after(time.Minute).sees(10, 0), at("Soaking"), "", time.Hour},
		{"to the nanosecond", seasoned("", soak, "").after(time.Second/2).sees(10, 0).after(time.Hour-1).sees(10, 0), at("Soaking"), "", 1},
		{"the soak ends", seasoned("", soak, "").sees(10, 0).after(time.Hour).sees(10, 0), atB, "", 0},
		{"a failure in the soak", seasoned("", soak, "").sees(10, 0).sees(9, 1), halted, "", 0},
		{"a soak ends only with all known", seasoned("", soak, "").sees(10, 0).after(time.Hour).sees(9, 0), at("Soaking"), "", 0},

		{"a timeout is a deadline", seasoned("", "timeout: 5m", "").sees(9, 0), at("Deploying"), "", 5 * time.Minute},
		{"time runs out", seasoned("", "timeout: 5m", "").after(5*time.Minute).sees(9, 0), halted, "timeout of 5m0s has run out; y is slow", 0},
		{"not just after an outage", seasoned("", "timeout: 5m", "").after(time.Hour).with(back).sees(9, 0), at("Deploying"), "", 2 * time.Minute},
		{"nor with a dead worker", seasoned("", "timeout: 5m", "").after(time.Hour).with(away).sees(9, 0), at("Deploying"), "", 5 * time.Second},
		{"a dead worker passes nothing", seasoned("", soak, "").sees(10, 0).after(time.Hour).with(away).sees(10, 0), at("Soaking"), "workers", 5 * time.Second},
		{"a new worker looks first", seasoned("", soak, "").sees(10, 0).after(time.Hour).with(back).sees(10, 0), at("Soaking"), "workers", 5 * time.Second},

		{"checks need facts of their own", seasoned("", checks, "").promote("a").sees(10, 0), at("Verifying"), "", 0},
		{"approval does not skip checks", seasoned("", checks, "").promote("a").sees(10, 0).sees(9, 1), halted, "", 0},
		{"checks come before the gate", seasoned("", checks, "").sees(10, 0).sees(10, 0), at("AwaitingApproval"), "", 0},
		{"checks have the timeout anew", seasoned("", "timeout: 5m, "+checks, "").after(4*time.Minute).sees(10, 0), at("Verifying"), "", 5 * time.Minute},
		{"a gate has no timeout", seasoned("", "timeout: 5m, "+manual, "").sees(10, 0).after(time.Hour).sees(9, 0), at("AwaitingApproval"), "", 0},
		{"a failure at the gate", seasoned("", manual, "").sees(10, 0).sees(9, 1), halted, "", 0},
		{"promote opens the gate", seasoned("", manual, "").sees(10, 0).promote("a").sees(10, 0), atB, "", 0},
		{"for one revision", seasoned("", manual, "").promote("a").start().sees(10, 0), "Progressing: a=3 AwaitingApproval, b=1, c=1", "", 0},
		{"and not ahead of the run", seasoned("", "", manual).promote("b").sees(10, 0).sees(10, 0), "Progressing: a=2 Passed, b=2 AwaitingApproval, c=1", "", 0},
		{"approved turns true", seasoned("", manual, "").says(true, false).sees(10, 0), atB, "", 0},
		{"with a new revision", seasoned("", manual, "").says(true, true).says(true, false).sees(10, 0), at("AwaitingApproval"), "", 0},
		{"and counts again after false", seasoned("", manual, "").says(true, true).says(false, false).says(true, false).sees(10, 0), atB, "", 0},
		{"a closed window", seasoned("", window, "").sees(10, 0), at("AwaitingWindow"), "", time.Hour},
		{"an open window", seasoned("", window, "").sees(10, 0).after(time.Hour).sees(10, 0), atB, "", 0},

		{"a rollback", seasoned(rollback, "", "").sees(0, 1), goingBack, "x is broken", 0},
		{"takes the last stage first", seasoned(rollback, "", "").sees(10, 0).sees(0, 1).sees(9, 0), "RollingBack: a=2 Passed, b=1 RollingBack, c=1", "", 0},
		{"and goes on past failures", seasoned(rollback, "", "").sees(10, 0).sees(0, 1).sees(7, 3).sees(10, 0), "RolledBack: a=1 RolledBack, b=1 RolledBack, c=1", "stage b: x is broken", 0},
		{"a first run only halts", newTrial(rollback, "", "").sees(0, 1), "Halted: a=1 Failed, b=0, c=0", "no good revision", 0},
		{"a revision never passed goes too", seasoned("", "", "").sees(10, 0).sees(0, 1).start().abort(), "RollingBack: a=3 Failed, b=1 RollingBack, c=1", "", 0},
		{"a new revision ends a rollback at once", seasoned(rollback, "", "").sees(10, 0).sees(10, 0).sees(0, 1).start(), "Progressing: a=3 Deploying, b=1, c=1", "", 0},
		{"abort", seasoned("", "", "").abort(), goingBack, "aborted by ann", 0},
		{"abort when complete", seasoned("", "", "").sees(10, 0).sees(10, 0).sees(10, 0).abort(), "RollingBack: a=2 Passed, b=2 Passed, c=1 RollingBack", "", 0},
		{"retry goes on where it halted", seasoned("", "", "").sees(10, 0).sees(0, 1).retry(), atB, "", 0},
		{"or from the start", seasoned(rollback, "", "").sees(0, 1).sees(10, 0).retry(), at("Deploying"), "", 0},
		{"a renamed stage restarts the run", seasoned("", "", "").sees(10, 0).with(func(r *trial) { r.spec.Stages[1].Name = "z" }), "Progressing: a=2 Deploying, z=0, c=1", "", 0},
		{"but not a failed one", seasoned("", "", "").sees(0, 1).with(func(r *trial) { r.spec.Stages[1].Name = "z" }), "Halted: a=2 Failed, z=0, c=1", "", 0},
	} {
		if got := c.got.String(); got != c.want || !strings.Contains(c.got.run.Message, c.message) {
			t.Errorf("%s: got %s (%s), want %s (%s)", c.name, got, c.got.run.Message, c.want, c.message)
		}
		if due := c.got.due; c.due == 0 && !due.IsZero() || c.due != 0 && due.Sub(c.got.now) != c.due {
			t.Errorf("%s: is due at %v, want in %v", c.name, due, c.due)
		}
	}
}

func TestARequestThatCannotBeMetSaysWhy(t *testing.T) {
	promote := func(r *trial, stage string, revision api.RevisionNumber) error {
		_, err := promotions.Promote(r.run, r.spec, stage, revision, "ann")
		return err
	}
	abort := func(r *trial, revision api.RevisionNumber) error {
		_, err := promotions.Abort(r.run, revision, "ann", r.now)
		return err
	}
	for want, err := range map[string]error{
		`has no stage "z"`:                   promote(seasoned("", manual, ""), "z", 2),
		"the approval is for revision 1":     promote(seasoned("", manual, ""), "a", 1),
		"the approval is for stage b":        promote(seasoned("", manual, manual), "b", 2),
		"has no manual trigger":              promote(seasoned("", soak, ""), "a", 2),
		"its run is Halted":                  promote(seasoned("", manual, "").sees(0, 1), "a", 2),
		"the request is for revision 1":      abort(seasoned("", "", ""), 1),
		"no good revision before revision 1": abort(newTrial("", "", "").sees(0, 1), 0),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNoStageGetsWhatTheOneBeforeHasNotPassed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stage := rapid.SampledFrom([]string{"", soak, manual, checks, window, "timeout: 30m", "maxFailures: 1"})
		r := newTrial(rapid.SampledFrom([]string{"", rollback}).Draw(t, "onFailure"), stage.Draw(t, "a"), stage.Draw(t, "b"))
		passed := [3]map[api.RevisionNumber]bool{{}, {}, {}}
		for _, action := range rapid.SliceOfN(rapid.IntRange(0, 15), 20, 80).Draw(t, "actions") {
			before, text := r.run, string(wire.Canonical(r.run))
			allReady := action > 8
			switch action {
			case 0:
				r.start()
			case 1:
				r.abort()
			case 2:
				r.retry()
			case 3, 4:
				r.promote(r.run.Stage)
			case 5, 6:
				r.after(time.Hour)
			case 7:
				r.sees(7, 0)
			case 8:
				r.sees(7, 3)
			default:
				r.sees(10, 0)
			}
			if string(wire.Canonical(before)) != text {
				t.Fatalf("action %d has edited the run that it was given", action)
			}
			for i, s := range r.run.Stages {
				if s.Step == api.StagePassed && before.Stages[i].Step != api.StagePassed {
					if !allReady {
						t.Fatalf("%s has passed with clusters that are not ready: %s", s.Name, r)
					}
					passed[i][s.Revision] = true
				}
				if i > 0 && s.Revision != 0 && !passed[i-1][s.Revision] {
					t.Fatalf("%s has a revision that the stage before has not passed: %s", s.Name, r)
				}
				if r.run.Phase == api.RunRolledBack && s.Revision == r.run.Revision {
					t.Fatalf("%s keeps the revision that is rolled back: %s", s.Name, r)
				}
			}
			// A run that waits must come to rest, or the planner would store steps for ever.
			first, _ := promotions.Judge(r.run, r.spec, r.facts(7, 0), r.now)
			second, _ := promotions.Judge(first, r.spec, r.facts(7, 0), r.now)
			if third, _ := promotions.Judge(second, r.spec, r.facts(7, 0), r.now); !reflect.DeepEqual(second, third) {
				t.Fatalf("the run does not come to rest: %s", r)
			}
		}
	})
}
