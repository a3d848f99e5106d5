package backup_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/cmd/tender/internal/backup"
	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/deployer"
	"github.com/tenderfleet/tender/services/planner"
	"github.com/tenderfleet/tender/services/sharder"
	"github.com/tenderfleet/tender/services/status"
)

// sampleStore opens a format's sample, and does not migrate it.
func sampleStore(t *testing.T, format string) *testStore {
	home, files := connect.Home(t.TempDir()), must(zip.OpenReader("testdata/"+format+"/store.zip"))
	must(0, errors.Join(os.CopyFS(home.Path("store"), files), files.Close()))
	server := must(embedded.Start(embedded.Config{Home: home, StoreKey: "the key of a sample, and no secret"}))
	t.Cleanup(server.Close)
	return openStore(t, server)
}

// whole fails if a field has lost its place in the type, which a service would pass over.
func whole[T any](data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(new(T))
}

func wholeChange(data []byte) error {
	err := whole[wire.Change](data)
	for _, record := range must(wire.Decode[wire.Change](data)).Put {
		if again := wire.Canonical(must(api.Decode(record.Object))); !bytes.Equal(again, record.Object) {
			err = errors.Join(err, errors.New("an object is not read whole: "+string(record.Object)))
		}
	}
	return err
}

func (s *testStore) plans() map[api.Key]string {
	plans := map[api.Key]string{}
	for _, m := range s.messages(bus.Desired, wire.AllPlans) {
		plan := must(store.NewPlans(s.Bus).Read(s.t.Context(), m))
		// The planner adds the API server's identity whenever it has heard the report. That is a new plan, and no new work.
		plan.Server, plan.List, plan.Version, plan.Skipped, plan.Epoch, plan.Change = "", "", 0, 0, 0, 0
		plans[plan.Cluster] = string(wire.Canonical(plan))
	}
	return plans
}

// wantNoNewWork fails if the planner makes anything else of the stored objects than their plans have.
func (s *testStore) wantNoNewWork() {
	s.t.Helper()
	before := s.plans()
	s.run("planner", "status")
	if after := s.plans(); len(before) == 0 || !maps.Equal(before, after) {
		s.t.Errorf("the plans have gone from\n%v\nto\n%v", before, after)
	}
}

func wholeSegment(data []byte) (err error) {
	for _, entry := range must(wire.DecodeSegment(data)).Entries {
		err = errors.Join(err, whole[wire.Outcome](entry.Common))
	}
	return err
}

func TestTheSamplesAreReadWhole(t *testing.T) {
	readers := map[contract.Type]func([]byte) error{
		wire.TypeChange: wholeChange, wire.TypePlan: whole[wire.StoredPlan], wire.TypeSource: whole[wire.Source], contract.TypeHistory: whole[wire.History],
		wire.TypeMark: whole[wire.Mark], wire.TypeTokens: whole[wire.Tokens], wire.TypeIntake: whole[wire.Intake], wire.TypeNeeds: whole[wire.Needs],
		wire.TypeReport: whole[wire.Report], wire.TypeClaim: whole[wire.Claim], wire.TypeWorker: whole[wire.Worker],
		wire.TypeSink: whole[wire.Sink], wire.TypeNotified: whole[wire.Notified], wire.TypeOutbox: whole[wire.Outbox], wire.TypeRestore: whole[wire.Restore],
		wire.TypeFence: whole[json.RawMessage], wire.TypeSegment: wholeSegment,
	}
	stores := map[string]*testStore{}
	for _, format := range must(os.ReadDir("testdata")) {
		stored, restored := sampleStore(t, format.Name()), newStore(t)
		stored.migrate()
		must(restored.restore(must(os.ReadFile("testdata/" + format.Name() + "/fleet.backup"))))
		stores[format.Name()+" store"], stores[format.Name()+" backup"] = stored, restored
	}
	for name, s := range stores {
		seen := map[contract.Type]bool{}
		for _, stream := range []bus.Stream{bus.Desired, bus.Outcomes, bus.Notified} {
			for _, m := range s.messages(stream) {
				if m.Subject == wire.MigrationSubject || m.Subject == "tender.claim.format-2" {
					continue // They are there to be unreadable.
				}
				seen[m.Type()] = true
				if readers[m.Type()] == nil {
					t.Errorf("%s: nothing reads a %s", name, m.Type())
				} else if err := readers[m.Type()](m.Data); err != nil {
					t.Errorf("%s: %s: %v", name, m.Subject, err)
				}
			}
		}
		for _, needed := range []contract.Type{wire.TypeChange, wire.TypePlan, wire.TypeSource, contract.TypeHistory, wire.TypeTokens, wire.TypeSegment, wire.TypeReport, wire.TypeNotified} {
			if !seen[needed] {
				t.Errorf("%s: there is no %s", name, needed)
			}
		}
		for _, m := range s.messages(bus.Desired, wire.AllPlans) {
			for _, job := range must(store.NewPlans(s.Bus).Read(t.Context(), m)).Jobs {
				if err := whole[wire.Revision](must(s.Blob(t.Context(), job.Revision))); err != nil {
					t.Errorf("%s: the revision of %s: %v", name, job.Profile, err)
				}
			}
		}
		s.take()
		s.wantNoNewWork()
	}
}

func TestUnknownFieldsAreToleratedAndKeptInBackups(t *testing.T) {
	const future = `"fromALaterRelease":{"list":[1]},`
	// Each of these begins a struct, and none a map.
	structs := regexp.MustCompile(`"(body|object|spec|access|connection|inputs|unit|mark)":\{|"(jobs|objects|versions)":\[\{`)
	s := newStore(t)
	must(s.restore(zipped(strings.ReplaceAll(structs.ReplaceAllString(unzipped(sample()), "${0}"+future), ",}", "}"))))
	for _, kind := range []string{"object", "plan", "report", "source", "history"} {
		if !regexp.MustCompile(`(?m)^\{"kind":"` + kind + `".*fromALaterRelease`).MatchString(unzipped(s.take())) {
			t.Errorf("a backup drops what it does not know of a %s", kind)
		}
	}
	s.wantNoNewWork()
	if listing, err := s.client.List(t.Context(), contract.ListQuery{Kind: api.KindClusterSummary}); err != nil || !bytes.Contains(wire.Canonical(listing), []byte(`"revision":3`)) {
		t.Errorf("the summaries lack the release's outcome: %v, %s", err, listing.Items)
	}
	s.run("deployer")
	s.await("a worker to take the plan and the record up", func() bool {
		return strings.Contains(must(bus.Decode[wire.Report](s.messages(bus.Outcomes, wire.AllReports)[0])).Connection.Message, "allow-exec")
	})

	must(s.Append(t.Context(), must(s.LastSequence(t.Context(), bus.Desired)), bus.Compose(t.Context(), s.Bus, wire.NeedsSubject, "dev.tender.future.set.v1", "")))
	_, err := backup.Take(t.Context(), s.Bus, io.Discard, nil)
	wantError(t, "a type that a backup would leave out", err, "dev.tender.future.set.v1")
}

func TestANewerStoreIsRefused(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	js := must(jetstream.New(s.Conn()))
	config := must(js.Stream(ctx, string(bus.Desired))).CachedInfo().Config
	if format := config.Metadata["tender.dev/format"]; format != "2" {
		t.Errorf("the store records the format %q", format)
	}
	config.Metadata["tender.dev/format"] = "3"
	must(js.UpdateStream(ctx, config))
	must(0, js.DeleteStream(ctx, string(bus.Notified)))

	_, dialled := client.Dial(connect.Options{Home: string(s.server.Home())})
	_, taken := backup.Take(ctx, s.Bus, io.Discard, nil)
	for name, err := range map[string]error{
		"a command": dialled, "backup": taken, "planner": planner.Run(ctx, planner.Config{Conn: s.Conn()}), "deployer": deployer.Run(ctx, deployer.Config{Conn: s.Conn()}),
		"status": status.Run(ctx, status.Config{Conn: s.Conn()}), "sharder": sharder.Run(ctx, sharder.Config{Conn: s.Conn()}),
	} {
		wantError(t, name, err, "a newer format, 3, and this release of Tender reads format 2")
	}
	if _, err := js.Stream(ctx, string(bus.Notified)); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("a stream was made in the newer store: %v", err)
	}
}
