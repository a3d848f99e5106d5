package bus_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
)

func TestPublishKeepsOrderAcrossBatches(t *testing.T) {
	b := open(t)
	check(t, b.Publish(t.Context(), changes(t, b, 1, 2001)...))
	bodies, last := load(t, b)
	wantCount(t, bodies, 2001)
	if last != 2001 {
		t.Errorf("the last sequence is %d", last)
	}
}

func TestASubjectKeepsItsLastMessageWithinABatch(t *testing.T) {
	b := open(t)
	mark := func(n int) bus.Message { return bus.Compose(t.Context(), b, wire.MarkSubject, wire.TypeMark, n) }
	check(t, b.Publish(t.Context(), mark(1), mark(2).WithTTL(), mark(3).WithTTL()))
	if bodies, _ := load(t, b); !slices.Equal(bodies, []string{"3"}) {
		t.Errorf("stored %v", bodies)
	}
}

func TestAppendStoresNothingAfterAnotherWriter(t *testing.T) {
	for _, size := range []int{1, 3, 1001} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			b := open(t)
			last := must(b.Append(t.Context(), 0, changes(t, b, 1, size)...))(t)
			for _, stale := range []uint64{0, last + 1} {
				if _, err := b.Append(t.Context(), stale, changes(t, b, 5001, 5000+size)...); !errors.Is(err, bus.ErrOvertaken) {
					t.Fatalf("after %d of %d: %v, want ErrOvertaken", stale, last, err)
				}
			}
			if same := must(b.Append(t.Context(), last))(t); same != last {
				t.Errorf("appending nothing moved from %d to %d", last, same)
			}
			last = must(b.Append(t.Context(), last, changes(t, b, size+1, 2*size)...))(t)
			bodies, stored := load(t, b)
			wantCount(t, bodies, 2*size)
			if last != stored {
				t.Errorf("Append says %d and the stream %d", last, stored)
			}
		})
	}
}

func TestOneOfRacingAppendsWins(t *testing.T) {
	b := open(t)
	var wins atomic.Int32
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			if _, err := b.Append(t.Context(), 0, changes(t, b, 1, 20)...); err == nil {
				wins.Add(1)
			} else if !errors.Is(err, bus.ErrOvertaken) {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	if _, last := load(t, b); wins.Load() != 1 || last != 20 {
		t.Errorf("%d winners stored %d messages", wins.Load(), last)
	}
}

func TestManyCallersMayPublishBatchesAtOnce(t *testing.T) {
	b := open(t)
	var callers sync.WaitGroup
	for i := range 120 {
		callers.Go(func() {
			if err := b.Publish(t.Context(), changes(t, b, 3*i+1, 3*i+3)...); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if bodies, _ := load(t, b); len(bodies) != 360 {
		t.Errorf("%d messages", len(bodies))
	}
}

func TestABodyLargerThanAMessageComesBackWhole(t *testing.T) {
	b := open(t)
	body, ctx := noise(3<<20), telemetry.WithTrace(t.Context())
	sent := bus.Compose(ctx, b, wire.MarkSubject, wire.TypeMark, body)
	must(b.Append(ctx, 0, append(changes(t, b, 1, 1), sent)...))(t)
	var got bus.Message
	must(b.Load(ctx, bus.Reader{Stream: bus.Desired, Handle: func(m bus.Message) error { got = m; return nil }}))(t)
	wantBody(t, got, body)
	if got.Type() != wire.TypeMark || !got.Trace().IsValid() || got.Trace().TraceID() != sent.Trace().TraceID() {
		t.Errorf("type %s, trace %s", got.Type(), got.Trace().TraceID())
	}
}

func TestPurgeDropsOnlyEarlierMessagesOfTheSubject(t *testing.T) {
	b := open(t)
	mark := bus.Compose(t.Context(), b, wire.MarkSubject, wire.TypeMark, 0)
	check(t, b.Publish(t.Context(), append([]bus.Message{mark}, changes(t, b, 1, 3)...)...))
	check(t, b.Purge(t.Context(), bus.Desired, wire.AllChanges, 4))
	if bodies, _ := load(t, b); !slices.Equal(bodies, []string{"0", "3"}) {
		t.Errorf("left %v", bodies)
	}
}

func TestAReceiptCoversAllThatWasQueuedBefore(t *testing.T) {
	b := open(t)
	writer := bus.NewWriter(b, slog.New(slog.DiscardHandler), wire.FenceSubject("test"))
	early := writer.Queue(changes(t, b, 1, 1)...)
	ended, end := context.WithCancel(t.Context())
	end()
	if early.Wait(ended) == nil {
		t.Fatal("a receipt was closed before the writer ran")
	}
	background(t, func(ctx context.Context) { _ = writer.Run(ctx) })
	for _, m := range changes(t, b, 2, 200) {
		writer.Queue(m)
	}
	receive(t, writer.Queue())
	bodies, _ := load(t, b)
	wantCount(t, bodies, 200)
}
