package work

import (
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (t *Task) foretellDeletes(ctx context.Context, step *contract.Step, wanted []wire.OwnedObject) error {
	verdicts, hooks, err := t.doomed(ctx, wanted)
	for _, verdict := range verdicts {
		step.Major = step.Major || verdict.NeedsPermit
		switch {
		case verdict.Action == ledger.Leave:
			step.Objects = append(step.Objects, contract.ObjectStep{ObjectID: verdict.ObjectID, Action: contract.ActionLeave, Message: verdict.Reason})
		case !verdict.Goes():
		case verdict.IsRelease():
			step.Hooks = hooks
		default:
			step.Objects = append(step.Objects, deletionStep(verdict, api.ActionDelete))
		}
	}
	return err
}

func deletionStep(verdict ledger.Step, action api.Action) contract.ObjectStep {
	// A claim that is not bound yet may be by the time that it goes.
	isClaim := verdict.Group == "" && verdict.Kind == "PersistentVolumeClaim"
	return contract.ObjectStep{
		ObjectID: verdict.ObjectID, Action: action, NeedsConsent: verdict.NeedsConsent,
		Destructive: verdict.Live.Volume || isClaim || ledger.IsContainer(verdict.OwnedObject),
	}
}

// doomed is the ledger's decision on what the unit holds and would no longer want, with the hooks of an uninstall.
func (t *Task) doomed(ctx context.Context, wanted []wire.OwnedObject) (verdicts []ledger.Step, hooks []contract.Hook, err error) {
	if t.Inputs.LeaveInPlace {
		return nil, nil, nil
	}
	j, held := t.newJudging(t.remover()), t.Books.Outcome().Objects
	if t.ID.Feature == api.FeatureHelm && len(wanted) == 0 {
		found, err := t.release().Find(ctx)
		if err != nil {
			return nil, nil, err
		}
		j.release, hooks = t.sightRelease(found), found.Hooks()
		known := byID(held)
		for _, h := range append(found.Objects, t.releaseHolding()) {
			if _, listed := known[h.ObjectID]; !listed {
				known[h.ObjectID], held = h, append(held, h)
			}
		}
	}
	record := ledger.Merge(held, wanted, false)
	if !slices.ContainsFunc(record, func(h wire.OwnedObject) bool { return h.Stale }) {
		return nil, nil, nil
	}
	disposal, err := t.Books.Foresee(ctx, record)
	if err != nil {
		return nil, nil, err
	}
	if !slices.ContainsFunc(disposal.Unwanted, wire.OwnedObject.IsRelease) {
		j.release = nil
	}
	decision, err := j.decideAhead(ctx, disposal)
	for _, left := range disposal.Abandon {
		decision.Steps = append(decision.Steps, ledger.Step{
			Candidate: ledger.Candidate{OwnedObject: wire.OwnedObject{ObjectID: left.ObjectID}}, Action: ledger.Leave, Reason: left.Reason,
		})
	}
	return decision.Steps, hooks, err
}

// decideAhead is decide for work that has not begun. It looks into each Namespace and CRD now, as if what is to leave
// had gone already.
func (j *judging) decideAhead(ctx context.Context, disposal Disposal) (ledger.Decision, error) {
	decision, err := j.decide(ctx, disposal)
	if err != nil {
		return decision, err
	}
	leaving := map[api.ObjectID]bool{}
	for _, id := range disposal.Leaving {
		_, wantedByTwin := j.twins[id]
		leaving[id] = !wantedByTwin
	}
	for _, verdict := range decision.Steps {
		leaving[verdict.ObjectID] = verdict.Goes()
	}
	for _, verdict := range decision.Steps {
		if verdict.Goes() && ledger.IsContainer(verdict.OwnedObject) {
			if err := j.look(ctx, verdict.ObjectID, leaving, true); err != nil {
				return decision, err
			}
		}
	}
	return j.decide(ctx, disposal)
}
