package sandbox

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestSlowLinkDelaysAndLosesNothing(t *testing.T) {
	const latency = 200 * time.Millisecond
	text := strings.Repeat("0123456789", 100_000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }))
	defer server.Close()
	link, err := NewSlowLink(server.Listener.Addr().String(), latency)
	if err != nil {
		t.Fatal(err)
	}
	defer link.Close()

	began := time.Now()
	response, err := http.Get("http://" + link.Address())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if took := time.Since(began); took < latency {
		t.Errorf("the answer came after %s, want %s at least", took, latency)
	}
	if body, err := io.ReadAll(response.Body); err != nil || string(body) != text {
		t.Errorf("got %d of %d bytes: %v", len(body), len(text), err)
	}
}
