package change

import (
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// refuseSynced refuses an edit of a FleetSync's object, which would differ from its repository, and reports whether the key is one's.
func (d *Draft) refuseSynced(key api.Key) bool {
	entry := d.stored.Get(key)
	if entry == nil || entry.Synced == nil {
		return false
	}
	d.Refuse(key, "", "belongs to %s, so change %s in its repository; `tender apply --force` takes it over, and holds up commits until the file agrees",
		entry.Synced.By, entry.Synced.File)
	return true
}

// drop deletes an object that its FleetSync no longer has, unless another FleetSync waits for it.
func (d *Draft) drop(key api.Key, effect contract.Effect) {
	if !d.passToClaimant(key) && d.Forget(key) {
		d.Report(key, effect)
	}
}

// passToClaimant gives an object to the first FleetSync that was refused it, and reports whether there is one.
func (d *Draft) passToClaimant(key api.Key) bool {
	var claimants []api.Key
	for sync, entry := range d.stored.All(api.KindFleetSync) {
		if _, claims := slices.BinarySearchFunc(entry.Claims, key, api.Key.Compare); claims && !d.deleted[sync] && sync != d.stored.Get(key).Synced.By {
			claimants = append(claimants, sync)
		}
	}
	if claimants != nil {
		d.passTo(key, &wire.Synced{By: slices.MinFunc(claimants, api.Key.Compare), File: d.stored.Get(key).Synced.File})
	}
	return claimants != nil
}

// passTo gives a stored object another owner, or with nil none, and leaves it as it is.
func (d *Draft) passTo(key api.Key, owner *wire.Synced) {
	entry := clone(d.stored.Get(key))
	entry.Synced = owner
	d.Put(entry)
}

// releaseSynced settles the objects of the FleetSyncs that the draft deletes. Those may be FleetSyncs themselves.
func (d *Draft) releaseSynced() {
	for i := 0; i < len(d.change.Delete); i++ {
		sync := catalog.Lookup[*api.FleetSync](d.stored, d.change.Delete[i])
		if sync == nil {
			continue
		}
		deletes, grant := d.WithObjects || sync.Spec.DeletionPolicy == api.SyncDelete, d.grantOfSync(sync)
		for _, key := range slices.SortedFunc(d.stored.Synced(api.KeyOf(sync)), api.Key.Compare) {
			switch {
			case d.put[key] != nil && d.put[key].Synced != nil && d.put[key].Synced.By == api.KeyOf(sync):
				// Only its status has been put so far.
				entry := d.withdraw(key)
				entry.Synced = nil
				d.Put(entry)
			case d.put[key] != nil, d.deleted[key]:
			case deletes && grant.allowsDeleting(d.stored.Get(key)):
				d.drop(key, contract.Deleted)
			case !d.passToClaimant(key):
				d.passTo(key, nil)
			}
		}
	}
}

// PutSyncStatus gives a FleetSync another status and other claims. It may be one that the draft stores already.
func (d *Draft) PutSyncStatus(key api.Key, status api.FleetSyncStatus, claims []api.Key) {
	entry := clone(d.withdraw(key))
	entry.Object.(*api.FleetSync).Status = status
	entry.Claims = slices.SortedFunc(slices.Values(claims), api.Key.Compare)
	d.Put(entry)
}
