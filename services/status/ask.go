package status

import (
	"context"
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

// retryPause lets the news of a lost replica, or of a new division, arrive.
const retryPause = 20 * time.Millisecond

// ask answers a question for the whole fleet, as the asker sees it, once every share is as fresh as the query asks.
func ask[Query contract.Query, Part, Answer any](ctx context.Context, r *replica, who asker, q queries.Question[Query, Part, Answer], query Query) (Answer, error) {
	answer, _, err := askTimed(ctx, r, who, q, query)
	return answer, err
}

// askTimed also says for how long the slowest part held its lock.
func askTimed[Query contract.Query, Part, Answer any](ctx context.Context, r *replica, who asker, q queries.Question[Query, Part, Answer], query Query) (answer Answer, cost time.Duration, err error) {
	asked, freshness := time.Now(), query.Fresh()
	ctx, cancel := context.WithDeadline(ctx, asked.Add(queryLimit))
	defer cancel()
	r.pace.delayPoll(who.tenant, freshness)
	err = withTeam(ctx, r, func(t *team) error {
		awaitMove(ctx, r, t, freshness.After, asked.Add(longPoll))
		commons, err := refresh.onAll(ctx, r, t, refreshRequest{who.tenant, freshness.Change, time.Until(asked.Add(plannerLimit))})
		if err != nil {
			return err
		}
		return r.pace.inTurn(ctx, who.tenant, func() (time.Duration, error) {
			answer, cost, err = gather(ctx, r, t, q, partRequest[Query]{Tenant: who.tenant, Query: query, Common: fold.MergeCommon(commons)})
			return cost, err
		})
	})
	return answer, cost, err
}

// withTeam tries again, with the team of the moment, for as long as the parts cannot be had or do not fit together.
func withTeam(ctx context.Context, r *replica, try func(*team) error) error {
	for {
		t := r.awaitTeam(ctx)
		if t == nil {
			return bus.ErrBehind
		}
		if err := try(t); !errors.Is(err, bus.ErrBehind) && !errors.Is(err, queries.ErrMixed) {
			return err
		}
		if clock.Sleep(ctx, retryPause) != nil {
			return bus.ErrBehind
		}
	}
}

type partRequest[Query any] struct {
	Tenant api.Tenant
	Query  Query
	Common fold.Common
	// Unassessed takes the totals as they are. They lag by one assessment at most.
	Unassessed bool
}

type timedReply[Part any] struct {
	Reply queries.Reply[Part]
	Cost  time.Duration
}

func partOf[Query, Part, Answer any](q queries.Question[Query, Part, Answer]) call[partRequest[Query], timedReply[Part]] {
	return call[partRequest[Query], timedReply[Part]]{q.Name, func(ctx context.Context, h *holding, asked partRequest[Query]) (timed timedReply[Part], err error) {
		look := func() {
			began := time.Now()
			timed.Reply, err = q.Part(fold.View{Fleet: h.seenBy(asked.Tenant), Common: asked.Common, Now: began}, asked.Query)
			timed.Cost = time.Since(began)
		}
		if asked.Unassessed {
			h.locked(look)
		} else {
			h.assessed(ctx, look)
		}
		return timed, err
	}}
}

func gather[Query, Part, Answer any](ctx context.Context, r *replica, t *team, q queries.Question[Query, Part, Answer], request partRequest[Query]) (answer Answer, cost time.Duration, err error) {
	began := time.Now()
	parts, err := partOf(q).onAll(ctx, r, t, request)
	if err != nil {
		// A question that is refused may have made a view all the same, and its cost does not come back.
		return answer, time.Since(began), err
	}
	replies := make([]queries.Reply[Part], len(parts))
	for i, part := range parts {
		replies[i], cost = part.Reply, max(cost, part.Cost)
	}
	answer, err = q.Merge(request.Query, replies)
	return answer, cost, err
}
