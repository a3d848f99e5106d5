package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// failoverTimeout is how long a question is asked again on a NATS cluster.
const failoverTimeout = 30 * time.Second

// askAgainAfter is longer than a long poll, and shorter than a lease.
const askAgainAfter = 3500 * time.Millisecond

// Ask sends a question and waits for the answer. On a NATS cluster it asks again for a while, since a NATS node or a status
// replica that dies takes its open questions with it.
func Ask[Query, Answer any](ctx context.Context, c *Client, question contract.Question[Query, Answer], query Query) (none Answer, err error) {
	role := c.login.confined
	described := question.Describe()
	switch {
	case c.remote != nil:
		return askRemote[Answer](ctx, c.remote, described, query)
	case role != "" && !described.Allows(role):
		// NATS would refuse it too, but not in an answer.
		return none, deniedError(described.Forbids(role))
	case role != "" && len(wire.Canonical(query)) > limits.ConfinedChangeBytes:
		return none, fmt.Errorf("a %s may send %d bytes over NATS, and this is more; send it to the gateway, with --server", role, limits.ConfinedChangeBytes)
	}
	return ask[Answer](ctx, c, question.Subject(), query)
}

// Relay asks over NATS on behalf of a sender, and leaves the answer as it came.
func Relay(ctx context.Context, c *Client, question contract.Description, role api.Role, sender contract.Sender, query any) (json.RawMessage, error) {
	return ask[json.RawMessage](ctx, c, question.SubjectAs(role, sender), query)
}

func ask[Answer, Query any](ctx context.Context, c *Client, subject string, query Query) (Answer, error) {
	limit := time.Now().Add(failoverTimeout)
	for {
		answer, err := askOnce[Answer](ctx, c, subject, query)
		unanswered := errors.Is(err, ErrUnavailable) && !errors.Is(err, errNoStatus)
		mayPass := unanswered || errors.Is(err, bus.ErrBehind)
		if !mayPass || !c.bus.Clustered() || contract.HasEffect(subject) || time.Now().After(limit) {
			return answer, err
		}
		if err := clock.Sleep(ctx, 250*time.Millisecond); err != nil {
			return answer, err
		}
	}
}

func askOnce[Answer, Query any](ctx context.Context, c *Client, subject string, query Query) (none Answer, err error) {
	asking, cancel := context.WithTimeout(ctx, contract.TimeoutOf(query))
	defer cancel()
	asking, stop := c.bus.WhileConnected(asking)
	defer stop()
	conn := c.bus.Conn()
	var again <-chan time.Time
	if c.bus.Clustered() && !contract.IsPlanners(subject) && !contract.HasEffect(subject) {
		again = time.After(askAgainAfter)
	}
	answer, err := firstAnswer(again, func() (*Answer, error) { return bus.Ask[Answer](asking, c.bus, subject, query) })
	var refusal bus.Refusal
	switch {
	case err == nil:
		return *answer, nil
	case errors.As(err, &refusal):
		return none, err
	case ctx.Err() != nil:
		return none, ctx.Err()
	case conn.IsClosed() && errors.Is(conn.LastError(), nats.ErrAuthorization):
		return none, deniedError("NATS takes the token no more: it has expired, or was revoked")
	case !conn.IsConnected():
		return none, fmt.Errorf("%w: the connection to NATS is lost", ErrUnavailable)
	case contract.IsPlanners(subject):
		return none, fmt.Errorf("%w from the planner: if none runs, start one with `tender up` or `tender run planner`", ErrUnavailable)
	case errors.Is(err, nats.ErrNoResponders):
		return none, errNoStatus
	}
	return none, fmt.Errorf("%w from the status service in time", ErrUnavailable)
}

// firstAnswer asks a second time, beside the first, if again comes before the answer. So a question that a status replica
// has taken with it does not wait for its whole timeout.
func firstAnswer[Answer any](again <-chan time.Time, ask func() (*Answer, error)) (*Answer, error) {
	type result struct {
		answer *Answer
		err    error
	}
	results := make(chan result, 2)
	for {
		go func() {
			answer, err := ask()
			results <- result{answer, err}
		}()
		select {
		case first := <-results:
			return first.answer, first.err
		case <-again:
			again = nil
		}
	}
}
