package run

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/tenant"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
)

// deletionFacts gathers what the ledger needs to decide on a unit's unwanted objects. Real work and dry runs share it,
// so the two cannot decide differently.
type deletionFacts struct {
	pruner   *pruner
	remover  *apply.Remover
	live     apply.LiveObjects
	contents map[api.ObjectID]*ledger.Contents
	// reads counts how often each object has been read and then found changed.
	reads map[api.ObjectID]int
	// twins is nil until it has been asked for.
	twins map[api.ObjectID]api.Key
	// release, if set, has the unit's release decided on beside its objects. Its step comes first.
	release *ledger.LiveState
}

func (p *pruner) newFacts(remover *apply.Remover) *deletionFacts {
	return &deletionFacts{pruner: p, remover: remover, live: apply.LiveObjects{}, contents: map[api.ObjectID]*ledger.Contents{}, reads: map[api.ObjectID]int{}}
}

// decide reads what it has not read yet, and asks the ledger.
func (f *deletionFacts) decide(ctx context.Context, disposal schedule.Disposal) (decision ledger.Decision, err error) {
	p, release := f.pruner, f.pruner.unit.releaseObject()
	if err := f.remover.Read(ctx, f.live, slices.Concat(disposal.Unwanted, disposal.Neighbours)); err != nil {
		return decision, err
	}
	// The twins come after the read. If a twin writes an object later, the deletion fails, and both are asked again.
	if f.twins == nil {
		own := p.attempt.cluster.Connection.ClientFor(tenant.Actor{Local: p.unit.isLocal()})
		if f.twins, err = p.twins.wants(ctx, p.unit, own, p.attempt.plan().Twinned, p.twinPlans); err != nil {
			return decision, err
		}
	}
	removal := ledger.Removal{
		Permissions: p.permissions(), Purpose: ledger.Prune, Twins: f.twins,
		Size: ledger.Size(p.attempt.outcome().Objects), Emptied: disposal.Emptied, Recorded: disposal.Leaving,
	}
	if p.uninstalled {
		removal.Recorded = slices.DeleteFunc(slices.Clone(removal.Recorded), func(id api.ObjectID) bool { return id == release.ObjectID })
	}
	if f.release != nil {
		removal.Candidates = append(removal.Candidates, ledger.Candidate{OwnedObject: release, Live: *f.release})
	}
	for _, object := range slices.Backward(disposal.Unwanted) {
		if id := object.ObjectID; !id.IsRelease() {
			removal.Candidates = append(removal.Candidates, ledger.Candidate{
				OwnedObject: object, Live: f.remover.StateOf(object, f.live[id]), Fresh: p.created[id], Contents: f.contents[id],
			})
		}
	}
	for _, object := range disposal.Neighbours {
		removal.Neighbours = append(removal.Neighbours, ledger.Candidate{OwnedObject: object, Live: apply.StateOf(f.live[object.ObjectID])})
	}
	return ledger.Decide(removal), nil
}

// decideAhead is decide for work that has not begun. It looks into each Namespace and CRD now, as if what is to leave
// had gone already.
func (f *deletionFacts) decideAhead(ctx context.Context, disposal schedule.Disposal) (ledger.Decision, error) {
	decision, err := f.decide(ctx, disposal)
	if err != nil {
		return decision, err
	}
	leaving := map[api.ObjectID]bool{}
	for _, id := range disposal.Leaving {
		_, wantedByTwin := f.twins[id]
		leaving[id] = !wantedByTwin
	}
	for _, step := range decision.Steps {
		leaving[step.ObjectID] = step.Goes()
	}
	for _, step := range decision.Steps {
		if step.Goes() && ledger.IsContainer(step.OwnedObject) {
			if err := f.inspect(ctx, step.ObjectID, leaving, true); err != nil {
				return decision, err
			}
		}
	}
	return f.decide(ctx, disposal)
}

// inspect finds out what a Namespace or CRD holds that would outlive the leaving objects. On the last try, a failure
// counts as an answer: the container is then left.
func (f *deletionFacts) inspect(ctx context.Context, container api.ObjectID, leaving map[api.ObjectID]bool, lastTry bool) error {
	members, err := apply.Members(ctx, f.remover.Cluster, f.live[container])
	switch {
	case err == nil:
		f.contents[container] = &ledger.Contents{Staying: ledger.Staying(members, leaving)}
	case ctx.Err() == nil && (lastTry || apierrors.IsForbidden(err)):
		f.contents[container] = &ledger.Contents{Unknown: redact.Public(err)}
	default:
		return redact.Errorf("look into %s: %w", container, err)
	}
	return nil
}

// forget has an object read again, and returns how often that has happened.
func (f *deletionFacts) forget(id api.ObjectID) int {
	delete(f.live, id)
	delete(f.contents, id)
	f.twins = nil
	f.reads[id]++
	return f.reads[id]
}
