package backup_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/cmd/tender/internal/backup"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/migration"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner"
)

func (s *testStore) migrate() {
	must(0, migration.Run(s.t.Context(), s.Bus, slog.New(slog.DiscardHandler)))
}

// untypedOutcomes has outcomes by their unit. They have no Go type, so a field that the type has lost shows.
type untypedOutcomes map[string]map[string]any

func (u untypedOutcomes) add(data []byte) {
	o := must(wire.DecodeUnstructured(data))
	u[fmt.Sprint(o["cluster"], o["profile"], o["unit"])] = o
}

func outcomesOfFormat1(file []byte) untypedOutcomes {
	outcomes := untypedOutcomes{}
	for line := range strings.Lines(unzipped(file)) {
		if strings.HasPrefix(line, `{"kind":"outcome"`) {
			outcomes.add(must(wire.Decode[struct{ Body json.RawMessage }]([]byte(line))).Body)
		}
	}
	return outcomes
}

func (s *testStore) wantOutcomes(want untypedOutcomes) {
	s.t.Helper()
	got := untypedOutcomes{}
	for _, m := range s.messages(bus.Outcomes, wire.AllSegments) {
		for _, o := range must(must(wire.DecodeSegment(m.Data)).Outcomes()) {
			got.add(wire.Canonical(o))
		}
	}
	if len(want) == 0 || !reflect.DeepEqual(got, want) {
		s.t.Errorf("got the outcomes\n%v\nwant\n%v", got, want)
	}
}

func (s *testStore) bodies(streams ...bus.Stream) map[string]string {
	bodies := map[string]string{}
	for _, stream := range streams {
		for _, m := range s.messages(stream) {
			bodies[m.Subject] = string(m.Data)
		}
	}
	return bodies
}

func TestAMigrationKeepsAllThatTheSampleHas(t *testing.T) {
	s, outcomes := sampleStore(t, "format1"), untypedOutcomes{}
	for _, m := range s.messages(bus.Outcomes, migration.RecordSubjects) {
		outcomes.add(m.Data)
	}
	before := s.bodies(bus.Desired, bus.Blobs, bus.Notified)
	s.migrate()
	s.wantOutcomes(outcomes)
	after := s.bodies(bus.Desired, bus.Blobs, bus.Notified)
	for subject, body := range before {
		if after[subject] != body {
			t.Errorf("%s has gone from %s to %s", subject, body, after[subject])
		}
	}
}

func TestABackupOfAStoreThatIsNotMigratedChangesNothing(t *testing.T) {
	s := sampleStore(t, "format1")
	before := s.bodies(bus.Desired, bus.Outcomes, bus.Blobs, bus.Notified)
	file := s.take()
	if must(store.Migrated(t.Context(), s.Bus)) || !maps.Equal(before, s.bodies(bus.Desired, bus.Outcomes, bus.Blobs, bus.Notified)) {
		t.Error("the store has changed")
	}
	if !strings.Contains(unzipped(file), `"format":1,`) {
		t.Error("the earlier release could not restore the backup")
	}
	restored := newStore(t)
	must(restored.restore(file))
	restored.wantOutcomes(outcomesOfFormat1(sample()))
}

func TestARestoreMigratesEmptyStreamsOfFormat1(t *testing.T) {
	s, empty := sampleStore(t, "format1"), newStore(t)
	for _, name := range []bus.Stream{bus.Desired, bus.Outcomes} {
		must(empty.JetStream().UpdateStream(t.Context(), must(s.Stream(t.Context(), name)).CachedInfo().Config))
	}
	if must(store.Migrated(t.Context(), empty.Bus)) {
		t.Fatal("the empty streams have this release's format")
	}
	must(empty.restore(sample()))
	empty.wantOutcomes(outcomesOfFormat1(sample()))
	empty.wantNoNewWork()

	_, err := s.restore(sample())
	wantError(t, "into a store in use", err, "not empty")
	if must(store.Migrated(t.Context(), s.Bus)) {
		t.Error("a restore that was refused has migrated the store")
	}
}

func TestTheSampleOfFormat2HasASharedListAndADelta(t *testing.T) {
	s := sampleStore(t, "format2")
	shared := slices.ContainsFunc(s.messages(bus.Desired, wire.AllPlans), func(m bus.Message) bool { return must(bus.Decode[wire.StoredPlan](m)).List != "" })
	segments := s.messages(bus.Outcomes, wire.AllSegments)
	if last := must(wire.SlotOf(segments[len(segments)-1].Subject)); !shared || last == wire.SnapshotSlot {
		t.Errorf("a list is shared: %t; the last segment has slot %d", shared, last)
	}
}

func TestASharedListIsKeptJustWhileAPlanNamesIt(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	s.run("planner")
	objects := append(clusters(4, "default"), secret("web", ""))
	for i := range 4 {
		objects = append(objects, strings.Replace(profile, `"name": "web"`, fmt.Sprintf(`"name": "web-%d"`, i), 1))
	}
	lists := func() (named []api.Digest) {
		for _, m := range s.messages(bus.Desired, wire.AllPlans) {
			if list := must(store.NewPlans(s.Bus).Read(t.Context(), m)).List; list != "" {
				named = append(named, list)
			}
		}
		if len(named) == 0 {
			t.Fatal("no plan shares its jobs")
		}
		return named
	}
	s.apply(objects...)
	s.await("the first plans", func() bool { return s.mark().Change == 1 })
	first := lists()[0]
	s.apply(profile)
	s.await("the collection", func() bool { return !must(store.BlobsOf(s.Bus).Stored(t.Context()))[first] })
	second := lists()[0]

	restored := newStore(t)
	must(restored.restore(s.take()))
	if got := len(restored.plans()); got != 4 {
		t.Errorf("%d plans are restored", got)
	}
	must(0, store.BlobsOf(restored.Bus).Drop(t.Context(), second, must(restored.LastSequence(t.Context(), bus.Blobs))))
	if taken := must(backup.Take(t.Context(), restored.Bus, io.Discard, nil)); !slices.Equal(taken.Lacking, []api.Digest{second}) {
		t.Errorf("lacking: got %v, want %s", taken.Lacking, second)
	}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var warning error
	log := slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attribute slog.Attr) slog.Attr {
		if err, is := attribute.Value.Any().(error); is && errors.Is(err, store.ErrDamaged) {
			warning = err
			stop()
		}
		return attribute
	}}))
	must(0, planner.Run(ctx, planner.Config{Conn: restored.Conn(), Log: log}))
	wantError(t, "a planner", warning, "the store is damaged: read the jobs of SveltosCluster")
}
