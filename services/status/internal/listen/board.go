package listen

import (
	"cmp"
	"context"
	"errors"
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

// board gathers the listeners' state. It is safe for concurrent use.
type board struct {
	log     *slog.Logger
	changed chan struct{}

	mu    sync.Mutex
	state wire.Listeners
}

func newBoard(version string, log *slog.Logger) *board {
	return &board{log: log, changed: make(chan struct{}, 1), state: wire.Listeners{Version: version, Items: map[string]api.ListenerStatus{}}}
}

func (b *board) update(name string, change func(*api.ListenerStatus)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	status := b.state.Items[name]
	before := wire.DigestOf(status)
	change(&status)
	b.state.Items[name] = status
	if wire.DigestOf(status) != before {
		select {
		case b.changed <- struct{}{}:
		default:
		}
	}
}

// set logs only a new reason, so that a server that stays away fills no log.
func (b *board) set(name, reason string, err error) {
	b.update(name, func(status *api.ListenerStatus) {
		ready := metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionTrue, Reason: reason, LastTransitionTime: metav1.Now()}
		if err != nil {
			ready.Status, ready.Message = metav1.ConditionFalse, fmt.Sprintf("%.500s", err)
		}
		switch {
		case len(status.Conditions) > 0 && status.Conditions[0].Reason == reason:
			ready.LastTransitionTime = status.Conditions[0].LastTransitionTime
		case err != nil:
			b.log.Warn("a listener cannot listen", "listener", name, "error", err)
		default:
			b.log.Info("a listener listens", "listener", name, "url", status.URL)
		}
		status.Conditions = []metav1.Condition{ready}
	})
}

func (b *board) drop(name, why string) {
	b.update(name, func(status *api.ListenerStatus) {
		status.Dropped, status.LastDrop = status.Dropped+1, fmt.Sprintf("%.300s", why)
	})
}

// publish stores the state as it changes, until ctx ends. A flood of bad messages makes few writes.
func (b *board) publish(ctx context.Context, to *bus.Bus) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.changed:
		}
		b.mu.Lock()
		state := wire.Listeners{Version: b.state.Version, Items: maps.Clone(b.state.Items)}
		b.mu.Unlock()
		_ = bus.Retry(ctx, b.log, "store the listeners' state", func() error {
			return to.Publish(ctx, bus.Compose(ctx, to, wire.ListenersSubject, wire.TypeListeners, state))
		})
		_ = clock.Sleep(ctx, 250*time.Millisecond)
	}
}

// faults tells the first of several streams' errors, or nil once all are read.
type faults struct {
	tell func(error)

	mu   sync.Mutex
	each []error
}

var errStarting = errors.New("starting")

func newFaults(streams int, tell func(error)) *faults {
	f := &faults{tell: tell}
	for range streams {
		f.each = append(f.each, errStarting)
	}
	return f
}

func (f *faults) set(stream int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.each[stream] = err
	if first := cmp.Or(f.each...); !errors.Is(first, errStarting) {
		f.tell(first)
	}
}
