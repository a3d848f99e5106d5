package store_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

func eventsAfter(t *testing.T, b *bus.Bus, sequence uint64) <-chan store.Delivery {
	deliveries := make(chan store.Delivery)
	background(t, func(ctx context.Context) { _ = store.InboxOf(b).Follow(ctx, sequence, deliveries) })
	return deliveries
}

func event(t *testing.T, b *bus.Bus, body []byte) bus.Message {
	return bus.Compose(t.Context(), b, wire.EventSubject(contract.TypeApply), contract.TypeApply, body)
}

func TestEventsAreFollowedFromWhereTheLastReaderStopped(t *testing.T) {
	b := open(t)
	bodies := [][]byte{noise(5), noise(2 << 20), noise(5)}
	for _, body := range bodies {
		check(t, store.InboxOf(b).Submit(t.Context(), event(t, b, body)))
	}
	first := receive(t, eventsAfter(t, b, 0))
	wantBody(t, first.Message, bodies[0])
	rest := eventsAfter(t, b, first.Sequence)
	for _, body := range bodies[1:] {
		wantBody(t, receive(t, rest).Message, body)
	}
}

func TestAnEventWithALostBodyDoesNotBlockTheRest(t *testing.T) {
	b := open(t)
	lost := event(t, b, nil)
	lost.Data = nil
	lost.Set("dataref", string(wire.Sum([]byte("lost"))))
	check(t, b.Publish(t.Context(), lost))
	check(t, b.Publish(t.Context(), event(t, b, []byte("next"))))
	deliveries := eventsAfter(t, b, 0)
	if _, err := receive(t, deliveries).Event(); !errors.Is(err, bus.ErrNoBlob) {
		t.Errorf("got %v", err)
	}
	wantBody(t, receive(t, deliveries).Message, []byte("next"))
}

func TestATokenCannotPassStoredContentOffAsItsData(t *testing.T) {
	b := open(t)
	check(t, b.PutBlobs(t.Context(), []byte("secret")))
	m := event(t, b, nil)
	m.Subject, m.Data = wire.SentBy("ci", "x"), nil
	m.Set("dataref", string(wire.Sum([]byte("secret"))))
	check(t, b.Publish(t.Context(), m))
	if e, err := receive(t, eventsAfter(t, b, 0)).Event(); err == nil || len(e.Data()) > 0 {
		t.Errorf("got %v, %v", e, err)
	}
}

func TestAForwardedEventKeepsItsSenderAndALargeBody(t *testing.T) {
	b := open(t)
	large := strings.Repeat("x", 2<<20)
	sent := must(cloudevent.Structured([]byte(`{"specversion":"1.0","id":"1","source":"s","type":"from.admin.a b..>","n":1,"data":"` + large + `"}`)))(t)
	for i, sender := range []contract.Sender{"ci", ""} {
		check(t, store.InboxOf(b).Forward(t.Context(), sender, sent))
		delivery := receive(t, eventsAfter(t, b, uint64(i)))
		got := must(delivery.Event())(t)
		if proven, _ := wire.SenderOf(delivery.Subject); proven != sender || string(cloudevent.Text(got)) != large || got.Extensions()["n"] != int32(1) {
			t.Errorf("%d bytes and %v came on %s", len(got.Data()), got.Extensions(), delivery.Subject)
		}
	}
}

func TestFollowingEventsOutlivesARestartOfTheServer(t *testing.T) {
	server := natstest.Start(t)
	conn := natstest.Connect(t, server)
	b := must(store.Open(t.Context(), conn, "test"))(t)
	deliveries := eventsAfter(t, b, 0)
	check(t, b.Publish(t.Context(), event(t, b, []byte("before"))))
	wantBody(t, receive(t, deliveries).Message, []byte("before"))
	before := must(store.InboxOf(b).Backlog(t.Context()))(t)

	server.Close()
	server.Restart(t)
	sender := must(bus.New(natstest.Connect(t, server), "sender"))(t)
	check(t, sender.Publish(t.Context(), event(t, b, []byte("after"))))
	wantBody(t, receive(t, deliveries).Message, []byte("after"))
	if after := must(store.InboxOf(sender).Backlog(t.Context()))(t); !after.Created.Equal(before.Created) || after.Last != 2 {
		t.Errorf("the stream was %v and is %v", before, after)
	}
}
