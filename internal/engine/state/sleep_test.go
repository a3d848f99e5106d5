package state

import (
	"context"
	"testing"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

type discard struct{}

func (discard) PutOutcome(context.Context, *wire.Outcome) <-chan struct{} { return nil }
func (discard) PutReport(context.Context, *wire.Report) <-chan struct{}   { return nil }

func TestAClusterWakesWithItsPlanAndItsLatestRecord(t *testing.T) {
	key := ledger.Key{Profile: api.Key{Kind: api.KindClusterProfile, Name: "web"}}
	var stored Stored
	stored.Add(wire.Canonical(wire.Outcome{Incarnation: "one", Profile: key.Profile, State: api.StateProvisioned, Applied: "stored"}))
	s := New(api.Key{}, schedule.Settings{}, stored, discard{})
	plan := &wire.Plan{Incarnation: "one", Jobs: []wire.Job{{Profile: key.Profile}}}
	s.Lock()
	s.Adopt(NewOffer(wire.Canonical(plan), trace.SpanContext{}), schedule.Plan{Plan: plan})
	s.Unlock()

	for _, want := range []api.Digest{"stored", ""} {
		s.Sleep()
		if !s.Asleep() {
			t.Fatal("an idle cluster stays awake")
		}
		c := s.Lock()
		if got := c.Outcome(key); got.Applied != want || got.Profile != key.Profile || len(c.Plan.Jobs) != 1 {
			t.Errorf("woke with %d jobs and %+v, want Applied %q", len(c.Plan.Jobs), got, want)
		}
		c.Enter(key, record.Outdated{})
		s.Unlock()
	}
}

func TestARecordThatCannotBeReadIsNotTakenForAnEmptyOne(t *testing.T) {
	var stored Stored
	stored.Add([]byte(`{"objects": 7}`))
	if New(api.Key{}, schedule.Settings{}, stored, discard{}).Open() == nil {
		t.Error("it opens")
	}
}
