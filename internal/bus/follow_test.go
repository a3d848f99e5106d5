package bus_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
)

// follow sends each body, and "loaded" in its place among them.
func follow(t *testing.T, b *bus.Bus) <-chan string {
	seen := make(chan string, 100)
	background(t, func(ctx context.Context) {
		err := b.Follow(ctx, bus.Reader{
			Stream: bus.Desired,
			Handle: func(m bus.Message) error { seen <- string(m.Data); return nil },
			Loaded: func(uint64) { seen <- "loaded" },
		})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("Follow ended with %v", err)
		}
	})
	return seen
}

func expect(t *testing.T, seen <-chan string, bodies ...string) {
	t.Helper()
	for _, want := range bodies {
		if got := receive(t, seen); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestLoadEndsWhenThereIsNothingToRead(t *testing.T) {
	b := open(t)
	if bodies, last := load(t, b); bodies != nil || last != 0 {
		t.Errorf("an empty stream gave %v, %d", bodies, last)
	}
	check(t, b.Publish(t.Context(), changes(t, b, 1, 2)...))
	if bodies, last := load(t, b, wire.AllPlans, wire.MarkSubject); bodies != nil || last != 2 {
		t.Errorf("a filter that matches nothing gave %v, %d", bodies, last)
	}
}

func TestAHandlersErrorEndsTheReading(t *testing.T) {
	b := open(t)
	check(t, b.Publish(t.Context(), changes(t, b, 1, 1)...))
	fault := errors.New("fault")
	if _, err := b.Load(t.Context(), bus.Reader{Stream: bus.Desired, Handle: func(bus.Message) error { return fault }}); !errors.Is(err, fault) {
		t.Errorf("got %v", err)
	}
}

func TestFollowReadsOnFromAnEmptyStream(t *testing.T) {
	b := open(t)
	seen := follow(t, b)
	expect(t, seen, "loaded")
	check(t, b.Publish(t.Context(), changes(t, b, 1, 2)...))
	expect(t, seen, "1", "2")
}

func TestFollowingAndWritingOutliveARestartOfTheServer(t *testing.T) {
	server := natstest.Start(t)
	conn := natstest.Connect(t, server)
	b := must(store.Open(t.Context(), conn, "test"))(t)
	check(t, b.Publish(t.Context(), changes(t, b, 1, 2)...))
	seen := follow(t, b)
	expect(t, seen, "1", "2", "loaded")

	server.Close()
	writer := bus.NewWriter(b, slog.New(slog.DiscardHandler), wire.FenceSubject("test"))
	background(t, func(ctx context.Context) { _ = writer.Run(ctx) })
	receipt := writer.Queue(changes(t, b, 3, 3)...)
	server.Restart(t)
	receive(t, receipt)
	expect(t, seen, "3")
	bodies, _ := load(t, b)
	wantCount(t, bodies, 3)
}
