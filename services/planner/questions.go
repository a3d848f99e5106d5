package planner

import (
	"context"
	"errors"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// answerQuestions serves those that only the leader can answer, until ctx ends.
func (t *term) answerQuestions(ctx context.Context) error {
	return errors.Join(
		bus.Serve(ctx, t.bus, contract.AskPreview.Subject(), t.forecast),
		bus.Serve(ctx, t.bus, contract.AskRemovals.Subject(), func(ctx context.Context, query contract.RemovalsQuery) (contract.Removals, error) {
			return between(ctx, t, func() (contract.Removals, error) { return t.fleet.Removals(contract.Approval{Scope: query.Scope}), nil })
		}),
		bus.Serve(ctx, t.bus, wire.TwinsSubject, func(ctx context.Context, query wire.TwinsQuery) ([]wire.Twin, error) {
			return between(ctx, t, func() ([]wire.Twin, error) { return t.fleet.Twins(query.Cluster), nil })
		}),
		bus.Serve(ctx, t.bus, contract.AskHistory.Subject(), func(ctx context.Context, query contract.HistoryQuery) (contract.Versions, error) {
			return between(ctx, t, func() (contract.Versions, error) { return t.books.Versions(query, t.blobsIn(ctx)) })
		}),
	)
}

// between has the term's own goroutine call look, when all that it has decided is stored.
func between[T any](ctx context.Context, t *term, look func() (T, error)) (answer T, err error) {
	done := make(chan struct{})
	select {
	case t.errands <- func() { defer close(done); answer, err = look() }:
		<-done
		return answer, err
	case <-ctx.Done():
		return answer, ctx.Err()
	}
}
