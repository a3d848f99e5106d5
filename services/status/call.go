package status

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/status/internal/division"
)

// callLimit ends a call whose request or reply was lost between two NATS nodes.
const callLimit = time.Minute

// call is something that every replica of a team does with its share. A replica's call of itself is a plain one, with no message.
type call[Request, Part any] struct {
	name string
	run  func(context.Context, *holding, Request) (Part, error)
}

type callRequest[Request any] struct {
	Division division.Division
	Timeout  time.Duration
	Request  Request
}

type callReply[Part any] struct {
	Partitions wire.PartitionSet
	Part       Part
}

// serve answers the other replicas until ctx ends.
func (c call[Request, Part]) serve(ctx context.Context, r *replica) error {
	return bus.Serve(ctx, r.bus, wire.PartSubject(string(r.id), c.name), func(ctx context.Context, asked callRequest[Request]) (callReply[Part], error) {
		h := r.shareOf(asked.Division)
		if h == nil {
			return callReply[Part]{}, bus.ErrBehind
		}
		ctx, cancel := context.WithTimeout(ctx, asked.Timeout)
		defer cancel()
		return c.onShare(ctx, h, asked.Request)
	})
}

func (c call[Request, Part]) onShare(ctx context.Context, h *holding, request Request) (callReply[Part], error) {
	ctx, cancel := within(ctx, h.held)
	defer cancel()
	part, err := c.run(ctx, h, request)
	return callReply[Part]{h.fleet.Partitions, part}, err
}

// on calls one replica. Any failure but the call's own is bus.ErrBehind.
func (c call[Request, Part]) on(ctx context.Context, r *replica, t *team, id division.Replica, request Request) (callReply[Part], error) {
	ctx, cancel := within(ctx, t.ctx)
	defer cancel()
	if id == r.id {
		return c.onShare(ctx, t.own, request)
	}
	ctx, cancel = context.WithTimeout(ctx, callLimit)
	defer cancel()
	deadline, _ := ctx.Deadline()
	reply, err := bus.Ask[callReply[Part]](ctx, r.bus, wire.PartSubject(string(id), c.name), callRequest[Request]{t.own.division, time.Until(deadline), request})
	if err == nil {
		return *reply, nil
	}
	if errors.Is(err, nats.ErrNoResponders) {
		r.forget(id)
	}
	if _, refused := errors.AsType[bus.Refusal](err); !refused {
		r.log.Debug("another status replica does not answer", "replica", id, "error", err)
		err = bus.ErrBehind
	}
	return callReply[Part]{}, err
}

// onAll returns parts that have each partition exactly once, or an error.
func (c call[Request, Part]) onAll(ctx context.Context, r *replica, t *team, request Request) ([]Part, error) {
	ids := t.own.division.Replicas()
	parts, shares := make([]Part, len(ids)), make([]wire.PartitionSet, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	for i, id := range ids {
		group.Go(func() error {
			reply, err := c.on(ctx, r, t, id, request)
			parts[i], shares[i] = reply.Part, reply.Partitions
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if !division.Covers(shares) {
		return nil, bus.ErrBehind
	}
	return parts, nil
}
