// Package client asks Tender for changes and for status, over NATS.
package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// ErrUnavailable says that a service did not answer. Asking again later may work.
var ErrUnavailable = errors.New("no answer")

var errNoStatus = fmt.Errorf("%w from the status service: start it with `tender up` or `tender run status`", ErrUnavailable)

const (
	verdictTimeout = 30 * time.Second
	// failoverTimeout is how long a question is asked again on a NATS cluster.
	failoverTimeout = 30 * time.Second
)

// Client is safe for concurrent use.
type Client struct {
	bus *bus.Bus
	// Force lets Apply and Delete take objects from the bridge.
	Force bool
}

// New returns a client on a connection that the caller closes.
func New(conn *nats.Conn) (*Client, error) {
	b, err := bus.New(conn, "client")
	return &Client{bus: b}, err
}

type list[T any] struct {
	metav1.TypeMeta
	Items []T `json:"items"`
}

func listOf[T any](items []T) list[T] {
	return list[T]{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: items}
}

// Apply stores objects as one change. With a selector in prune, it also deletes the other objects that match it.
func (c *Client) Apply(ctx context.Context, objects []api.Object, prune string) (wire.Verdict, error) {
	event := compose(ctx, c, wire.TypeApply, listOf(objects))
	if prune != "" {
		event.Set(wire.ExtensionPrune, prune)
	}
	return c.submit(ctx, event)
}

// Delete deletes objects as one change.
func (c *Client) Delete(ctx context.Context, keys []api.Key) (wire.Verdict, error) {
	heads := make([]metav1.PartialObjectMetadata, len(keys))
	for i, key := range keys {
		heads[i].TypeMeta, heads[i].Namespace, heads[i].Name = key.Kind.TypeMeta(), key.Namespace, key.Name
	}
	return c.submit(ctx, compose(ctx, c, wire.TypeDelete, listOf(heads)))
}

// Sync passes on a bridge's news.
func (c *Client) Sync(ctx context.Context, news wire.Sync) (wire.Verdict, error) {
	return c.submit(ctx, compose(ctx, c, wire.TypeSync, news))
}

// Label edits the labels of one object.
func (c *Client) Label(ctx context.Context, edit wire.MetadataEdit) (wire.Verdict, error) {
	return c.submit(ctx, compose(ctx, c, wire.TypeLabel, edit))
}

// Annotate edits the annotations of one object.
func (c *Client) Annotate(ctx context.Context, edit wire.MetadataEdit) (wire.Verdict, error) {
	return c.submit(ctx, compose(ctx, c, wire.TypeAnnotate, edit))
}

// Send sends an event of any of Tender's types, with extension attributes, and waits for its verdict.
func Send[Body any](ctx context.Context, c *Client, t wire.Type, body Body, extensions map[string]string) (wire.Verdict, error) {
	event := compose(ctx, c, t, body)
	for name, value := range extensions {
		event.Set(name, value)
	}
	return c.submit(ctx, event)
}

// List returns objects, with their status.
func (c *Client) List(ctx context.Context, query wire.ListQuery) (wire.Listing, error) {
	if query.Kind.Confidential() {
		return Ask(ctx, c, wire.AskSecrets, query)
	}
	return Ask(ctx, c, wire.AskList, query)
}

// Progress says what is not done yet.
func (c *Client) Progress(ctx context.Context, query wire.ProgressQuery) (wire.Progress, error) {
	return Ask(ctx, c, wire.AskProgress, query)
}

// Workers says who serves the fleet.
func (c *Client) Workers(ctx context.Context) (wire.Workers, error) {
	return Ask(ctx, c, wire.AskWorkers, wire.WorkersQuery{})
}

func compose[T any](ctx context.Context, c *Client, t wire.Type, body T) bus.Message {
	return bus.Compose(bus.WithTrace(ctx), c.bus, wire.EventSubject(t), t, body)
}

func (c *Client) submit(ctx context.Context, event bus.Message) (wire.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, verdictTimeout)
	defer cancel()
	if c.Force {
		event.Set(wire.ExtensionForce, "true")
	}
	stored := false
	verdict, err := bus.Await[wire.Verdict](ctx, c.bus, event.VerdictSubject(), func() error {
		err := c.bus.Submit(ctx, event)
		stored = err == nil
		return err
	})
	switch {
	case err == nil:
		return *verdict, nil
	case stored:
		return wire.Verdict{}, fmt.Errorf("%w from the planner: the change is queued, and is checked and carried out when a planner runs", ErrUnavailable)
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return wire.Verdict{}, fmt.Errorf("%w: this NATS server holds no Tender; start one with `tender up` or `tender run planner`", ErrUnavailable)
	}
	return wire.Verdict{}, fmt.Errorf("%w from the store, so the change may or may not be queued: %w", ErrUnavailable, err)
}

// Ask rides out the loss of a NATS node or of a status replica, which takes the questions that it has along.
func Ask[Query, Answer any](ctx context.Context, c *Client, question wire.Question[Query, Answer], query Query) (Answer, error) {
	return ask[Answer](ctx, c, question.Subject(), question.Describe().Timeout(), query)
}

// Relay asks on behalf of a sender, and leaves the answer as it came.
func Relay(ctx context.Context, c *Client, question wire.Description, sender wire.Sender, query any) (json.RawMessage, error) {
	return ask[json.RawMessage](ctx, c, question.SubjectFor(sender), question.Timeout(), query)
}

func ask[Answer, Query any](ctx context.Context, c *Client, subject string, timeout time.Duration, query Query) (Answer, error) {
	for limit := time.Now().Add(failoverTimeout); ; {
		answer, err := askOnce[Answer](ctx, c, subject, timeout, query)
		passing := errors.Is(err, ErrUnavailable) || errors.Is(err, bus.ErrBehind)
		if !passing || errors.Is(err, errNoStatus) || !c.bus.Clustered() || time.Now().After(limit) {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return answer, ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func askOnce[Answer, Query any](ctx context.Context, c *Client, subject string, timeout time.Duration, query Query) (none Answer, err error) {
	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The answer to a question that was open when the connection broke never comes.
	broken := c.bus.Conn().StatusChanged(nats.RECONNECTING)
	defer c.bus.Conn().RemoveStatusListener(broken)
	go func() {
		select {
		case <-broken:
			cancel()
		case <-asking.Done():
		}
	}()
	answer, err := bus.Ask[Answer](asking, c.bus, subject, query)
	var refusal bus.Refusal
	switch {
	case err == nil:
		return *answer, nil
	case errors.As(err, &refusal):
		return none, err
	case ctx.Err() != nil:
		return none, ctx.Err()
	case !c.bus.Conn().IsConnected():
		return none, fmt.Errorf("%w: the connection to NATS is lost", ErrUnavailable)
	case errors.Is(err, nats.ErrNoResponders):
		return none, errNoStatus
	}
	return none, fmt.Errorf("%w from the status service in time", ErrUnavailable)
}
