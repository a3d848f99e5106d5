package backup_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenderfleet/tender/cmd/tender/internal/backup"
	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/cmd/tender/internal/embedded/embeddedtest"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/deployer"
	"github.com/tenderfleet/tender/services/planner"
	"github.com/tenderfleet/tender/services/status"
)

const sampleBackup = "testdata/format1/fleet.backup"

// store is a NATS server with Tender's streams.
type testStore struct {
	*bus.Bus
	t      *testing.T
	server *embedded.Server
	client *client.Client
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newStore(t *testing.T) *testStore { return openStore(t, embeddedtest.Start(t)) }

func openStore(t *testing.T, server *embedded.Server) *testStore {
	conn := embeddedtest.Connect(t, server)
	return &testStore{Bus: must(store.OpenUnmigrated(t.Context(), conn, "test")), t: t, server: server, client: must(client.New(conn))}
}

// run returns once the services are ready. No cluster of these tests has a kubeconfig that a deployer may use.
func (s *testStore) run(services ...string) {
	ctx, stop := context.WithCancel(context.Background())
	var running, ready sync.WaitGroup
	for _, service := range services {
		conn, log := embeddedtest.Connect(s.t, s.server), slog.New(slog.DiscardHandler)
		ready.Add(1)
		done := sync.OnceFunc(ready.Done)
		running.Go(func() {
			defer done()
			var err error
			switch service {
			case "planner":
				err = planner.Run(ctx, planner.Config{Conn: conn, Log: log, Ready: done, CollectInterval: 50 * time.Millisecond})
			case "deployer":
				err = deployer.Run(ctx, deployer.Config{Conn: conn, Log: log, Ready: done})
			case "status":
				err = status.Run(ctx, status.Config{Conn: conn, Log: log, Ready: done})
			}
			if err != nil {
				s.t.Errorf("%s: %v", service, err)
			}
		})
	}
	s.t.Cleanup(func() { stop(); running.Wait() })
	ready.Wait()
}

func (s *testStore) apply(objects ...string) {
	s.t.Helper()
	list := json.RawMessage(`{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(objects, ",") + `]}`)
	if verdict, err := s.client.Do(s.t.Context(), client.NewRequest(contract.TypeApply, list), client.NoConsent); err != nil || verdict.Refusal != "" {
		s.t.Fatalf("apply: %v, %+v", err, verdict.Problems)
	}
}

func clusters(count int, shard string) (objects []string) {
	for i := range count {
		objects = append(objects, fmt.Sprintf(`{"apiVersion": "lib.projectsveltos.io/v1beta1", "kind": "SveltosCluster", "spec": {}, "metadata":
			{"namespace": "default", "name": "c%d", "labels": {"env": "test"}, "annotations": {"sharding.projectsveltos.io/key": %q}}}`, i, shard))
	}
	return objects
}

const profile = `{"apiVersion": "config.projectsveltos.io/v1beta1", "kind": "ClusterProfile", "metadata": {"name": "web"},
	"spec": {"clusterSelector": {"matchLabels": {"env": "test"}}, "policyRefs": [{"kind": "Secret", "namespace": "default", "name": "web"}]}}`

func secret(name, content string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Secret", "type": "addons.projectsveltos.io/cluster-profile",
		"metadata": {"namespace": "default", "name": %q}, "stringData": {"content": %q}}`, name, content)
}

func (s *testStore) take() []byte {
	s.t.Helper()
	var file bytes.Buffer
	if taken, err := backup.Take(s.t.Context(), s.Bus, &file, nil); err != nil || taken.Lacking != nil {
		s.t.Fatalf("back up: %v; lacking %v", err, taken.Lacking)
	}
	return file.Bytes()
}

func (s *testStore) restore(file []byte) (api.ChangeNumber, error) {
	return must(backup.Verify(bytes.NewReader(file), nil)).Restore(s.t.Context(), s.Bus)
}

func (s *testStore) messages(stream bus.Stream, subjects ...string) (all []bus.Message) {
	must(s.Load(s.t.Context(), bus.Reader{Stream: stream, Subjects: subjects, Handle: func(m bus.Message) error { all = append(all, m); return nil }}))
	return all
}

func (s *testStore) mark() wire.Mark {
	return *must(bus.Decode[wire.Mark](must(s.Last(s.t.Context(), bus.Desired, wire.MarkSubject))))
}

func (s *testStore) await(what string, holds func() bool) {
	s.t.Helper()
	for limit := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(limit) {
			s.t.Fatal("waited in vain for", what)
		}
	}
}

func sample() []byte { return must(os.ReadFile(sampleBackup)) }

func unzipped(file []byte) string {
	return string(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(file))))))
}

func zipped(text string) []byte {
	var file bytes.Buffer
	zip := gzip.NewWriter(&file)
	_, err := io.WriteString(zip, text)
	return must(&file, errors.Join(err, zip.Close())).Bytes()
}

func wantError(t *testing.T, what string, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("%s: got %v, want an error with %q", what, err, text)
	}
}
