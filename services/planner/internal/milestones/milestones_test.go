package milestones

import (
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// run has the stages a and b.
func run(revision api.RevisionNumber, phase api.RunPhase, a, b api.StageStep) api.PromotionRunSpec {
	return api.PromotionRunSpec{Revision: revision, Phase: phase, Stages: []api.StageRun{{Name: "a", Step: a, Revision: revision}, {Name: "b", Step: b, Revision: revision}}}
}

func failedInB(run api.PromotionRunSpec) api.PromotionRunSpec {
	run.Stages[1].Failure = "no room"
	return run
}

func TestAfter(t *testing.T) {
	const progressing, passed = api.RunProgressing, api.StagePassed
	inB, completed := run(1, progressing, passed, api.StageDeploying), run(1, api.RunCompleted, passed, passed)
	halted := failedInB(run(1, api.RunHalted, passed, api.StageFailed))
	goingBack := failedInB(run(1, api.RunRollingBack, passed, api.StageRollingBack))
	for name, c := range map[string]struct {
		before, after api.PromotionRunSpec
		want          string
	}{
		"no revision yet":             {api.PromotionRunSpec{}, api.PromotionRunSpec{Phase: progressing}, ""},
		"nothing has happened":        {halted, halted, ""},
		"a soak is no news":           {inB, run(1, progressing, passed, api.StageSoaking), ""},
		"several steps at once":       {api.PromotionRunSpec{}, run(1, progressing, passed, api.StageAwaitingApproval), "Started, Passed a, Awaiting b"},
		"a whole run at once":         {completed, run(2, api.RunCompleted, passed, passed), "Started, Passed a, Passed b, Completed"},
		"a halt":                      {inB, halted, "Failed b no room"},
		"a failure that goes back":    {inB, goingBack, "Failed b no room"},
		"it is told once":             {goingBack, failedInB(run(1, api.RunRolledBack, api.StageRolledBack, api.StageRolledBack)), "RolledBack"},
		"an abort after a halt":       {halted, goingBack, ""},
		"an abort after the end":      {completed, goingBack, ""},
		"a retry passes nothing anew": {halted, inB, "Started"},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, m := range After(c.before, c.after, time.Unix(1, 0)) {
				got = append(got, strings.TrimSpace(string(m.Kind)+" "+m.Stage+" "+m.Message))
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTheJournalIsShortAndItsTimesRiseThoughTheClockDoesNot(t *testing.T) {
	var last api.PromotionRunSpec
	for revision := api.RevisionNumber(1); revision <= most; revision++ {
		next := run(revision, api.RunCompleted, api.StagePassed, api.StagePassed)
		next.Milestones = After(last, next, time.Unix(100-int64(revision), 0))
		last = next
	}
	if journal := last.Milestones; len(journal) != most || journal[most-1].Revision != most {
		t.Fatalf("got %+v, want the last %d", journal, most)
	}
	for i, m := range last.Milestones[1:] {
		if before := last.Milestones[i].Time; !m.Time.After(before) {
			t.Errorf("%v follows %v", m.Time, before)
		}
	}
}
