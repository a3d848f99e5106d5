package actor

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/work"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func isStale(h wire.OwnedObject) bool { return h.Stale }

// Dispose implements work.Books.
func (r *run) Dispose(ctx context.Context) (result work.Disposal, err error) {
	if !slices.ContainsFunc(r.Outcome().Objects, isStale) {
		return result, ctx.Err()
	}
	err = r.consult(ctx, nil, func(me *ledger.Party, others []*ledger.Party) []*ledger.Party {
		r.amend(r.key, func(o *wire.Outcome) { dateStale(o.Objects, me.Change) })
		me.Objects = r.outcome(r.key).Objects
		me.Wants = ledger.WantsOf(me.Objects)
		disposal := ledger.Dispose(me, others, staleOf(me.Objects))
		if len(disposal.Render) > 0 {
			return disposal.Render
		}
		r.transfer(disposal.Transfers)
		me.Objects = r.outcome(r.key).Objects
		r.deleting, result = slices.Clone(disposal.Unwanted), describe(disposal, me, others)
		return nil
	})
	return result, err
}

// Foresee implements work.Books.
func (r *run) Foresee(ctx context.Context, record []wire.OwnedObject) (result work.Disposal, err error) {
	err = r.consult(ctx, nil, func(me *ledger.Party, others []*ledger.Party) []*ledger.Party {
		dateStale(record, me.Change)
		me.Objects, me.Wants = record, ledger.WantsOf(record)
		if !me.Wants.Objects[me.Release] {
			me.Release = api.ObjectID{}
		}
		disposal := ledger.Dispose(me, others, staleOf(record))
		// The unit that would take a Namespace or CRD over is to delete it, and no step of its own would tell.
		for _, transfer := range disposal.Transfers {
			if transfer.ToDelete {
				disposal.Unwanted = append(disposal.Unwanted, transfer.Object)
			}
		}
		result = describe(disposal, me, others)
		return disposal.Render
	})
	return result, err
}

func staleOf(holdings []wire.OwnedObject) []wire.OwnedObject {
	return slices.DeleteFunc(slices.Clone(holdings), func(h wire.OwnedObject) bool { return !h.Stale })
}

func dateStale(holdings []wire.OwnedObject, change api.ChangeNumber) {
	for i := range holdings {
		if h := &holdings[i]; h.Stale {
			h.StaleSince = cmp.Or(h.StaleSince, change)
		}
	}
}

func describe(disposal ledger.Disposal, me *ledger.Party, others []*ledger.Party) work.Disposal {
	result := work.Disposal{Unwanted: disposal.Unwanted, Abandon: disposal.Abandon, Held: disposal.Postponed, Emptied: me.WantsNoObject()}
	result.Leaving, result.Neighbours = ledger.Leaving(me, others)
	return result
}

// Terms implements work.Books.
func (r *run) Terms() ledger.Permissions {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.assess()
	terms := ledger.Permissions{Unit: r.key}
	// A consent is for the work that its job asks, which may no longer be this run's.
	if u, listed := r.units[r.key]; listed && (u.Inputs == r.task.Inputs || r.task.Inputs.DryRun) {
		job := u.pair.Job
		terms.Consent, terms.DeleteVolumes, terms.Withdrawal = job.Consent, job.DeleteVolumes, job.IsLeaving()
	}
	return terms
}
