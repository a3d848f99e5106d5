package connection

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// server is an API server as far as probes go.
type server struct {
	mu       sync.Mutex
	identity string
	down     bool
	asked    []string
}

func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked = append(s.asked, path.Base(request.URL.Path))
	if s.down {
		return nil, errors.New("connection refused")
	}
	body := fmt.Sprintf(`{"gitVersion": "v1.34.0", "metadata": {"uid": %q}}`, s.identity)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func (s *server) set(identity string, down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.identity, s.down = identity, down
}

// want checks the requests since its last call.
func (s *server) want(t *testing.T, when, want string) {
	t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := strings.Join(s.asked, " "); got != want {
		t.Errorf("%s: asked for %q, want %q", when, got, want)
	}
	s.asked = nil
}

type freshLease struct{}

func (freshLease) Fresh() bool                  { return true }
func (freshLease) Permit(context.Context) error { return nil }

const kubeconfig = `{"clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1"}}], "contexts": [{"name": "c", "context": {"cluster": "c"}}]}`

func connect(t *testing.T, to *server) (*Connection, *state.Cluster) {
	settings := &Settings{ProbeInterval: time.Minute, Backoff: func(int) time.Duration { return time.Second }, Transport: to, Lease: freshLease{}}
	cluster := state.New(api.Key{}, schedule.Settings{}, state.Stored{}, nil)
	c := New(settings, cluster, kube.Meter{}, slog.New(slog.DiscardHandler))
	t.Cleanup(c.Close)
	locked := cluster.Lock()
	defer cluster.Unlock()
	c.Adopt(locked, locked.Adopt(schedule.Plan{Plan: &wire.Plan{Incarnation: "one"}}), Kubeconfigs{Own: []byte(kubeconfig)}, nil)
	return c, cluster
}

func TestAProbeOnDemandAsksOnlyWhetherTheClusterIsTheSame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{identity: "first"}
		c, _ := connect(t, s)
		s.want(t, "at first", "version kube-system")

		time.Sleep(40 * time.Second)
		c.Probe()
		s.want(t, "on demand", "kube-system")
		time.Sleep(20 * time.Second)
		s.want(t, "after the interval", "version kube-system")

		s.set("second", false)
		c.Probe()
		s.want(t, "after a rebuild", "kube-system version kube-system")
	})
}

func TestAnUnansweredRequestHasTheClusterProbedUntilItAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{identity: "first"}
		c, cluster := connect(t, s)
		verified := func() bool {
			defer cluster.Unlock()
			return cluster.Lock().Connection.Verified
		}
		s.want(t, "at first", "version kube-system")

		s.set("first", true)
		_, _ = c.client.Live(t.Context(), wire.OwnedObject{ObjectID: api.ObjectID{Kind: "Namespace", Name: "web"}, Version: "v1"})
		time.Sleep(shortestPause)
		s.want(t, "when it is down", "web version")
		if verified() {
			t.Error("work may start on a cluster that is down")
		}

		s.set("first", false)
		time.Sleep(time.Second)
		s.want(t, "after the back-off", "version kube-system")
		if !verified() {
			t.Error("no work may start on a cluster that is back")
		}
	})
}

func TestRenewalTime(t *testing.T) {
	issued := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct{ life, renewed, want time.Duration }{
		"after the interval":           {life: 4 * time.Hour, want: time.Hour},
		"after the last renewal":       {life: 4 * time.Hour, renewed: time.Minute, want: 61 * time.Minute},
		"before a short token expires": {life: 20 * time.Minute, want: 15 * time.Minute},
	} {
		access := wire.Access{Renewal: &api.TokenRenewal{RenewTokenRequestInterval: metav1.Duration{Duration: time.Hour}}}
		if c.renewed != 0 {
			access.RenewedAt = issued.Add(c.renewed)
		}
		if got := renewalTime(access, kube.Lifetime{Issued: issued, Expiry: issued.Add(c.life)}).Sub(issued); got != c.want {
			t.Errorf("%s: after %s, want %s", name, got, c.want)
		}
	}
}
