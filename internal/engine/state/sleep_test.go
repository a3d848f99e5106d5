package state

import (
	"testing"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// stalled never begins a write, so that a cluster must also wake with what is not stored yet.
type stalled struct{}

func (stalled) Save(func() Update) <-chan struct{} { return nil }

func storedWith(entry wire.Entry) (stored Stored) {
	segment := wire.Segment{Entries: []wire.Entry{entry}}
	stored.Log.Load(wire.SnapshotSlot, segment.Encode())
	return stored
}

func TestAClusterWakesWithItsPlanAndItsLatestRecord(t *testing.T) {
	key := ledger.Key{Profile: api.Key{Kind: api.KindClusterProfile, Name: "web"}}
	stored := storedWith(wire.NewEntry(&wire.Outcome{Incarnation: "one", Profile: key.Profile, State: api.StateProvisioned, Applied: "stored"}))
	s := New(api.Key{}, schedule.Settings{}, stored, stalled{})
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
	stored := storedWith(wire.Entry{Common: []byte(`{"objects": 7}`)})
	if New(api.Key{}, schedule.Settings{}, stored, stalled{}).Open() == nil {
		t.Error("it opens")
	}
}
