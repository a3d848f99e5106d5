package status_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status"
)

// store is a real server, to which the test writes as the other services do.
type testStore struct {
	*testing.T
	server *natstest.Server
	bus    *bus.Bus
	client *client.Client
}

func newStore(t *testing.T) *testStore {
	s := &testStore{T: t, server: natstest.Start(t)}
	conn := natstest.Connect(t, s.server)
	var err error
	s.bus, err = store.Open(t.Context(), conn, "test")
	s.ok(err)
	s.client, err = client.New(conn)
	s.ok(err)
	return s
}

func (s *testStore) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *testStore) startReplica() (end func()) { return s.startReplicaIn(s.Context()) }

func (s *testStore) startReplicaIn(ctx context.Context) (end func()) {
	ctx, stop := context.WithCancel(ctx)
	ready, ended := make(chan struct{}), make(chan error, 1)
	config := status.Config{Conn: natstest.Connect(s, s.server), Log: slog.New(slog.DiscardHandler), Ready: func() { close(ready) }}
	go func() { ended <- status.Run(ctx, config) }()
	select {
	case <-ready:
	case err := <-ended:
		s.Fatalf("the replica did not start: %v", err)
	}
	end = sync.OnceFunc(func() { stop(); s.ok(<-ended) })
	s.Cleanup(end)
	return end
}

func write[T any](s *testStore, subject string, t contract.Type, body T) {
	s.Helper()
	s.ok(s.bus.Publish(s.Context(), bus.Compose(s.Context(), s.bus, subject, t, body)))
}

func (s *testStore) commit(number api.ChangeNumber, object api.Object) {
	write(s, wire.ChangeSubject(number), wire.TypeChange, wire.Change{Number: number, Put: []wire.Record{{Object: wire.Canonical(object)}}})
}

func (s *testStore) mark(number api.ChangeNumber) {
	write(s, wire.MarkSubject, wire.TypeMark, wire.Mark{Change: number})
}

func (s *testStore) progress(freshness contract.Freshness) contract.Progress {
	s.Helper()
	progress, err := s.client.Progress(s.Context(), contract.ProgressQuery{Freshness: freshness})
	s.ok(err)
	return progress
}

// wantHeldFor asks first and finishes the work then. On a slow machine a question may run out, but never at once.
func (s *testStore) wantHeldFor(freshness contract.Freshness, finish func()) {
	s.Helper()
	var finishing sync.WaitGroup
	defer finishing.Wait()
	finishing.Go(func() {
		time.Sleep(50 * time.Millisecond)
		finish()
	})
	if asked := time.Now(); !s.progress(freshness).Done && time.Since(asked) < time.Second {
		s.Error("the question was not held")
	}
	finishing.Wait()
	if !s.progress(contract.Freshness{}).Done {
		s.Error("the work is not done")
	}
}

func named(kind api.Kind, name string) api.Object {
	object := api.New(kind)
	object.SetName(name)
	return object
}

func TestEveryReplicaAnswersWithAllThatWasStored(t *testing.T) {
	s := newStore(t)
	for number := api.ChangeNumber(1); number <= 20; number++ {
		if number%8 == 1 {
			s.startReplica()
		}
		s.commit(number, named(api.KindNamespace, fmt.Sprint("n", number)))
		s.mark(number)
		listing, err := s.client.List(t.Context(), contract.ListQuery{Kind: api.KindNamespace})
		s.ok(err)
		if len(listing.Items) != int(number) {
			t.Fatalf("%d objects after change %d", len(listing.Items), number)
		}
	}
}

func TestAnUnplannedChangeIsListedButNotDone(t *testing.T) {
	s := newStore(t)
	s.startReplica()
	s.commit(1, named(api.KindClusterProfile, "app"))
	listing, err := s.client.List(t.Context(), contract.ListQuery{Kind: api.KindClusterProfile})
	s.ok(err)
	if len(listing.Items) != 1 || s.progress(contract.Freshness{}).Done {
		t.Errorf("listed %s, or called it done", listing.Items)
	}
	s.wantHeldFor(contract.Freshness{Change: 1}, func() { s.mark(1) })
}

func TestAWaitFollowsAUnitToItsEnd(t *testing.T) {
	s := newStore(t)
	cluster, profile := named(api.KindCluster, "prod"), api.Key{Kind: api.KindClusterProfile, Name: "app"}
	key, unit := api.KeyOf(cluster), api.UnitID{Feature: api.FeatureResources, Name: "a"}
	revision := wire.Canonical(wire.Revision{Units: []wire.Unit{{ID: unit, Digest: "wanted"}}})
	s.ok(s.bus.PutBlobs(t.Context(), revision))
	s.commit(1, cluster)
	jobs := []wire.Job{{Profile: profile, Revision: wire.Sum(revision)}}
	write(s, wire.PlanSubject(api.DefaultShard, key), wire.TypePlan, wire.Plan{Cluster: key, Probed: true, Jobs: jobs})
	s.mark(1)
	write(s, wire.ReportSubject(key), wire.TypeReport, wire.Report{Cluster: key, Connection: wire.Connection{Reachable: true}})
	// Neither a message that cannot be read nor a last one that is gone may stall a replica.
	subject := wire.SegmentSubject(key, wire.SnapshotSlot)
	write(s, subject, wire.TypeSegment, "unreadable")
	write(s, "tender.report.0.gone", wire.TypeReport, wire.Report{})
	s.ok(s.bus.Purge(t.Context(), bus.Outcomes, "tender.report.0.gone", 0))
	s.startReplica()

	before := s.progress(contract.Freshness{})
	if before.Done || before.Units != 1 {
		t.Fatalf("before the outcome: %+v", before)
	}
	outcome := wire.Outcome{Cluster: key, Profile: profile, Unit: unit, Inputs: wire.Inputs{Unit: "wanted"}, State: api.StateProvisioned}
	s.wantHeldFor(contract.Freshness{After: before.Position}, func() {
		segment := wire.Segment{Cluster: key, Entries: []wire.Entry{wire.NewEntry(&outcome)}}
		s.ok(s.bus.Publish(t.Context(), bus.ComposeSegment(t.Context(), s.bus, key, wire.StoredSegment{Body: segment.Encode()})))
	})
}

func TestAChangeThatCannotBeReadEndsTheService(t *testing.T) {
	s := newStore(t)
	write(s, wire.ChangeSubject(1), wire.TypeChange, "unreadable")
	err := status.Run(t.Context(), status.Config{Conn: s.bus.Conn(), Log: slog.New(slog.DiscardHandler)})
	if err == nil || !strings.Contains(err.Error(), "tender.change.1") {
		t.Errorf("got %v", err)
	}
}
