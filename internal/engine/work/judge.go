package work

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
)

// triesToLook is how many attempts fail to look into a Namespace or CRD before it is left for that.
const triesToLook = 3

// judging gathers the facts for the ledger's decision on a unit's unwanted objects. Real work and `tender plan` share it.
type judging struct {
	*Task
	remover  *apply.Remover
	reading  apply.LiveObjects
	contents map[api.ObjectID]*ledger.Contents
	// twins is nil until it has been asked for.
	twins map[api.ObjectID]api.Key
	// release, if set, has the unit's release judged beside its objects.
	release *ledger.LiveState
}

func (t *Task) newJudging(remover *apply.Remover) *judging {
	return &judging{Task: t, remover: remover, reading: apply.LiveObjects{}, contents: map[api.ObjectID]*ledger.Contents{}}
}

// terms are the unit's, for work that may be a repair.
func (t *Task) terms() ledger.Permissions {
	terms := t.Books.Terms()
	terms.Repair = t.Upkeep && !t.Inputs.DryRun
	terms.Reinstall = t.reinstalling
	return terms
}

// decide reads what it has not read yet, and asks the ledger.
func (j *judging) decide(ctx context.Context, disposal Disposal) (decision ledger.Decision, err error) {
	if j.twins == nil {
		if j.twins, err = j.Books.Twins(ctx); err != nil {
			return decision, err
		}
	}
	if err := j.remover.Read(ctx, j.reading, slices.Concat(disposal.Unwanted, disposal.Neighbours)); err != nil {
		return decision, err
	}
	removal := ledger.Removal{
		Permissions: j.terms(), Purpose: ledger.Prune, Twins: j.twins,
		Size: ledger.Size(j.Books.Outcome().Objects), Emptied: disposal.Emptied, Recorded: disposal.Leaving,
	}
	if j.uninstalled {
		removal.Recorded = slices.DeleteFunc(slices.Clone(removal.Recorded), func(id api.ObjectID) bool { return id == j.releaseHolding().ObjectID })
	}
	if j.release != nil {
		removal.Candidates = append(removal.Candidates, ledger.Candidate{OwnedObject: j.releaseHolding(), Live: *j.release})
	}
	for _, h := range slices.Backward(disposal.Unwanted) {
		if !h.IsRelease() {
			live := j.remover.StateOf(h, j.reading[h.ObjectID])
			removal.Candidates = append(removal.Candidates, ledger.Candidate{OwnedObject: h, Live: live, Fresh: j.fresh[h.ObjectID], Contents: j.contents[h.ObjectID]})
		}
	}
	for _, h := range disposal.Neighbours {
		removal.Neighbours = append(removal.Neighbours, ledger.Candidate{OwnedObject: h, Live: apply.StateOf(j.reading[h.ObjectID])})
	}
	return ledger.Decide(removal), nil
}

// look finds out what a Namespace or CRD holds that would outlive the leaving objects.
func (j *judging) look(ctx context.Context, container api.ObjectID, leaving map[api.ObjectID]bool, lastTry bool) error {
	members, err := apply.Members(ctx, j.Client, j.reading[container])
	switch {
	case err == nil:
		j.contents[container] = &ledger.Contents{Staying: ledger.Staying(members, leaving)}
	case ctx.Err() == nil && (lastTry || apierrors.IsForbidden(err)):
		j.contents[container] = &ledger.Contents{Unknown: redact.Public(err)}
	default:
		return redact.Errorf("look into %s: %w", container, err)
	}
	return nil
}
