// Command simulator is a `tender up` whose clusters are simulated, for test/bench. It lies here so that it can run on
// the embedded server itself, with the same durability and encryption.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/rehearsal"
	"github.com/tenderfleet/tender/services/deployer"
	"github.com/tenderfleet/tender/services/planner"
	"github.com/tenderfleet/tender/services/status"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "simulator:", err)
		os.Exit(1)
	}
}

// service runs until ctx ends, and calls ready once.
type service func(ctx context.Context, conn *nats.Conn, log *slog.Logger, ready func()) error

func services(seat string) map[string]service {
	return map[string]service{
		"planner": func(ctx context.Context, conn *nats.Conn, log *slog.Logger, ready func()) error {
			return planner.Run(ctx, planner.Config{Conn: conn, Log: log, Ready: ready, RemovalLimit: new(-1)})
		},
		"deployer": func(ctx context.Context, conn *nats.Conn, log *slog.Logger, ready func()) error {
			return deployer.Run(rehearsal.On(ctx, rehearsal.Stage{Clusters: simulatedClusters{}}), deployer.Config{Conn: conn, Log: log, Ready: ready, Seat: seat})
		},
		"status": func(ctx context.Context, conn *nats.Conn, log *slog.Logger, ready func()) error {
			return status.Run(ctx, status.Config{Conn: conn, Log: log, Ready: ready})
		},
	}
}

// run serves until SIGTERM. With the arguments `run SERVICE` it runs that one service, on the NATS of TENDER_NATS or of the home.
// Each SIGUSR1 writes profiles of the time since the last into the home's parent.
func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	home, log := connect.Home(os.Getenv("TENDER_HOME")), slog.New(slog.NewTextHandler(os.Stderr, nil))
	go serveProfiles(filepath.Dir(string(home)))
	if len(os.Args) > 2 && os.Args[1] == "run" {
		one, known := services("")[os.Args[2]]
		if !known {
			return fmt.Errorf("there is no service %q", os.Args[2])
		}
		return serve(ctx, []service{one}, log, func() (*nats.Conn, error) {
			return connect.Dial(connect.Options{Home: string(home), URL: os.Getenv("TENDER_NATS"), Token: os.Getenv("TENDER_NATS_TOKEN")})
		})
	}
	server, err := embedded.Start(embedded.Config{Home: home, Log: log})
	if err != nil {
		return err
	}
	defer server.Close()
	return serve(ctx, slices.Collect(maps.Values(services("up"))), log, server.Connect)
}

func serve(ctx context.Context, services []service, log *slog.Logger, dial func() (*nats.Conn, error)) error {
	var starting sync.WaitGroup
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range services {
		conn, err := dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		starting.Add(1)
		group.Go(func() error { return run(ctx, conn, log, starting.Done) })
	}
	go func() {
		starting.Wait()
		fmt.Println("The simulator is ready")
	}()
	return group.Wait()
}

func serveProfiles(dir string) {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	var cpu bytes.Buffer
	for profiling := os.Getenv("BENCH_PROFILES") != ""; ; {
		if profiling {
			_ = pprof.StartCPUProfile(&cpu) // It fails only if one is under way.
		}
		<-asked
		pprof.StopCPUProfile()
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		var heap bytes.Buffer
		_ = pprof.WriteHeapProfile(&heap)
		// Whoever asked waits for the last of these, and says so if it does not come.
		_ = os.WriteFile(filepath.Join(dir, "cpu.pprof"), cpu.Bytes(), 0o600)
		_ = os.WriteFile(filepath.Join(dir, "heap.pprof"), heap.Bytes(), 0o600)
		_ = os.WriteFile(filepath.Join(dir, "vitals"), fmt.Appendln(nil, memory.HeapAlloc, runtime.NumGoroutine()), 0o600)
		cpu.Reset()
	}
}

// simulatedClusters answers as API servers that hold one Node and accept everything.
type simulatedClusters struct{}

const (
	coreResources = `{"kind":"APIResourceList","groupVersion":"v1","resources":[{"name":"configmaps","namespaced":true,"kind":"ConfigMap"},{"name":"namespaces","kind":"Namespace"},` +
		`{"name":"nodes","kind":"Node","verbs":["list","watch"]}]}`
	nodes = `{"kind":"PartialObjectMetadataList","apiVersion":"meta.k8s.io/v1","metadata":{"resourceVersion":"1"},"items":[` +
		`{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":{"name":"n1","resourceVersion":"1","labels":{"accelerator":"gpu"}}}]}`
	notFound     = `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","details":{"name":%q,"kind":"configmaps"},"code":404}`
	serverFields = `"metadata":{"uid":"0b9c5d6e-8f0a-4c1b-9d2e-3f4a5b6c7d8e","resourceVersion":"1","creationTimestamp":"2026-01-01T00:00:00Z",` +
		`"managedFields":[{"manager":%q,"operation":"Apply","apiVersion":"v1","time":"2026-01-01T00:00:00Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:content":{}}}}],`
)

func (simulatedClusters) RoundTrip(request *http.Request) (*http.Response, error) {
	var body string
	code := http.StatusOK
	switch address := request.URL.Path; {
	case request.Method == http.MethodPatch:
		sent, err := io.ReadAll(request.Body)
		request.Body.Close()
		if err != nil {
			return nil, err
		}
		body = strings.Replace(string(sent), `"metadata":{`, fmt.Sprintf(serverFields, request.URL.Query().Get("fieldManager")), 1)
	case address == "/version":
		body = `{"major":"1","minor":"34","gitVersion":"v1.34.0"}`
	case address == "/api/v1/nodes" && request.URL.Query().Has("watch"):
		return silentWatch(request), nil
	case address == "/api/v1/nodes":
		body = nodes
	case address == "/api/v1":
		body = coreResources
	case address == "/api/v1/namespaces/kube-system":
		body = fmt.Sprintf(`{"kind":"Namespace","apiVersion":"v1","metadata":{"name":"kube-system","uid":%q}}`, request.URL.Host)
	default:
		code, body = http.StatusNotFound, fmt.Sprintf(notFound, path.Base(address))
	}
	return &http.Response{
		StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body)), Request: request,
	}, nil
}

// silentWatch tells of no change, for as long as its request lasts.
func silentWatch(request *http.Request) *http.Response {
	events, feed := io.Pipe()
	context.AfterFunc(request.Context(), func() { feed.CloseWithError(request.Context().Err()) })
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: events, Request: request}
}
