package progress_test

import (
	"testing"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestAStandingFollowsItsJobAndCountsEachLapse(t *testing.T) {
	s := newScene()
	s.job("web", "a")
	health := func(state api.HealthState) func(*wire.Outcome) {
		return func(o *wire.Outcome) { o.Health = &api.Health{State: state, Message: "0 of 1"} }
	}
	failed := func(attempts int) func(*wire.Outcome) {
		return func(o *wire.Outcome) { o.State, o.Attempts, o.NextRetry = api.StateFailed, attempts, start }
	}
	var standing wire.Standing
	for i, step := range []struct {
		edit   func(*wire.Outcome)
		want   wire.StandingState
		lapses int
	}{
		{func(o *wire.Outcome) { o.State = api.StateProvisioning }, wire.StandingProgressing, 0},
		{failed(2), wire.StandingProgressing, 0},
		{failed(3), wire.StandingFailed, 0},
		{func(o *wire.Outcome) { o.State = api.StateFailed }, wire.StandingFailed, 0},
		{func(o *wire.Outcome) { o.State = api.StateConflict }, wire.StandingFailed, 0},
		{failed(0), wire.StandingNotReady, 0},
		{health(api.HealthNotReady), wire.StandingNotReady, 0},
		{health(api.HealthReady), wire.StandingReady, 0},
		{health(api.HealthUnknown), wire.StandingProgressing, 0},
		{health(api.HealthMissing), wire.StandingNotReady, 1},
		{health(api.HealthNotReady), wire.StandingNotReady, 1},
		{func(*wire.Outcome) {}, wire.StandingReady, 1},
		{func(o *wire.Outcome) { o.Changed = "rolled back by hand" }, wire.StandingNotReady, 2},
	} {
		outcome := s.outcome("web", "a", "new", api.StateProvisioned)
		step.edit(outcome)
		s.Outcomes.Record(outcome)
		standing = progress.Assess(s.Facts)[0].Standing(standing)
		if standing.State != step.want || standing.Lapses != step.lapses {
			t.Errorf("step %d: got %+v, want %s after %d lapses", i, standing, step.want, step.lapses)
		}
	}
	s.Plan.Jobs[0].Generation++
	if next := progress.Assess(s.Facts)[0].Standing(standing); next.Lapses != 0 || next.Generation != standing.Generation+1 {
		t.Errorf("new work begins with %+v", next)
	}
}
