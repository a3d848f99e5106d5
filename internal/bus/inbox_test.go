package bus_test

import (
	"context"
	"errors"
	"testing"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/embedded"
	"github.com/tenderfleet/tender/internal/embedded/embeddedtest"
	"github.com/tenderfleet/tender/internal/wire"
)

func take(t *testing.T, b *bus.Bus, name string) (<-chan bus.Delivery, <-chan error) {
	deliveries, ended := make(chan bus.Delivery), make(chan error, 1)
	background(t, func(ctx context.Context) { ended <- b.TakeEvents(ctx, name, deliveries) })
	return deliveries, ended
}

func event(t *testing.T, b *bus.Bus, body []byte) bus.Message {
	return bus.Compose(t.Context(), b, wire.EventSubject(wire.TypeApply), wire.TypeApply, body)
}

func TestAnEventThatIsNotDoneGoesToTheNextTaker(t *testing.T) {
	b := open(t)
	bodies := [][]byte{noise(5), noise(2 << 20), noise(5)}
	for _, body := range bodies {
		check(t, b.Publish(t.Context(), event(t, b, body)))
	}
	first, ended := take(t, b, "first")
	done := receive(t, first)
	wantBody(t, done.Message, bodies[0])
	check(t, done.Done(t.Context()))
	wantBody(t, receive(t, first).Message, bodies[1])

	second, _ := take(t, b, "second")
	for _, body := range bodies[1:] {
		delivery := receive(t, second)
		wantBody(t, delivery.Message, body)
		check(t, delivery.Done(t.Context()))
	}
	if err := receive(t, ended); err == nil || errors.Is(err, context.Canceled) {
		t.Errorf("the first taker ended with %v", err)
	}
}

func TestAnEventWithALostBodyDoesNotBlockTheRest(t *testing.T) {
	b := open(t)
	lost := event(t, b, nil)
	lost.Set("dataref", string(wire.Sum([]byte("lost"))))
	check(t, b.Publish(t.Context(), lost))
	deliveries, _ := take(t, b, "taker")
	if err := receive(t, deliveries).Err; !errors.Is(err, bus.ErrNoBlob) {
		t.Errorf("got %v", err)
	}
}

func TestAnEventWithoutHeadersIsDelivered(t *testing.T) {
	b := open(t)
	check(t, b.Conn().Publish(wire.EventSubject(wire.TypeApply), []byte("bare")))
	deliveries, _ := take(t, b, "taker")
	if got := receive(t, deliveries); string(got.Data) != "bare" || got.Type() != "" {
		t.Errorf("got %q of type %q", got.Data, got.Type())
	}
}

func TestTakingEventsOutlivesARestartOfTheServer(t *testing.T) {
	server := embeddedtest.Start(t)
	conn := must(connect.Dial(connect.Options{Home: string(server.Home())}))(t)
	t.Cleanup(conn.Close)
	b := must(bus.Open(t.Context(), conn, "test"))(t)
	deliveries, _ := take(t, b, "taker")
	check(t, b.Publish(t.Context(), event(t, b, []byte("before"))))
	check(t, receive(t, deliveries).Done(t.Context()))

	server.Close()
	server = must(embedded.Start(embedded.Config{Home: server.Home()}))(t)
	t.Cleanup(server.Close)
	sender := must(bus.New(embeddedtest.Connect(t, server), "sender"))(t)
	check(t, sender.Publish(t.Context(), event(t, b, []byte("after"))))
	wantBody(t, receive(t, deliveries).Message, []byte("after"))
}
