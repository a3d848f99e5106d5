package planner

import (
	"context"
	"errors"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// answerQuestions serves the questions that only the leader can answer, until ctx ends.
func (l *leader) answerQuestions(ctx context.Context) error {
	return errors.Join(
		bus.Serve(ctx, l.bus, contract.AskPreview.Subject(), l.preview),
		bus.Serve(ctx, l.bus, contract.AskRemovals.Subject(), func(ctx context.Context, query contract.RemovalsQuery) (contract.Removals, error) {
			return between(ctx, l, func() (contract.Removals, error) {
				return l.core.Fleet.Guard.Removals(contract.Approval{Scope: query.Scope}), nil
			})
		}),
		bus.Serve(ctx, l.bus, wire.TwinsSubject, func(ctx context.Context, query wire.TwinsQuery) ([]wire.Twin, error) {
			return between(ctx, l, func() ([]wire.Twin, error) { return l.core.Fleet.State.Twins(query.Cluster), nil })
		}),
		bus.Serve(ctx, l.bus, contract.AskHistory.Subject(), func(ctx context.Context, query contract.HistoryQuery) (contract.Versions, error) {
			return between(ctx, l, func() (contract.Versions, error) { return l.core.Histories.Versions(query, l.blobsIn(ctx)) })
		}),
	)
}

// between has the leader's own goroutine call look between two events, when all that it has decided is stored.
func between[T any](ctx context.Context, l *leader, look func() (T, error)) (answer T, err error) {
	done := make(chan struct{})
	select {
	case l.calls <- func() {
		defer close(done)
		answer, err = look()
	}:
		<-done
		return answer, err
	case <-ctx.Done():
		return answer, ctx.Err()
	}
}
