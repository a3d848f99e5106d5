package run

import (
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// mayCreateUnread reports whether the unit is new, and may try to make its object with no read before.
//
// A unit of several objects may not: if one of them is marked for another profile, none must be written. The object of a
// Local unit is often there already, for another cluster.
func (d *deployer) mayCreateUnread(objects []*kube.Object) bool {
	u := d.unit
	isNew := u.before.State == api.StatePending && len(d.attempt.outcome().Objects) == 0
	return isNew && len(objects) == 1 && apply.MayCreateUnread(objects[0]) &&
		!u.isLocal() && len(u.Spec.Manifests.Subresources) == 0 && !u.client.ReadOnly
}

// create tries to make an object that has not been read. If it does not, the unit goes on as if it had never tried.
func (d *deployer) create(ctx context.Context, o *kube.Object, light bool) (created bool, err error) {
	wanted := []wire.OwnedObject{apply.Owned(o)}
	wanted[0].Unread = true
	claimed, err := d.attempt.claim(ctx, schedule.Claim{Wanted: wanted})
	if err != nil || len(claimed.Conflicts)+len(claimed.Inherited) > 0 {
		return false, err
	}
	if err := d.syncClaim(ctx, light); err != nil {
		return false, err
	}
	item := &apply.Item{Wanted: o}
	creation, err := d.unit.writer(nil, ledger.Permissions{}).Create(ctx, item)
	switch creation {
	case apply.Created:
		d.noteWritten([]*apply.Item{item})
	case apply.Refused:
		d.attempt.withdraw(wanted)
	case apply.Uncertain:
		// The object stays on record until a read shows whose it is.
	}
	return item.Written, err
}

// withdrawMistaken takes off the record what an earlier try, which was cut short, has claimed of another profile's.
func (d *deployer) withdrawMistaken(marked map[api.ObjectID]api.Key) {
	mistaken := slices.DeleteFunc(slices.Clone(d.attempt.outcome().Objects), func(object wire.OwnedObject) bool {
		return !ledger.IsMistaken(object, d.unit.Profile, marked)
	})
	if len(mistaken) > 0 {
		d.attempt.withdraw(mistaken)
	}
}
