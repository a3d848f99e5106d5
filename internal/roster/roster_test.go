package roster_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
)

var quiet = slog.New(slog.DiscardHandler)

// setUp returns a bus, a context that ends with the test, and a group that the test's end waits for.
func setUp(t *testing.T) (*bus.Bus, context.Context, *sync.WaitGroup) {
	t.Helper()
	t.Parallel()
	b, err := store.Open(t.Context(), natstest.Connect(t, natstest.Start(t)), "test")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	group := new(sync.WaitGroup)
	t.Cleanup(func() { cancel(); group.Wait() })
	return b, ctx, group
}

func TestASilentWorkerIsRetiredOnlyAfterItsLeaseHasRunOut(t *testing.T) {
	b, ctx, group := setUp(t)
	lease, err := roster.Join(ctx, b, wire.Worker{ID: "frozen"})
	if err != nil {
		t.Fatal(err)
	}
	group.Go(func() { _ = roster.Reap(ctx, b, quiet) })
	retired := errors.New("retired")
	err = b.Follow(ctx, bus.Reader{Stream: bus.Outcomes, Subjects: []string{wire.AllWorkers}, Handle: func(m bus.Message) error {
		return bus.Handle(m, func(w *wire.Worker) error {
			if w.Gone {
				return retired
			}
			return nil
		})
	}})
	if !errors.Is(err, retired) || lease.Fresh() {
		t.Fatalf("the roster ended with %v, and the lease's freshness is %v", err, lease.Fresh())
	}

	if err := lease.Keep(ctx); !errors.Is(err, roster.ErrLost) {
		t.Errorf("renewing gives %v", err)
	}
	for _, count := range []int{1, 3} {
		writer := bus.NewWriter(b, quiet, wire.FenceSubject("frozen"))
		for range count {
			writer.Queue(roster.Entry(ctx, b, wire.Worker{ID: "frozen"}))
		}
		if err := writer.Run(ctx); !errors.Is(err, bus.ErrOvertaken) {
			t.Errorf("writing %d messages gives %v", count, err)
		}
	}
	if entry, _, err := bus.LastOf[wire.Worker](ctx, b, bus.Outcomes, wire.WorkerSubject("frozen")); err != nil || !entry.Gone {
		t.Errorf("the worker wrote itself back onto the roster: %+v (%v)", entry, err)
	}
}

func TestOneReplicaLeadsAtATime(t *testing.T) {
	b, ctx, group := setUp(t)
	events := make(chan string, 8)
	replica := func(name string) context.CancelFunc {
		running, stop := context.WithCancel(ctx)
		group.Go(func() {
			_ = roster.Lead(running, b, quiet, "job", sync.OnceFunc(func() { events <- name + " stands by" }), func(ctx context.Context, permit func(context.Context) error) error {
				if permit(ctx) == nil {
					events <- name + " leads"
				}
				<-ctx.Done()
				events <- name + " stops"
				return ctx.Err()
			})
		})
		return stop
	}
	expect := func(want string) {
		t.Helper()
		select {
		case got := <-events:
			if got != want {
				t.Fatalf("%s, but the next event should be that %s", got, want)
			}
		case <-ctx.Done():
			t.Fatalf("gave up waiting until %s", want)
		}
	}
	stopFirst := replica("first")
	expect("first leads")
	defer replica("second")()
	expect("second stands by")
	stopFirst()
	expect("first stops")
	expect("second leads")
}
