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
	losses := map[loss][]*Verdict{}
	for i := range d.Verdicts {
		v := &d.Verdicts[i]
		if v.Goes() && !v.Permitted && !v.Fresh && !v.Live.Terminating && !v.IsRelease() {
			at := loss{v.StaleSince, cmp.Or(v.UnitSize, r.Size)}
			losses[at] = append(losses[at], v)
		}
	}
	var asked []*Verdict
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
		v.Fate, v.NeedsPermit = Hold, true
	}
	for i := range d.Verdicts {
		if v := &d.Verdicts[i]; v.IsRelease() && v.Goes() {
			v.Fate, v.NeedsPermit = Hold, true
		}
	}
	request.Objects = slices.Clone(request.Objects[:min(request.Count, contract.MostNamed)])
	d.Requests = append(d.Requests, request)
}

// approvedWithChange reports whether --yes covers what turned stale with a change. It does not cover what was waiting
// before, unless the whole profile leaves.
func (t Terms) approvedWithChange(staleSince api.ChangeNumber) bool {
	return t.Consent != nil && t.Consent.Change != 0 && (t.Withdrawal || staleSince >= t.Consent.Change)
}

func (t Terms) names(id api.ObjectID) bool {
	return t.Consent != nil && slices.Contains(t.Consent.Objects, id)
}

func (d *Decision) holdVolumes(r Removal) {
	var held []*Verdict
	for i := range d.Verdicts {
		v := &d.Verdicts[i]
		if !v.Goes() || r.Reinstall || !v.Live.Volume || v.Live.Terminating {
			continue
		}
		deleted := r.approvedWithChange(v.StaleSince) && r.Consent.Volumes
		if !r.DeleteVolumes && !deleted && !r.names(v.ObjectID) {
			v.Fate, v.NeedsConsent = Hold, true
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
	var awaited, supports []*Verdict
	needed := neededByWorkloads(d.Verdicts)
	for i := range d.Verdicts {
		v := &d.Verdicts[i]
		finalizing := IsCustom(v.ObjectID) && v.Live.Terminating && len(v.Live.Finalizers) > 0
		switch {
		case v.Fate != Delete:
		case finalizing && r.names(v.ObjectID):
			v.Fate = Forget
		case finalizing:
			v.Fate = Hold
			awaited = append(awaited, v)
		case (needed(v.ObjectID) || IsContainer(v.OwnedObject)) && !v.Live.Terminating:
			supports = append(supports, v)
		}
	}
	for _, neighbour := range r.Neighbours {
		goes := neighbour.Live.Terminating || neighbour.Live.Keep == ""
		if len(supports) > 0 && goes && len(neighbour.Live.Finalizers) > 0 && !r.names(neighbour.ObjectID) {
			awaited = append(awaited, &Verdict{Candidate: neighbour})
		}
	}
	// One that is held for a permit has not been deleted yet, and will need its operator then.
	unpermitted := slices.ContainsFunc(d.Verdicts, func(v Verdict) bool {
		return v.NeedsPermit && IsCustom(v.ObjectID) && len(v.Live.Finalizers) > 0
	})
	if len(awaited) == 0 && !unpermitted {
		return
	}
	for _, v := range supports {
		v.Fate = Later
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

func idsOf(verdicts []*Verdict) (ids []api.ObjectID) {
	for _, v := range verdicts {
		ids = append(ids, v.ObjectID)
	}
	return ids
}

// Request asks for the deletion of some of the unit's objects.
func (t Terms) Request(reason contract.HoldReason, objects []api.ObjectID) contract.DeletionRequest {
	request := contract.DeletionRequest{Reason: reason, Count: len(objects), Objects: slices.SortedFunc(slices.Values(objects), api.ObjectID.Compare)}
	request.ID = wire.DigestOf(wire.UnitRequest{Profile: t.Unit.Profile, Unit: t.Unit.Unit, DeletionRequest: request})
	return request
}
