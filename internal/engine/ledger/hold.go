package ledger

import (
	"cmp"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// loss is the objects that one edit has taken from a unit.
type loss struct {
	since    api.ChangeNumber
	unitSize int
}

// holdMajorLoss holds what one edit takes if that is more than half of the unit's objects, until it is permitted.
// A single object is no major loss while the unit has others.
func (d *Decision) holdMajorLoss(r Removal) {
	losses := map[loss][]*Step{}
	for i := range d.Steps {
		step := &d.Steps[i]
		if step.Goes() && !step.Permitted && !step.Fresh && !step.Live.Terminating && !step.IsRelease() {
			at := loss{step.StaleSince, cmp.Or(step.UnitSize, r.Size)}
			losses[at] = append(losses[at], step)
		}
	}
	var asked []*Step
	for at, steps := range losses {
		isMajor := 2*len(steps) > at.unitSize && (len(steps) > 1 || r.Emptied)
		if !isMajor {
			continue
		}
		counted := r.Consent != nil && slices.Contains(r.Consent.Units, r.Unit.Unit)
		if !counted && !r.approvedWithChange(at.since) {
			asked = append(asked, steps...)
		}
	}
	request := r.Request(contract.HoldMajor, idsOf(asked))
	if len(asked) == 0 || r.Consent.Grants(request) {
		return
	}
	for _, step := range asked {
		step.Action, step.NeedsPermit = Hold, true
	}
	for i := range d.Steps {
		if step := &d.Steps[i]; step.IsRelease() && step.Goes() {
			step.Action, step.NeedsPermit = Hold, true
		}
	}
	request.Objects = slices.Clone(request.Objects[:min(request.Count, contract.MostNamed)])
	d.Requests = append(d.Requests, request)
}

// approvedWithChange reports whether an `apply --yes` or `delete --yes` covers objects that turned stale with a change.
// It does not cover those that were waiting before it, unless the whole profile leaves.
func (t Permissions) approvedWithChange(staleSince api.ChangeNumber) bool {
	return t.Consent != nil && t.Consent.Change != 0 && (t.Withdrawal || staleSince >= t.Consent.Change)
}

// names reports whether the consent names an object.
func (t Permissions) names(id api.ObjectID) bool {
	return t.Consent != nil && slices.Contains(t.Consent.Objects, id)
}

func (d *Decision) holdVolumes(r Removal) {
	var held []*Step
	for i := range d.Steps {
		step := &d.Steps[i]
		if !step.Goes() || r.Reinstall || !step.Live.Volume || step.Live.Terminating {
			continue
		}
		deleted := r.approvedWithChange(step.StaleSince) && r.Consent.Volumes
		if !r.DeleteVolumes && !deleted && !r.names(step.ObjectID) {
			step.Action, step.NeedsConsent = Hold, true
			held = append(held, step)
		}
	}
	if len(held) > 0 {
		d.Requests = append(d.Requests, r.Request(contract.HoldVolume, idsOf(held)))
	}
}

// awaitFinalizers keeps workloads, and what they need, while a custom resource that leaves with them has a finalizer.
// Any of those workloads may be the operator that is to lift the finalizer.
func (d *Decision) awaitFinalizers(r Removal) {
	var awaited, supports []*Step
	needed := neededByWorkloads(d.Steps)
	for i := range d.Steps {
		step := &d.Steps[i]
		finalizing := IsCustom(step.ObjectID) && step.Live.Terminating && len(step.Live.Finalizers) > 0
		switch {
		case step.Action != Delete:
		case finalizing && r.names(step.ObjectID):
			step.Action = Forget
		case finalizing:
			step.Action = Hold
			awaited = append(awaited, step)
		case (needed(step.ObjectID) || IsContainer(step.OwnedObject)) && !step.Live.Terminating:
			supports = append(supports, step)
		}
	}
	for _, neighbour := range r.Neighbours {
		goes := neighbour.Live.Terminating || neighbour.Live.Keep == ""
		if len(supports) > 0 && goes && len(neighbour.Live.Finalizers) > 0 && !r.names(neighbour.ObjectID) {
			awaited = append(awaited, &Step{Candidate: neighbour})
		}
	}
	// A custom resource that is held for a permit has not been deleted yet, and will need its operator then.
	unpermitted := slices.ContainsFunc(d.Steps, func(step Step) bool {
		return step.NeedsPermit && IsCustom(step.ObjectID) && len(step.Live.Finalizers) > 0
	})
	if len(awaited) == 0 && !unpermitted {
		return
	}
	for _, step := range supports {
		step.Action = Later
	}
	if len(awaited) == 0 {
		return
	}
	request := r.Request(contract.HoldFinalizer, idsOf(awaited))
	for _, step := range awaited {
		request.Finalizers = append(request.Finalizers, step.Live.Finalizers...)
	}
	slices.Sort(request.Finalizers)
	request.Finalizers = slices.Compact(request.Finalizers)
	d.Requests = append(d.Requests, request)
}

func idsOf(steps []*Step) (ids []api.ObjectID) {
	for _, step := range steps {
		ids = append(ids, step.ObjectID)
	}
	return ids
}

// Request asks for the deletion of some of the unit's objects.
func (t Permissions) Request(reason contract.HoldReason, objects []api.ObjectID) contract.DeletionRequest {
	request := contract.DeletionRequest{Reason: reason, Count: len(objects), Objects: slices.SortedFunc(slices.Values(objects), api.ObjectID.Compare)}
	request.ID = wire.DigestOf(wire.UnitRequest{Profile: t.Unit.Profile, Unit: t.Unit.Unit, DeletionRequest: request})
	return request
}
