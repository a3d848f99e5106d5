package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"go.opentelemetry.io/otel/propagation"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

const verdictTimeout = 30 * time.Second

// Send sends an event of any of Tender's types, with extension attributes, and waits for its verdict.
func Send[Body any](ctx context.Context, c *Client, t contract.Type, body Body, extensions map[string]string) (contract.Verdict, error) {
	data := wire.Canonical(body)
	if len(data) > t.Largest() {
		return contract.Verdict{}, fmt.Errorf("the change has %d bytes as JSON, and the limit is %d MiB; split it into several", len(data), t.Largest()>>20)
	}
	ctx = telemetry.WithTrace(ctx)
	attributes := propagation.MapCarrier{}
	maps.Copy(attributes, extensions)
	if c.Force {
		attributes[contract.ExtensionForce] = "true"
	}
	if c.remote != nil {
		return c.remote.submit(ctx, structured(ctx, t, data, attributes))
	}
	ctx, cancel := context.WithTimeout(ctx, verdictTimeout)
	defer cancel()
	if c.login.name == "" {
		m := bus.Compose(ctx, c.bus, wire.EventSubject(t), t, struct{}{})
		m.Data = data
		for name, value := range attributes {
			m.Set(name, value)
		}
		return c.awaitVerdict(ctx, m.VerdictSubject(), func() error { return store.InboxOf(c.bus).Submit(ctx, m) })
	}
	e := structured(ctx, t, data, attributes)
	if c.login.confined != "" {
		return c.submitConfined(ctx, e)
	}
	return c.awaitVerdict(ctx, wire.VerdictSubject(e.Source(), e.ID()), func() error { return store.InboxOf(c.bus).Forward(ctx, c.login.name, e) })
}

// structured makes an event in structured mode. From a stored token, the planner takes large data in no other mode.
func structured(ctx context.Context, t contract.Type, data []byte, attributes propagation.MapCarrier) *event.Event {
	e := event.New()
	e.SetSource("/tender/client")
	e.SetID(rand.Text())
	e.SetType(string(t))
	e.SetDataContentType(event.ApplicationJSON)
	e.DataEncoded = data
	propagation.TraceContext{}.Inject(ctx, attributes)
	for name, value := range attributes {
		e.SetExtension(name, value)
	}
	return &e
}

func (c *Client) awaitVerdict(ctx context.Context, subject string, submit func() error) (contract.Verdict, error) {
	stored := false
	verdict, err := bus.Await[contract.Verdict](ctx, c.bus, subject, func() error {
		err := submit()
		stored = err == nil
		return err
	})
	switch {
	case err == nil:
		return *verdict, nil
	case stored:
		return contract.Verdict{}, errQueued
	}
	return contract.Verdict{}, notStored(err)
}
