package observe

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenderfleet/tender/internal/engine/kube"
)

const widgetsPath = "/apis/example.com/v1/widgets"

// server is an API server with one kind, for the faults that a real one cannot be made to have. It lists one object a page.
type server struct {
	mu sync.Mutex
	// widgets has the value of each, by name.
	widgets map[string]string
	version int
	// fault, if set, gives the status code with which a request fails, or 0. A negative code cuts the connection.
	fault   func(*http.Request) int
	watches map[*io.PipeWriter]bool
}

func (s *server) client(t *testing.T) *kube.Client {
	t.Helper()
	client := kube.New(func(context.Context) error { return nil }, func() {})
	client.Transport = s
	const kubeconfig = `{"clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1"}}], "contexts": [{"name": "c", "context": {"cluster": "c"}}]}`
	if err := client.Use([]byte(kubeconfig), nil); err != nil {
		t.Fatal(err)
	}
	return client
}

func isWatch(request *http.Request) bool { return request.URL.Query().Has("watch") }

func status(code int) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": "no"}`, code)
}

func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	respond := func(code int, body io.ReadCloser) (*http.Response, error) {
		return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: body, Request: request}, nil
	}
	answer := func(code int, body string) (*http.Response, error) {
		return respond(code, io.NopCloser(strings.NewReader(body)))
	}
	if s.fault != nil {
		if code := s.fault(request); code < 0 {
			return nil, io.EOF
		} else if code > 0 {
			return answer(code, status(code))
		}
	}
	switch path := request.URL.Path; {
	case path == "/apis":
		return answer(http.StatusOK, `{"groups": [{"name": "example.com", "versions": [{"version": "v1"}]}]}`)
	case path == "/apis/example.com/v1":
		return answer(http.StatusOK, `{"groupVersion": "example.com/v1", "resources": [{"name": "widgets", "kind": "Widget"}, {"name": "widgets/status", "kind": "Widget"}]}`)
	case path != widgetsPath:
		return answer(http.StatusNotFound, status(http.StatusNotFound))
	case !isWatch(request):
		return answer(http.StatusOK, s.page(request.URL.Query().Get("continue")))
	}
	events, sender := io.Pipe()
	if s.watches == nil {
		s.watches = map[*io.PipeWriter]bool{}
	}
	s.watches[sender] = true
	context.AfterFunc(request.Context(), func() {
		sender.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watches, sender)
	})
	return respond(http.StatusOK, events)
}

func (s *server) page(from string) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.widgets)), func(name string) bool { return name < from })
	var item, next string
	if len(names) > 0 {
		item = s.object(names[0])
	}
	if len(names) > 1 {
		next = names[1]
	}
	return fmt.Sprintf(`{"apiVersion": "example.com/v1", "kind": "WidgetList", "metadata": {"resourceVersion": "%d", "continue": %q}, "items": [%s]}`, s.version+1, next, item)
}

func (s *server) object(name string) string {
	return fmt.Sprintf(`{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": %q, "resourceVersion": "%d", "labels": {"value": %q}}}`,
		name, s.version+1, s.widgets[name])
}

// set changes a widget, or with "" deletes it, and tells the watches.
func (s *server) set(name, value string) {
	s.mu.Lock()
	s.version++
	s.widgets[name] = value
	event := fmt.Sprintf(`{"type": "MODIFIED", "object": %s}`, s.object(name))
	if value == "" {
		event = strings.Replace(event, "MODIFIED", "DELETED", 1)
		delete(s.widgets, name)
	}
	watches := slices.Collect(maps.Keys(s.watches))
	s.mu.Unlock()
	for _, watch := range watches {
		_, _ = io.WriteString(watch, event) // The watch may have ended.
	}
}

// expire ends the watches as too old, and has requests fail from now on as the fault says.
func (s *server) expire(fault func(*http.Request) int) {
	s.mu.Lock()
	watches := s.watches
	s.watches, s.fault = nil, fault
	s.mu.Unlock()
	for watch := range watches {
		_, _ = io.WriteString(watch, `{"type": "ERROR", "object": `+status(http.StatusGone)+`}`)
		watch.Close()
	}
}

func (s *server) openWatches() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.watches)
}
