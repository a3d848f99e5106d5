package sandbox

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"
)

func TestProxySwitches(t *testing.T) {
	serve := func(name string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) }))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	proxy, err := NewProxy(serve("first"))
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	expect := func(want string, patience time.Duration) {
		t.Helper()
		got := "refused"
		if response, err := (&http.Client{Timeout: patience}).Get("http://" + proxy.Address()); err == nil {
			body, _ := io.ReadAll(response.Body)
			response.Body.Close()
			got = string(body)
		} else if os.IsTimeout(err) {
			got = "silence"
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	expect("first", time.Minute)
	proxy.Set(Hang)
	expect("silence", 100*time.Millisecond) // On the connection that is open.
	expect("silence", 100*time.Millisecond) // On a new one.
	proxy.Set(Refuse)
	expect("refused", time.Minute)
	proxy.Set(Pass)
	expect("first", time.Minute)
	proxy.Set(Stall)
	expect("silence", 100*time.Millisecond)
	defer time.AfterFunc(100*time.Millisecond, func() { proxy.Set(Pass) }).Stop()
	expect("first", time.Minute) // It has waited.
	proxy.PointAt(serve("second"))
	expect("second", time.Minute)
}
