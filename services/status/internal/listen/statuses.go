package listen

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Reasons of a listener's Ready condition.
const (
	reasonListening = "Listening"
	reasonFailing   = "Failing"
	reasonInvalid   = "Invalid"
)

// statuses gathers the listeners' state. It is safe for concurrent use.
type statuses struct {
	log     *slog.Logger
	changed chan struct{}

	mu    sync.Mutex
	state wire.Listeners
}

func newStatuses(version string, log *slog.Logger) *statuses {
	return &statuses{log: log, changed: make(chan struct{}, 1), state: wire.Listeners{Version: version, Items: map[string]api.ListenerStatus{}}}
}

func (s *statuses) update(name string, change func(*api.ListenerStatus)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.state.Items[name]
	before := wire.DigestOf(status)
	change(&status)
	s.state.Items[name] = status
	if wire.DigestOf(status) != before {
		select {
		case s.changed <- struct{}{}:
		default:
		}
	}
}

// set gives a listener its Ready condition. It logs only a new reason, so that a server that stays away does not fill the log.
func (s *statuses) set(name, reason string, err error) {
	s.update(name, func(status *api.ListenerStatus) {
		ready := metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionTrue, Reason: reason, LastTransitionTime: metav1.Now()}
		if err != nil {
			ready.Status, ready.Message = metav1.ConditionFalse, fmt.Sprintf("%.500s", err)
		}
		switch {
		case len(status.Conditions) > 0 && status.Conditions[0].Reason == reason:
			ready.LastTransitionTime = status.Conditions[0].LastTransitionTime
		case err != nil:
			s.log.Warn("a listener cannot listen", "listener", name, "error", err)
		default:
			s.log.Info("a listener listens", "listener", name, "url", status.URL)
		}
		status.Conditions = []metav1.Condition{ready}
	})
}

func (s *statuses) drop(name, why string) {
	s.update(name, func(status *api.ListenerStatus) {
		status.Dropped++
		status.LastDrop = fmt.Sprintf("%.300s", why)
	})
}

// publish stores the state as it changes, until ctx ends. A flood of bad messages makes few writes.
func (s *statuses) publish(ctx context.Context, to *bus.Bus) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		}
		s.mu.Lock()
		state := wire.Listeners{Version: s.state.Version, Items: maps.Clone(s.state.Items)}
		s.mu.Unlock()
		_ = clock.Retry(ctx, s.log, "store the listeners' state", func() error {
			return to.Publish(ctx, bus.Compose(ctx, to, wire.ListenersSubject, wire.TypeListeners, state))
		})
		_ = clock.Sleep(ctx, 250*time.Millisecond)
	}
}
