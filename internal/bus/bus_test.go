package bus_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// patience only keeps a broken test from hanging.
const patience = time.Minute

func open(t *testing.T) *bus.Bus {
	t.Helper()
	return must(store.Open(t.Context(), natstest.Connect(t, natstest.Start(t)), "test"))(t)
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

// background runs a function until stop is called or the test ends.
func background(t *testing.T, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		run(ctx)
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	return stop
}

// changes makes the messages first to last, each with its number as its body.
func changes(t *testing.T, b *bus.Bus, first, last int) []bus.Message {
	var messages []bus.Message
	for n := first; n <= last; n++ {
		messages = append(messages, bus.Compose(t.Context(), b, wire.ChangeSubject(api.ChangeNumber(n)), wire.TypeChange, n))
	}
	return messages
}

func load(t *testing.T, b *bus.Bus, subjects ...string) (bodies []string, last uint64) {
	t.Helper()
	last = must(b.Load(t.Context(), bus.Reader{Stream: bus.Desired, Subjects: subjects, Handle: func(m bus.Message) error {
		bodies = append(bodies, string(m.Data))
		return nil
	}}))(t)
	return bodies, last
}

func wantCount(t *testing.T, bodies []string, count int) {
	t.Helper()
	if len(bodies) != count {
		t.Fatalf("%d messages, want %d", len(bodies), count)
	}
	for i, body := range bodies {
		if body != fmt.Sprint(i+1) {
			t.Fatalf("message %d is %s", i+1, body)
		}
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func wantBody(t *testing.T, m bus.Message, want []byte) {
	t.Helper()
	if got := *must(bus.Decode[[]byte](m))(t); !bytes.Equal(got, want) {
		t.Fatalf("the body has %d bytes and differs from the %d that were sent", len(got), len(want))
	}
}
