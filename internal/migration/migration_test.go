package migration

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestAMigrationSurvivesAKillAfterAnyWrite(t *testing.T) {
	t.Parallel()
	for writes, killed := 0, true; killed; writes++ {
		s := newOldStore(t, 4)
		write(s, wire.OutboxSubject, wire.TypeOutbox, unsentFailure())
		life, die := context.WithCancel(s.ctx)
		conn := must(connect.DialInProcess(&mortal{server: s.server, writes: writes, die: die}, ""))
		err := Run(life, must(bus.New(conn, "planner")), quiet)
		killed = life.Err() != nil
		die()
		conn.Close()
		if (err != nil) != killed || must(store.Migrated(s.ctx, s.bus)) == killed || !killed && writes < 15 {
			t.Fatalf("after %d writes: killed: %t, error: %v", writes, killed, err)
		}
		s.migrate()
		s.wantMigrated()
		s.server.Close()
	}
}

func TestAMigrationWaitsForRoom(t *testing.T) {
	t.Parallel()
	for _, full := range []bus.Stream{bus.Outcomes, bus.Blobs} {
		s := newOldStore(t, 20)
		limit := func(bytes int64) {
			must(0, s.configure(s.ctx, full, func(config *jetstream.StreamConfig) { config.MaxBytes, config.Discard = bytes, jetstream.DiscardNew }))
		}
		// There is room for the barrier, and for no record or list.
		limit(int64(must(s.bus.Stream(s.ctx, full)).CachedInfo().State.Bytes) + 600)
		failed := make(failures, 1)
		var planner errgroup.Group
		planner.Go(func() error {
			defer close(failed)
			return Run(s.ctx, s.bus, slog.New(slog.NewTextHandler(failed, &slog.HandlerOptions{Level: slog.LevelWarn})))
		})
		if line := <-failed; !strings.Contains(line, "maximum bytes exceeded") || !errors.Is(store.Usable(s.ctx, s.bus), store.ErrMigrating) {
			t.Errorf("%s is full: the log has %q, and a command gets %v", full, line, store.Usable(s.ctx, s.bus))
		}
		limit(-1)
		must(0, planner.Wait())
		s.wantMigrated()
	}
}

func TestSeveralPlannersMayMigrateAtOnce(t *testing.T) {
	t.Parallel()
	const clusters = messagesAtOnce + 20
	s := newOldStore(t, clusters)
	var planners errgroup.Group
	for range 3 {
		b := must(bus.New(natstest.Connect(t, s.server), "planner"))
		planners.Go(func() error { return Run(s.ctx, b, quiet) })
	}
	must(0, planners.Wait())
	s.wantMigrated()
	var sharing int
	for _, m := range s.messages(bus.Desired, wire.AllPlans) {
		if must(bus.Decode[wire.StoredPlan](m)).List != "" {
			sharing++
		}
	}
	if sharing < clusters-2 {
		t.Errorf("%d of %d plans share their jobs", sharing, clusters)
	}
}

func TestAPlannerThatWakesAfterTheMigrationStoresNothing(t *testing.T) {
	t.Parallel()
	s := newOldStore(t, 4)
	s.migrate()
	write(s, wire.OutboxSubject, wire.TypeOutbox, unsentFailure())
	ends := func() (last [3]uint64) {
		for i, stream := range []bus.Stream{bus.Desired, bus.Outcomes, bus.Notified} {
			last[i] = must(s.bus.LastSequence(s.ctx, stream))
		}
		return last
	}
	before := ends()
	for _, late := range s.steps() {
		if err := late.run(s.ctx); err != nil && !errors.Is(err, bus.ErrOvertaken) || ends() != before {
			t.Fatalf("%s: %v; the streams have gone from %v to %v", late.name, err, before, ends())
		}
	}
	s.wantMigrated()
}

// The earlier release's services are played by what they read, and by the conditions of their writes.
func TestTheEarlierReleaseCanNeitherReadNorWrite(t *testing.T) {
	t.Parallel()
	s := newOldStore(t, 1)
	frozen := wire.Worker{ID: "frozen", Shard: api.DefaultShard, Seat: "seat", Joined: time.Now()}
	lease := must(roster.Join(s.ctx, s.bus, frozen))
	leadersLast := must(s.bus.LastSequence(s.ctx, bus.Desired))
	s.migrate()

	if lease.Fresh() {
		t.Error("the frozen worker may still send to clusters")
	}
	report := bus.Compose(s.ctx, s.bus, wire.ReportSubject(clusterKey(0)), wire.TypeReport, wire.Report{})
	if err := s.bus.PublishUnlessFenced(s.ctx, wire.FenceSubject(frozen.ID), report); !errors.Is(err, bus.ErrOvertaken) {
		t.Errorf("the frozen worker's report: %v", err)
	}
	if err := s.bus.Publish(s.ctx, s.outcomeMessage(&wire.Outcome{Cluster: clusterKey(0), Profile: clusterKey(0)})); !errors.Is(err, jetstream.ErrNoStreamResponse) {
		t.Errorf("an outcome of format 1: %v", err)
	}
	if _, err := s.bus.Append(s.ctx, leadersLast, bus.Compose(s.ctx, s.bus, wire.MarkSubject, wire.TypeMark, wire.Mark{})); !errors.Is(err, bus.ErrOvertaken) {
		t.Errorf("the leader's write: %v", err)
	}
	change, claim := must(s.bus.Last(s.ctx, bus.Desired, wire.MigrationSubject)), must(s.bus.Last(s.ctx, bus.Outcomes, wire.AllClaims))
	if _, err := bus.Decode[wire.Change](change); err == nil || change.Type() != wire.TypeChange {
		t.Errorf("a planner or status service can read past %s", change.Data)
	}
	if _, err := bus.Decode[wire.Claim](claim); err == nil || claim.Type() == wire.TypeClaim {
		t.Errorf("an old worker can read past %s, or a new status service takes it for a claim", claim.Data)
	}
	s.wantMigrated()
}

func TestALargeOutcomeIsKeptAndItsOldBodyLetGo(t *testing.T) {
	t.Parallel()
	s := newOldStore(t, 1)
	large := &wire.Outcome{Cluster: clusterKey(0), Profile: clusterKey(0), State: api.StateProvisioned, Message: strings.Repeat("x", bus.LargestBody)}
	message := s.outcomeMessage(large)
	s.want[message.Subject] = string(message.Data)
	must(0, s.bus.Publish(s.ctx, message))
	s.migrate()
	s.wantMigrated()
	if inventory, err := store.BlobsOf(s.bus).Inventory(s.ctx); err != nil || !inventory.Loose[wire.Sum(message.Data)] {
		t.Errorf("the collector finds %v, %v", inventory.Loose, err)
	}
}

func TestOnlyTheRecordOfAForgottenClusterExpires(t *testing.T) {
	t.Parallel()
	s := newOldStore(t, 0)
	for number, c := range []struct {
		state api.State
		gone  bool
	}{{api.StateRemoved, true}, {api.StateRemoved, false}, {api.StateProvisioned, true}} {
		cluster := clusterKey(number)
		must(0, s.bus.Publish(s.ctx, s.outcomeMessage(&wire.Outcome{Cluster: cluster, Profile: cluster, State: c.state})))
		write(s, wire.ReportSubject(cluster), wire.TypeReport, wire.Report{Cluster: cluster, Gone: c.gone})
	}
	s.migrate()
	for number, want := range []bool{true, false, false} {
		if m := must(s.bus.Last(s.ctx, bus.Outcomes, wire.SegmentsOf(clusterKey(number)))); m.Sequence == 0 || m.HasTTL() != want {
			t.Errorf("cluster %d: message %d expires: %t", number, m.Sequence, m.HasTTL())
		}
	}
}
