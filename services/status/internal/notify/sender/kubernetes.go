package sender

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/notify/message"
	"github.com/tenderfleet/tender/services/status/internal/outbound"
)

// Events is a Sender that has the bridge create Kubernetes Events about one object.
type Events struct {
	Bus   *bus.Bus
	About api.Key
}

// Send implements Sender.
func (e Events) Send(ctx context.Context, m message.Message) (string, error) {
	text := fit(m.Text(), wire.LongestEventMessage-len("\n"+m.Link)) + "\n" + m.Link
	if err := e.ask(ctx, wire.KubernetesEvent{ID: m.Notice.ID, About: e.About, Warning: m.Tone == message.Fault, Message: text}); err != nil {
		return "", err
	}
	return "the Event is in the management cluster, in the namespace default", nil
}

// Probe fails as Send would if there is no management cluster, and creates nothing.
func (e Events) Probe(ctx context.Context) error { return e.ask(ctx, wire.KubernetesEvent{}) }

func (e Events) ask(ctx context.Context, event wire.KubernetesEvent) error {
	ctx, cancel := context.WithTimeout(ctx, outbound.RequestTimeout)
	defer cancel()
	_, err := bus.Ask[struct{}](ctx, e.Bus, wire.KubernetesEventSubject, event)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return errors.New("there is no management cluster to create Events in: no bridge is connected to one")
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("no answer from the bridge in time")
	}
	return err
}

// Close implements Sender.
func (Events) Close() {}
