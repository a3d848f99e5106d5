package schedule_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestBothKindsOfCheckCountTowardsDown(t *testing.T) {
	var c *schedule.Cluster
	report := &wire.Report{Incarnation: "one"}
	start := func() {
		c = schedule.New(api.Key{}, schedule.Settings{}, report)
		c.Now = time.Unix(1, 0)
		c.Load(nil, progress.Outcomes{})
		c.Adopt(schedule.Plan{Plan: &wire.Plan{Incarnation: "one", Version: 1, Probed: true, Access: wire.Access{FailureThreshold: 2}}})
	}
	unready := func(message string) func() {
		return func() { c.Connection.Failed(schedule.Failure{Message: message, Unready: true}) }
	}
	silent := func() { c.Connection.Failed(schedule.Failure{Message: "silent"}) }
	answers := func() { c.Connection.Answered(schedule.Answer{Version: "v1", HasLiveness: true}) }
	fails := func() { c.Connection.Checked(errors.New("ill")) }
	start()
	for _, step := range []struct {
		name string
		do   func()
		// want has the failures, the message, whether that is a check's, and whether the cluster takes work.
		want string
	}{
		{"not ready", unready("a"), "1 a true false"},
		{"down", unready("a"), "2 a true false"},
		{"a new message is told, and the count stays", unready("b"), "2 b true false"},
		{"silence is told too", silent, "2 silent false false"},
		{"ready", answers, "0  false true"},
		{"a liveness check fails", fails, "1 ill true true"},
		{"an answer alone ends no row of failures", answers, "1 ill true true"},
		{"down again", fails, "2 ill true true"},
		{"the count stops", fails, "2 ill true true"},
		{"another worker goes on", func() { start(); answers() }, "2 ill true true"},
		{"the check passes", func() { c.Connection.Checked(nil) }, "0  false true"},
		{"silence and a check add up", func() { silent(); answers(); fails() }, "2 ill true true"},
		{"the checks are removed", func() { c.Connection.Answered(schedule.Answer{Version: "v1"}) }, "0  false true"},
	} {
		step.do()
		c.EndPass(c.BeginPass(false))
		if queued := c.TakeEffects().Report; queued != nil {
			report = queued
		}
		seen := report.Connection
		if got := fmt.Sprintf("%d %s %t %t", seen.Failures, seen.Message, seen.CheckFailed, c.TakesWork()); got != step.want {
			t.Fatalf("%s: got %q, want %q", step.name, got, step.want)
		}
		if seen.FailingSince.IsZero() != (seen.Failures == 0) {
			t.Fatalf("%s: %d failures since %s", step.name, seen.Failures, seen.FailingSince)
		}
	}
}
