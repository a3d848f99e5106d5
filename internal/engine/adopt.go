package engine

import (
	"context"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/connection"
	"github.com/tenderfleet/tender/internal/engine/observe"
	"github.com/tenderfleet/tender/internal/engine/query"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// fetched is an offered plan with all that it names.
type fetched struct {
	offer       *state.Offer
	plan        schedule.Plan
	kubeconfigs connection.Kubeconfigs
	// checks is nil for a cluster that has none.
	checks  *connection.Checks
	queries map[api.Digest]*query.Query
}

// adoptOffer puts the newest plan in force, once all of it is at hand. It reports whether the cluster is deleted.
func (e *Engine) adoptOffer(ctx context.Context) (gone bool, err error) {
	if err := e.cluster.State.Open(); err != nil {
		return false, err
	}
	var next fetched
	err = clock.Retry(ctx, e.log, "fetch a plan's revisions", func() (err error) {
		next, err = e.fetch(ctx, e.offered.Load())
		return err
	})
	if err != nil || next.offer == nil {
		return false, err
	}
	e.endAttemptsIfReplaced(next.plan.Plan)

	c := e.cluster.State.Lock()
	defer e.cluster.State.Unlock()
	e.offered.CompareAndSwap(next.offer, nil)
	last := c.Plan.Plan
	adoption := e.cluster.State.Adopt(next.offer, next.plan)
	if next.plan.Gone {
		e.log.Info("the cluster is forgotten")
		return true, nil
	}
	e.kubeconfigs, e.answerers.Queries = next.kubeconfigs, next.queries
	e.newJobs += adoption.NewJobs
	e.instruments.Adopt(ctx, last, next.plan.Plan)
	e.cluster.Connection.Adopt(c, adoption, e.kubeconfigs, next.checks)
	if adoption.ReconnectManagement {
		e.watchManagement()
	}
	return false, nil
}

// fetch returns nothing for a nil offer.
func (e *Engine) fetch(ctx context.Context, offer *state.Offer) (next fetched, err error) {
	if offer == nil {
		return fetched{}, nil
	}
	plan, err := offer.Plan(func(list api.Digest) (*wire.JobList, error) { return e.shared.jobLists.Get(ctx, list) })
	if err != nil {
		return fetched{}, err
	}
	inForce := e.cluster.State.LockAsleep().Plan
	e.cluster.State.Unlock()
	next.offer = offer
	if next.plan, err = e.shared.resolve(ctx, plan, inForce); err != nil {
		return fetched{}, err
	}
	if next.kubeconfigs.Own, err = e.fetchKubeconfig(ctx, plan.Access.Kubeconfig, e.kubeconfigs.Own); err != nil {
		return fetched{}, err
	}
	if plan.Access.Checks != "" {
		if next.checks, err = e.shared.checks.Get(ctx, plan.Access.Checks); err != nil {
			return fetched{}, err
		}
	}
	if next.queries, err = e.fetchQueries(ctx, plan); err != nil {
		return fetched{}, err
	}
	next.kubeconfigs.Management, err = e.fetchKubeconfig(ctx, plan.Management, e.kubeconfigs.Management)
	return next, err
}

// fetchQueries returns nil for a plan that has none.
func (e *Engine) fetchQueries(ctx context.Context, plan *wire.Plan) (queries map[api.Digest]*query.Query, err error) {
	if len(plan.Queries) == 0 {
		return nil, nil
	}
	queries = make(map[api.Digest]*query.Query, len(plan.Queries))
	for _, digest := range plan.Queries {
		if queries[digest] = e.answerers.Queries[digest]; queries[digest] != nil {
			continue
		}
		if queries[digest], err = e.shared.queries.Get(ctx, digest); err != nil {
			return nil, err
		}
	}
	return queries, nil
}

func (e *Engine) fetchKubeconfig(ctx context.Context, digest api.Digest, atHand []byte) ([]byte, error) {
	switch digest {
	case "":
		return nil, nil
	case wire.Sum(atHand):
		return atHand, nil
	}
	return e.shared.hub.Blob(ctx, digest)
}

// endAttemptsIfReplaced keeps the work on a deleted cluster from writing to the record of its successor.
func (e *Engine) endAttemptsIfReplaced(plan *wire.Plan) {
	var ends []<-chan struct{}
	if c := e.cluster.State.Lock(); c.Replaces(plan) {
		ends = e.cluster.State.Ends(c.CancelAll())
	}
	e.cluster.State.Unlock()
	for _, ended := range ends {
		<-ended
	}
}

func (e *Engine) watchManagement() {
	var monitor *observe.Monitor
	if e.cluster.Connection.HasManagement() {
		monitor = e.shared.managementMonitor(e.kubeconfigs.Management)
	}
	e.cluster.Watches.UseManagement(monitor)
}
