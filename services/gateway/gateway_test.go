package gateway_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/services/gateway"
)

func TestReadinessNeedsNATSAndAStatusService(t *testing.T) {
	server := natstest.Start(t)
	conn := natstest.Connect(t, server)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- gateway.Run(ctx, gateway.Config{Conn: conn, Log: slog.New(slog.DiscardHandler), Listener: listener})
	}()
	expect := func(path string, code int, text string) {
		t.Helper()
		response, err := http.Get("http://" + listener.Addr().String() + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); response.StatusCode != code || !strings.Contains(string(body), text) {
			t.Errorf("%s: %s %q, want %d %q", path, response.Status, body, code, text)
		}
	}
	expect("/readyz", http.StatusServiceUnavailable, "no status service")
	expect("/other", http.StatusNotFound, "")

	b, err := bus.New(natstest.Connect(t, server), "status")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := b.Announce("status"); err != nil {
		t.Fatal(err)
	}
	expect("/readyz", http.StatusOK, "ok")

	conn.Close()
	expect("/readyz", http.StatusServiceUnavailable, "not connected")
	expect("/healthz", http.StatusOK, "ok")
	stop()
	if err := <-ended; err != nil {
		t.Errorf("a clean stop gave %v", err)
	}
}
