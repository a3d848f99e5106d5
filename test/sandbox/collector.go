package sandbox

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// Protocol is a value of OTEL_EXPORTER_OTLP_PROTOCOL.
type Protocol string

// The protocols that a Collector speaks.
const (
	OTLPOverHTTP Protocol = "http/protobuf"
	OTLPOverGRPC Protocol = "grpc"
)

// Collector receives spans over OTLP, on loopback, with the protocol's own service definition.
type Collector struct {
	otlp.UnimplementedTraceServiceServer

	http     *httptest.Server
	grpc     *grpc.Server
	listener net.Listener

	mu    sync.Mutex
	spans Spans
}

// NewCollector starts one.
func NewCollector() (*Collector, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c := &Collector{grpc: grpc.NewServer(), listener: listener}
	otlp.RegisterTraceServiceServer(c.grpc, c)
	go func() { _ = c.grpc.Serve(listener) }() // It ends with Close.
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/traces", c.post)
	c.http = httptest.NewServer(routes)
	return c, nil
}

// Close stops it.
func (c *Collector) Close() {
	c.grpc.Stop()
	c.http.Close()
}

// Variables has a process send its spans here.
func (c *Collector) Variables(over Protocol) []string {
	endpoint := c.http.URL
	if over == OTLPOverGRPC {
		endpoint = "http://" + c.listener.Addr().String()
	}
	return []string{"OTEL_EXPORTER_OTLP_PROTOCOL=" + string(over), "OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint}
}

func (c *Collector) post(w http.ResponseWriter, r *http.Request) {
	var request otlp.ExportTraceServiceRequest
	body, err := io.ReadAll(r.Body)
	if err = errors.Join(err, proto.Unmarshal(body, &request)); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_, _ = c.Export(r.Context(), &request) // It cannot fail.
	w.Header().Set("Content-Type", "application/x-protobuf")
}

// Export implements the OTLP service.
func (c *Collector) Export(_ context.Context, request *otlp.ExportTraceServiceRequest) (*otlp.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, batch := range request.GetResourceSpans() {
		resource := attributes(batch.GetResource().GetAttributes())
		for _, scope := range batch.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				c.spans = append(c.spans, spanOf(s, resource))
			}
		}
	}
	return &otlp.ExportTraceServiceResponse{}, nil
}

// Spans returns all that it has received, in the order of their start.
func (c *Collector) Spans() Spans {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(c.spans), func(a, b Span) int { return a.Start.Compare(b.Start) })
}

// Span is one span as it was received. IDs are in hexadecimal.
type Span struct {
	Service, Name     string
	Trace, ID, Parent string
	// Links has the IDs of the linked traces.
	Links                []string
	Start, End           time.Time
	Failed               bool
	Error                string
	Attributes, Resource map[string]string
}

func spanOf(s *traces.Span, resource map[string]string) Span {
	span := Span{
		Service: resource["service.name"], Name: s.GetName(), Resource: resource, Attributes: attributes(s.GetAttributes()),
		Trace: hex.EncodeToString(s.GetTraceId()), ID: hex.EncodeToString(s.GetSpanId()), Parent: hex.EncodeToString(s.GetParentSpanId()),
		Start: time.Unix(0, int64(s.GetStartTimeUnixNano())), End: time.Unix(0, int64(s.GetEndTimeUnixNano())),
		Failed: s.GetStatus().GetCode() == traces.Status_STATUS_CODE_ERROR, Error: s.GetStatus().GetMessage(),
	}
	for _, link := range s.GetLinks() {
		span.Links = append(span.Links, hex.EncodeToString(link.GetTraceId()))
	}
	return span
}

func attributes(list []*common.KeyValue) map[string]string {
	all := make(map[string]string, len(list))
	for _, each := range list {
		all[each.GetKey()] = each.GetValue().GetStringValue()
		if number, is := each.GetValue().GetValue().(*common.AnyValue_IntValue); is {
			all[each.GetKey()] = strconv.FormatInt(number.IntValue, 10)
		}
	}
	return all
}

// Spans is a list with filters that chain.
type Spans []Span

// Where keeps the spans for which keep is true.
func (ss Spans) Where(keep func(Span) bool) Spans {
	return slices.DeleteFunc(slices.Clone(ss), func(s Span) bool { return !keep(s) })
}

// In keeps the spans of one trace.
func (ss Spans) In(trace string) Spans {
	return ss.Where(func(s Span) bool { return s.Trace == trace })
}

// Named keeps the spans with that name.
func (ss Spans) Named(name string) Spans {
	return ss.Where(func(s Span) bool { return s.Name == name })
}

// Paths gives each span as the names from its root down, such as "job > unit". A parent that is absent shows as its ID.
func (ss Spans) Paths() []string {
	byID := make(map[string]Span, len(ss))
	for _, s := range ss {
		byID[s.ID] = s
	}
	paths := make([]string, len(ss))
	for i, s := range ss {
		for paths[i] = s.Name; s.Parent != ""; {
			parent, received := byID[s.Parent]
			if !received {
				parent = Span{Name: s.Parent}
			}
			paths[i], s = parent.Name+" > "+paths[i], parent
		}
	}
	return paths
}

// String has one line for each span.
func (ss Spans) String() string {
	var text strings.Builder
	for i, path := range ss.Paths() {
		s := ss[i]
		fmt.Fprintf(&text, "%.8s %s: %s %s %v %s\n", s.Trace, s.Service, path, s.End.Sub(s.Start), s.Attributes, s.Error)
	}
	return text.String()
}
