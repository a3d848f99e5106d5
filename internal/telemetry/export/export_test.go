package export

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tenderfleet/tender/internal/telemetry"
)

func TestVariablesChooseTheProtocol(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 "
	for variables, want := range map[string]string{
		"":                                 "",
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc": "",
		endpoint:                           "http/protobuf",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=https://127.0.0.1/v1/traces":                           "http/protobuf",
		endpoint + "OTEL_SDK_DISABLED=TRUE":                                                        "",
		endpoint + "OTEL_SDK_DISABLED=false":                                                       "http/protobuf",
		endpoint + "OTEL_TRACES_EXPORTER=none":                                                     "",
		endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc":                                              "grpc",
		endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/json": "http/json",
		endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=http":                                              `OTEL_EXPORTER_OTLP_PROTOCOL is "http"; use http/protobuf, http/json or grpc`,
		endpoint + "OTEL_TRACES_EXPORTER=zipkin":                                                   `OTEL_TRACES_EXPORTER is "zipkin"; use otlp or none`,
		"OTEL_EXPORTER_OTLP_ENDPOINT=localhost:4317":                                               "OTEL_EXPORTER_OTLP_ENDPOINT must be a URL that begins with http:// or https://, for gRPC too",
	} {
		environment := map[string]string{}
		for variable := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(variable, "=")
			environment[name] = value
		}
		over, err := choose(func(name string) string { return environment[name] })
		if got := string(over); err == nil && got != want || err != nil && err.Error() != want {
			t.Errorf("%s: got %q and %v, want %s", variables, got, err, want)
		}
	}
}

// serve sets the process's variables to a collector of the test's own.
func serve(t *testing.T, handler http.HandlerFunc) {
	collector := httptest.NewServer(handler)
	t.Cleanup(collector.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", collector.URL+"/v1/traces")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json")
}

func TestWrongVariablesAreNamed(t *testing.T) {
	for name, value := range map[string]string{"OTEL_TRACES_SAMPLER": "sometimes", "OTEL_RESOURCE_ATTRIBUTES": "no pair"} {
		t.Run(name, func(t *testing.T) {
			serve(t, http.NotFound)
			t.Setenv(name, value)
			if _, err := Start(t.Context(), "v1", slog.New(slog.DiscardHandler)); !strings.HasPrefix(fmt.Sprint(err), name) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestEachServiceHasItsOwnName(t *testing.T) {
	for _, c := range []struct {
		given, want string
		alone       bool
	}{{"", "tender-planner", true}, {"", "tender-planner", false}, {"eu", "eu", true}, {"eu", "eu-planner", false}} {
		bodies := make(chan []byte, 1)
		serve(t, func(_ http.ResponseWriter, r *http.Request) { body, _ := io.ReadAll(r.Body); bodies <- body })
		t.Setenv("OTEL_SERVICE_NAME", c.given)
		e, err := Start(t.Context(), "v1", slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		_, span := telemetry.Start(e.For(t.Context(), "planner", c.alone), "admit")
		span.End(nil)
		e.Close()
		if body := string(<-bodies); !strings.Contains(body, `"`+c.want+`"`) {
			t.Errorf("%+v: got %s", c, body)
		}
	}
}

func TestAnOutageIsOneLogLine(t *testing.T) {
	var requests atomic.Int32
	serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	var lines strings.Builder
	e, err := Start(t.Context(), "v1", slog.New(slog.NewTextHandler(&lines, nil)))
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	for range 3 {
		_, span := telemetry.Start(e.For(t.Context(), "planner", true), "admit")
		span.End(nil)
		if err := e.queue.ForceFlush(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if strings.Count(lines.String(), "\n") != 1 || requests.Load() != 3 {
		t.Errorf("%d requests for three batches, and the log:\n%s", requests.Load(), &lines)
	}
}
