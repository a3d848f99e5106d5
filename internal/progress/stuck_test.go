package progress_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func (s *scene) failForGood(profile, unit string) {
	s.outcome(profile, unit, "new", api.StateFailed).NextRetry = time.Time{}
}

func (s *scene) atomicUpgrade(attempts int) *wire.Revision {
	_, revision := s.job("p", "a")
	o := s.outcome("p", "a", "new", api.StateFailed)
	o.Attempts, o.Undone = attempts, attempts
	return revision
}

func TestStuck(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*scene)
		stuck   string
	}{
		"a failure that is tried again": {func(s *scene) { s.job("p", "a"); s.outcome("p", "a", "new", api.StateFailed) }, ""},
		"a lasting failure, and all behind it": {func(s *scene) {
			s.job("p", "a b")
			s.job("mid", "c", "p")
			s.job("leaf", "d", "mid")
			s.failForGood("p", "a")
			s.outcome("mid", "c", "new", api.StateProvisioned)
		}, "p leaf"},
		"a unit that gets past it": {func(s *scene) {
			_, revision := s.job("p", "a b")
			revision.ContinueOnError = true
			s.failForGood("p", "a")
		}, ""},
		"a retry": {func(s *scene) {
			job, _ := s.job("p", "a")
			job.Retry = 5
			s.failForGood("p", "a")
		}, ""},
		"a plan that the worker has yet to take up": {func(s *scene) { s.job("p", "a"); s.failForGood("p", "a"); s.Plan.Version++ }, ""},
		"a pause":                       {func(s *scene) { s.job("p", "a"); s.failForGood("p", "a"); s.Plan.Paused = "paused" }, ""},
		"a missing prerequisite":        {func(s *scene) { s.job("p", "a", "absent") }, "p"},
		"a conflict":                    {func(s *scene) { s.job("p", "a"); s.outcome("p", "a", "new", api.StateConflict).Contested = 2 }, "p"},
		"a conflict of an earlier plan": {func(s *scene) { s.job("p", "a"); s.outcome("p", "a", "new", api.StateConflict).Contested = 1 }, ""},
		"a release that others changed holds no dependent up": {func(s *scene) {
			s.job("p", "a")
			s.job("q", "b", "p")
			s.outcome("p", "a", "new", api.StateProvisioned).Changed = "it is uninstalled"
		}, "p"},
		"an atomic upgrade's second failure": {func(s *scene) { s.atomicUpgrade(2) }, ""},
		"its third":                          {func(s *scene) { s.atomicUpgrade(3) }, "p"},
		"failures that wrote no upgrade":     {func(s *scene) { s.job("p", "a"); s.outcome("p", "a", "new", api.StateFailed).Attempts = 9 }, ""},
		"its third, with a higher limit":     {func(s *scene) { s.atomicUpgrade(3).MaxFailures = 4 }, ""},
	} {
		s := newScene()
		c.arrange(s)
		var stuck []string
		pairs := progress.Assess(s.Facts)
		for i := range pairs {
			if s.Stuck(pairs, &pairs[i]) {
				stuck = append(stuck, pairs[i].Job.Profile.Name)
			}
		}
		if got := strings.Join(stuck, " "); got != c.stuck {
			t.Errorf("%s: %q are stuck, want %q", name, got, c.stuck)
		}
	}
}
