package embedded_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/cmd/tender/internal/embedded/embeddedtest"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/signin"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// testStore is a running server with its streams.
type testStore struct {
	*embedded.Server
	t   *testing.T
	bus *bus.Bus
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want %q", err, part)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func open(t *testing.T, config embedded.Config) testStore {
	t.Helper()
	server, err := embedded.Start(config)
	check(t, err)
	t.Cleanup(server.Close)
	b, err := store.Open(t.Context(), embeddedtest.Connect(t, server), "test")
	check(t, err)
	return testStore{server, t, b}
}

func newHome(t *testing.T) embedded.Config { return embedded.Config{Home: connect.Home(t.TempDir())} }

func (s testStore) submit(ctx context.Context, sender contract.Sender, data string) error {
	return store.InboxOf(s.bus).Submit(ctx, bus.Compose(ctx, s.bus, wire.SentBy(sender, "other.test"), "test", data))
}

// awaitRefusal sends events until one is refused, and returns the reason.
func (s testStore) awaitRefusal(sender contract.Sender) (refusal store.NoRoom) {
	s.t.Helper()
	eventually(s.t, "a refusal", func() bool { return errors.As(s.submit(s.t.Context(), sender, "x"), &refusal) })
	return refusal
}

func (s testStore) last(stream bus.Stream) uint64 {
	s.t.Helper()
	last, err := s.bus.LastSequence(s.t.Context(), stream)
	check(s.t, err)
	return last
}

func TestEventsAreRefusedWhileOnlyTheReserveIsLeft(t *testing.T) {
	t.Parallel()
	var free atomic.Uint64
	config := newHome(t).WithFreeSpace(free.Load)
	free.Store(limits.DiskToStart - 1)
	_, err := embedded.Start(config)
	wantError(t, err, "is full: it has 31 MiB free")

	free.Store(limits.DiskToStart)
	s := open(t, config)
	for _, data := range []string{"small", strings.Repeat("large", 1<<20)} {
		wantError(t, s.submit(t.Context(), "", data), "is full: it has 32 MiB free")
	}
	events, blobs := s.last(bus.Events), s.last(bus.Blobs)
	if events+blobs != 0 {
		t.Errorf("%d events and %d pieces of their bodies are stored", events, blobs)
	}
	check(t, s.bus.PutBlobs(t.Context(), []byte("the reserve is for the work that was accepted")))

	free.Store(limits.DiskReserve)
	eventually(t, "an event to be taken", func() bool { return s.submit(t.Context(), "", "x") == nil })
	free.Store(limits.DiskReserve - 1)
	wantError(t, s.awaitRefusal("ci"), "it has 255 MiB free")
}

func TestOnlyAnAdminsUrgentEventsGetTheReserve(t *testing.T) {
	t.Parallel()
	var free atomic.Uint64
	free.Store(limits.DiskToStart)
	s := open(t, newHome(t).WithFreeSpace(free.Load))
	tokens := wire.Tokens{Items: map[contract.Sender]api.TokenSpec{"ops": {Role: api.RoleAdmin}, "ci": {Role: api.RolePublisher}}}
	corp := api.IdentityProviderSpec{Rules: []api.SignInRule{{Name: "ops", Role: api.RoleAdmin}, {Name: "staff", Role: api.RoleViewer}}}
	tokens.Providers = map[string]api.IdentityProviderSpec{"corp": corp}
	signIn := func(rule api.SignInRule) string {
		return string(wire.Canonical(api.SignIn{Provider: "corp", Rule: rule.Name, Basis: signin.Basis(&corp, rule)}))
	}
	check(t, s.bus.Publish(t.Context(), bus.Compose(t.Context(), s.bus, wire.TokensSubject, wire.TypeTokens, tokens)))
	send := func(sender contract.Sender, kind contract.Type, data string) error {
		// The subject says "pause" whatever the type, since a sender chooses it.
		return store.InboxOf(s.bus).Submit(t.Context(), bus.Compose(t.Context(), s.bus, wire.SentBy(sender, "fleet.pause"), kind, json.RawMessage(data)))
	}
	const token, secret = `{"apiVersion":"tender.dev/v1","kind":"Token","metadata":{"name":"a"}}`, `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a"}}`
	var stored uint64
	for _, c := range []struct {
		sender contract.Sender
		kind   contract.Type
		data   string
		passes bool
	}{
		{"", contract.TypePause, "{}", true},
		{"ops", contract.TypeResume, "{}", true},
		{"ops", contract.TypeDelete, token, true},
		{"", wire.TypeSignIn, signIn(corp.Rules[0]), true},
		{"", wire.TypeSignOut, "{}", true},
		{"", wire.TypeSignIn, signIn(corp.Rules[1]), false},
		{"ci", wire.TypeSignOut, "{}", false},
		{"ci", contract.TypePause, "{}", false},
		{"ci", contract.TypeDelete, token, false},
		{"revoked", contract.TypePause, "{}", false},
		{"", contract.TypeApply, token, false},
		{"", contract.TypeDelete, `{"apiVersion":"v1","kind":"List","items":[` + token + "," + secret + "]}", false},
		{"", contract.TypePause, `{"reason":"` + strings.Repeat("x", limits.UrgentEventBytes) + `"}`, false},
	} {
		err := send(c.sender, c.kind, c.data)
		if !c.passes {
			wantError(t, err, "is full", "can still pause")
			continue
		}
		check(t, err)
		stored++
		m, err := s.bus.Last(t.Context(), bus.Events, wire.SentBy(c.sender, "fleet.pause"))
		if err != nil || m.Sequence != stored {
			t.Errorf("the %s of %q is not stored as its own: %v", c.kind, c.sender, err)
		}
	}
	free.Store(0)
	eventually(t, "a refusal when nothing is left", func() bool { return errors.As(send("", contract.TypePause, "{}"), new(store.NoRoom)) })
}

func TestOneTokenCannotFillTheQueue(t *testing.T) {
	t.Parallel()
	s := open(t, newHome(t).WithQueueLimit(5))
	wantError(t, s.awaitRefusal("flood"), "the token flood has 5 or more events")
	check(t, s.submit(t.Context(), "other", "x"))
	check(t, s.submit(t.Context(), "", "x"))
	check(t, s.bus.Purge(t.Context(), bus.Events, "", s.last(bus.Events)+1))
	eventually(t, "an event to be taken", func() bool { return s.submit(t.Context(), "flood", "x") == nil })
}

// The limit on a file's size makes a real write fail half done, with no privilege. It holds for the whole process, so
// this test is not parallel.
func TestAFailedWriteLosesNothingThatWasAcknowledged(t *testing.T) {
	config := newHome(t)
	s := open(t, config)
	var unlimited syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	lift := func() { check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &unlimited)) }
	defer lift()
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: unlimited.Max}))

	data := func(i int) string { return fmt.Sprint(i, strings.Repeat("x", 400<<10)) }
	check(t, s.submit(t.Context(), "", data(0)))
	check(t, s.submit(t.Context(), "", data(1)))
	// NATS never answers this one.
	sending, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	unanswered := make(chan error)
	go func() { unanswered <- s.submit(sending, "", data(2)) }()
	eventually(t, "the server to notice", func() bool {
		answer, err := s.bus.Conn().Request(wire.RoomSubject, nil, time.Minute)
		return err == nil && strings.Contains(string(answer.Data), "error")
	})
	giveUp()
	if <-unanswered == nil {
		t.Fatal("an event that is not on disk was acknowledged")
	}
	wantError(t, s.awaitRefusal(""), "has failed a write (file too large)")

	lift()
	select {
	case <-s.NeedsRestart():
	case <-time.After(time.Minute):
		t.Fatal("the server asks for no restart")
	}
	s.Close()
	s = open(t, config)
	check(t, s.submit(t.Context(), "", data(2)))
	s.Close()

	s, read := open(t, config), 0
	_, err := s.bus.Load(t.Context(), bus.Reader{Stream: bus.Events, Handle: func(m bus.Message) error {
		read++
		if string(m.Data) != `"`+data(read-1)+`"` {
			t.Errorf("event %d is %.10s", read, m.Data)
		}
		return nil
	}})
	check(t, err)
	if read != 3 {
		t.Errorf("%d events are stored, want 3", read)
	}
}
