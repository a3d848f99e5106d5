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
		v := &d.Steps[i]
		if v.Goes() && !v.Permitted && !v.Fresh && !v.Live.Terminating && !v.IsRelease() {
			at := loss{v.StaleSince, cmp.Or(v.UnitSize, r.Size)}
			losses[at] = append(losses[at], v)
		}
	}
	var asked []*Step
	for at, verdicts := range losses {
		if 2*len(verdicts) <= at.unitSize || len(verdicts) == 1 && !r.Emptied {
			continue
		}
		counted := r.Consent != nil && slices.Contains(r.Consent.Units, r.Unit.Unit)
		if !counted && !r.approvedWithChange(at.since) {
			asked = append(asked, verdicts...)
		}
	}
	request := r.Request(contract.HoldMajor, idsOf(asked))
	if len(asked) == 0 || r.Consent.Grants(request) {
		return
	}
	for _, v := range asked {
		v.Action, v.NeedsPermit = Hold, true
	}
	for i := range d.Steps {
		if v := &d.Steps[i]; v.IsRelease() && v.Goes() {
			v.Action, v.NeedsPermit = Hold, true
		}
	}
	request.Objects = slices.Clone(request.Objects[:min(request.Count, contract.MostNamed)])
	d.Requests = append(d.Requests, request)
}

// approvedWithChange reports whether --yes covers what turned stale with a change. It does not cover what was waiting
// before, unless the whole profile leaves.
func (t Permissions) approvedWithChange(staleSince api.ChangeNumber) bool {
	return t.Consent != nil && t.Consent.Change != 0 && (t.Withdrawal || staleSince >= t.Consent.Change)
}

func (t Permissions) names(id api.ObjectID) bool {
	return t.Consent != nil && slices.Contains(t.Consent.Objects, id)
}

func (d *Decision) holdVolumes(r Removal) {
	var held []*Step
	for i := range d.Steps {
		v := &d.Steps[i]
		if !v.Goes() || r.Reinstall || !v.Live.Volume || v.Live.Terminating {
			continue
		}
		deleted := r.approvedWithChange(v.StaleSince) && r.Consent.Volumes
		if !r.DeleteVolumes && !deleted && !r.names(v.ObjectID) {
			v.Action, v.NeedsConsent = Hold, true
			held = append(held, v)
		}
	}
	if len(held) > 0 {
		d.Requests = append(d.Requests, r.Request(contract.HoldVolume, idsOf(held)))
	}
}

// awaitFinalizers keeps workloads, and what they need, while a custom resource that leaves with them has a finalizer.
// Any of them may be the operator that is to remove it.
func (d *Decision) awaitFinalizers(r Removal) {
	var awaited, supports []*Step
	needed := neededByWorkloads(d.Steps)
	for i := range d.Steps {
		v := &d.Steps[i]
		finalizing := IsCustom(v.ObjectID) && v.Live.Terminating && len(v.Live.Finalizers) > 0
		switch {
		case v.Action != Delete:
		case finalizing && r.names(v.ObjectID):
			v.Action = Forget
		case finalizing:
			v.Action = Hold
			awaited = append(awaited, v)
		case (needed(v.ObjectID) || IsContainer(v.OwnedObject)) && !v.Live.Terminating:
			supports = append(supports, v)
		}
	}
	for _, neighbour := range r.Neighbours {
		goes := neighbour.Live.Terminating || neighbour.Live.Keep == ""
		if len(supports) > 0 && goes && len(neighbour.Live.Finalizers) > 0 && !r.names(neighbour.ObjectID) {
			awaited = append(awaited, &Step{Candidate: neighbour})
		}
	}
	// One that is held for a permit has not been deleted yet, and will need its operator then.
	unpermitted := slices.ContainsFunc(d.Steps, func(v Step) bool {
		return v.NeedsPermit && IsCustom(v.ObjectID) && len(v.Live.Finalizers) > 0
	})
	if len(awaited) == 0 && !unpermitted {
		return
	}
	for _, v := range supports {
		v.Action = Later
	}
	if len(awaited) == 0 {
		return
	}
	request := r.Request(contract.HoldFinalizer, idsOf(awaited))
	for _, v := range awaited {
		request.Finalizers = append(request.Finalizers, v.Live.Finalizers...)
	}
	slices.Sort(request.Finalizers)
	request.Finalizers = slices.Compact(request.Finalizers)
	d.Requests = append(d.Requests, request)
}

func idsOf(verdicts []*Step) (ids []api.ObjectID) {
	for _, v := range verdicts {
		ids = append(ids, v.ObjectID)
	}
	return ids
}

// Request asks for the deletion of some of the unit's objects.
func (t Permissions) Request(reason contract.HoldReason, objects []api.ObjectID) contract.DeletionRequest {
	request := contract.DeletionRequest{Reason: reason, Count: len(objects), Objects: slices.SortedFunc(slices.Values(objects), api.ObjectID.Compare)}
	request.ID = wire.DigestOf(wire.UnitRequest{Profile: t.Unit.Profile, Unit: t.Unit.Unit, DeletionRequest: request})
	return request
}
