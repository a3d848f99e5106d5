package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	// mostReads is how often one attempt reads an object that keeps changing under its deletion.
	mostReads = 10
	// triesToInspect is how many attempts may fail to list what a Namespace or CRD holds, before it is left for that.
	triesToInspect = 3
)

// pruner deletes a unit's stale objects, as far as the ledger lets it.
type pruner struct {
	unit    *unit
	attempt *attempt
	twins   *Twins
	// twinPlans is set in a preview, and has the blobs of the plans that twins would get.
	twinPlans map[api.Key]api.Digest

	// created has the objects of a release that this attempt has made.
	created map[api.ObjectID]bool
	// unreplaced has the volumes that force may not replace without consent.
	unreplaced []api.ObjectID
	// uninstalled says that the unit's release is gone, though it is still on record.
	uninstalled bool
	// reinstalling is set while an uninstall is finished for a release that is wanted again.
	reinstalling bool
	// awaited has the objects whose change may let the deletions go on.
	awaited []*kube.Object
}

// postponed is what a pruning has had to put off.
type postponed struct {
	// reason says why some objects stay while other units' wishes are not known.
	reason   string
	requests []contract.DeletionRequest
}

func (p postponed) has(reason contract.HoldReason) bool {
	return slices.ContainsFunc(p.requests, func(request contract.DeletionRequest) bool { return request.Reason == reason })
}

func everything(wire.OwnedObject) bool { return true }

// noteWritten keeps what a write means for later deletions.
func (p *pruner) noteWritten(items []*apply.Item) {
	for _, item := range items {
		switch {
		case item.AwaitsConsent:
			p.unreplaced = append(p.unreplaced, kube.IDOf(item.Wanted))
		case item.Created && !item.Replaced && p.unit.isHelm():
			if p.created == nil {
				p.created = map[api.ObjectID]bool{}
			}
			p.created[kube.IDOf(item.Wanted)] = true
		}
	}
}

func (p *pruner) permissions() ledger.Permissions {
	permissions := p.attempt.permissions()
	permissions.Reinstall = p.reinstalling
	return permissions
}

// prune carries out the ledger's decision on the stale objects that pass a test, the release itself apart. Other units
// may come to want an object at any time, so it asks again before each wave of deletions.
func (p *pruner) prune(ctx context.Context, remover *apply.Remover, selected func(wire.OwnedObject) bool) (postponed, error) {
	facts := p.newFacts(remover)
	for {
		disposal, err := p.attempt.dispose(ctx)
		if err != nil {
			return postponed{}, err
		}
		p.abandon(disposal.Abandon)
		disposal.Unwanted = slices.DeleteFunc(disposal.Unwanted, func(object wire.OwnedObject) bool { return object.IsRelease() || !selected(object) })
		var decision ledger.Decision
		if len(disposal.Unwanted) > 0 {
			if decision, err = facts.decide(ctx, disposal); err != nil {
				return postponed{}, err
			}
		}
		p.notePermitted(decision)
		if !slices.ContainsFunc(decision.Steps, ledger.Step.IsDue) {
			p.request(decision.Requests, facts.live)
			return postponed{disposal.Postponed, decision.Requests}, nil
		}
		if err := p.wave(ctx, decision, facts); err != nil {
			return postponed{}, err
		}
	}
}

// wave takes the steps of a decision that are due.
func (p *pruner) wave(ctx context.Context, decision ledger.Decision, facts *deletionFacts) error {
	var due []ledger.Step
	for _, step := range decision.Steps {
		switch {
		case step.Action == ledger.Inspect:
			// All that was to leave the container has gone by now.
			lastTry := p.attempt.outcome().Attempts+1 >= triesToInspect
			if err := facts.inspect(ctx, step.ObjectID, nil, lastTry); err != nil {
				return err
			}
		case step.IsDue():
			due = append(due, step)
		}
	}
	if len(due) == 0 {
		return nil
	}
	if err := p.attempt.sync(ctx); err != nil {
		return err
	}
	results, err := facts.remover.Execute(ctx, due, facts.live)
	p.attempt.enter(prunedBy(results, facts.remover.Unreadable))
	for _, result := range results {
		if result.Changed && facts.forget(result.ObjectID) == mostReads {
			err = cmp.Or(err, redact.Errorf("delete %s: it keeps changing", result.ObjectID))
		}
	}
	return err
}

func prunedBy(results []*apply.Result, unreadable []api.ObjectID) record.Pruned {
	pruned := record.Pruned{Settled: map[api.ObjectID]bool{}}
	for _, result := range results {
		pruned.Settled[result.ObjectID] = result.Settled
		if result.Deleted {
			pruned.Deleted = append(pruned.Deleted, result.ObjectID)
		}
		if slices.Contains(unreadable, result.ObjectID) {
			pruned.Left = append(pruned.Left, wire.LeftObject{ObjectID: result.ObjectID, Reason: "the tenant may not read it, and Tender has never written it"})
		}
		if result.Settled && result.Action == ledger.Leave {
			pruned.Left = append(pruned.Left, wire.LeftObject{ObjectID: result.ObjectID, Reason: result.Reason, Container: result.Contents != nil})
		}
	}
	return pruned
}

func (p *pruner) notePermitted(decision ledger.Decision) {
	if permitted := decision.NewlyPermitted(); len(permitted) > 0 {
		p.attempt.enter(record.Permitted(permitted))
	}
}

// abandon lets go of the Namespaces and CRDs that hold what other units want.
func (p *pruner) abandon(left []wire.LeftObject) {
	if len(left) == 0 {
		return
	}
	pruned := record.Pruned{Settled: map[api.ObjectID]bool{}, Left: left}
	for _, container := range left {
		pruned.Settled[container.ObjectID] = true
	}
	p.attempt.enter(pruned)
}

// request puts on record the deletions that wait, and notes the objects whose change may end the wait.
func (p *pruner) request(requests []contract.DeletionRequest, live apply.LiveObjects) {
	p.awaited = nil
	for _, request := range requests {
		if request.Reason == contract.HoldMajor {
			continue // Only the planner can answer it.
		}
		for _, id := range request.Objects {
			p.awaited = append(p.awaited, live[id])
		}
	}
	if len(p.unreplaced) > 0 {
		requests = append(slices.Clone(requests), p.permissions().Request(contract.HoldVolume, p.unreplaced))
	}
	p.attempt.request(requests)
}
