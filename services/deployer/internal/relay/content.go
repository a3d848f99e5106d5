package relay

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// content knows which blobs the agent of one session may ask for.
type content struct {
	mu sync.Mutex
	// grants has one for each offer or dry run whose Want has yet to come.
	grants map[agentlink.ID]grant

	// Only the goroutine of Run uses the rest. offer is the one whose Want has yet to come, if any, and offered its plan.
	offer   agentlink.ID
	offered *wire.Plan
	// withdraw stops the sending of the last offer's blobs.
	withdraw context.CancelFunc
}

// grant lets the agent have some blobs once, until ctx ends. They are in order.
type grant struct {
	ctx   context.Context
	blobs []api.Digest
}

func (c *content) grant(id agentlink.ID, g grant) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.grants == nil {
		c.grants = map[agentlink.ID]grant{}
	}
	c.grants[id] = g
}

func (c *content) takeGrant(id agentlink.ID) (g grant, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g, found = c.grants[id]
	delete(c.grants, id)
	return g, found
}

// offerPlan sends the plan in force, once the agent has replied to the offer before. So a slow agent gets only the latest.
func (r *Relay) offerPlan(ctx context.Context) {
	s := r.session.Load()
	if s == nil || r.handover != nil || s.content.offer != 0 || s.content.offered == r.plan {
		return
	}
	plan := forAgent(*r.plan)
	blobs, err := r.shared.named(ctx, plan, nil)
	if err != nil {
		r.log.Warn("the store failed; the agent will ask again", "error", err)
		r.endSession()
		return
	}
	c := &s.content
	if c.withdraw != nil {
		c.withdraw()
	}
	granted := grant{blobs: blobs}
	granted.ctx, c.withdraw = context.WithCancel(s.ctx)
	c.offer, c.offered, r.sent = s.questions.NextID(), r.plan, plan.Version
	c.grant(c.offer, granted)
	traceparent := telemetry.Traceparent(telemetry.Continue(ctx, r.planTrace))
	s.link.Send(agentlink.Message{Offer: &agentlink.Offer{ID: c.offer, Plan: wire.Canonical(plan), Blobs: blobs, Trace: traceparent}})
}

func (r *Relay) takeWant(ctx context.Context, s *session, want *agentlink.Want) error {
	granted, found := s.content.takeGrant(want.For)
	if !found {
		return nil // A dry run may have ended meanwhile.
	}
	blobs := distinct(want.Blobs)
	for _, digest := range blobs {
		if _, named := slices.BinarySearch(granted.blobs, digest); !named {
			return errors.New("it asks for content that its plan does not name")
		}
	}
	if len(blobs) > 0 {
		r.background.Go(func() { _ = r.sendBlobs(granted.ctx, s.link, want.For, blobs) }) // It fails only once they are not needed.
	}
	if want.For == s.content.offer {
		s.content.offer = 0
		r.offerPlan(ctx)
	}
	return nil
}

func (r *Relay) sendBlobs(ctx context.Context, link *agentlink.Link, id agentlink.ID, blobs []api.Digest) error {
	for _, digest := range blobs {
		if err := link.Wait(ctx, wire.AgentFrameSize); err != nil {
			return err
		}
		var body []byte
		err := clock.Retry(ctx, r.log, "fetch content for an agent", func() (err error) {
			body, err = r.shared.bodies.Get(ctx, digest)
			return err
		})
		if err == nil {
			err = r.down.WaitN(ctx, min(len(body), r.down.Burst()))
		}
		if err != nil {
			return err
		}
		link.Send(agentlink.Message{Blob: &agentlink.Blob{For: id}, Body: body})
	}
	return nil
}
