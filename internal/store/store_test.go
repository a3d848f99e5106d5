package store_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/internal/store"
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
