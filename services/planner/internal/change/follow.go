package change

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/folder"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Offer is what one FleetSync finds in a commit.
type Offer struct {
	// Sync is as the commit would leave it, since the folder of another FleetSync may hold it.
	Sync   *api.FleetSync
	Commit api.Commit
	// Folder has no problems, if the offer is to be taken.
	Folder *folder.Reading
}

// Followed is what a commit comes to, beside its draft.
type Followed struct {
	// Changed has the FleetSyncs whose objects it changes.
	Changed map[api.Key]bool
	// Claims has, for each FleetSync, the objects that it is refused because they are another's.
	Claims map[api.Key][]api.Key
	// Moved has, for each FleetSync, the documents in tenants' folders whose objects it keeps until they pass over.
	Moved map[api.Key][]*folder.Document
}

// following takes one FleetSync's part of a commit into a draft.
type following struct {
	*Draft
	Sync   *api.FleetSync
	Folder *folder.Reading
	key    api.Key
	grant  *Grant
	// fellows are the offers that the draft takes, this one included, and all has those too that it cannot take.
	fellows, all []Offer
	result       *Followed
}

// Follow makes the objects of some FleetSyncs equal to their folders in one commit. All also has the offers of
// the FleetSyncs that follow the same branch and do not take it.
func (d *Draft) Follow(offers, all []Offer) Followed {
	result := Followed{Changed: map[api.Key]bool{}, Claims: map[api.Key][]api.Key{}, Moved: map[api.Key][]*folder.Document{}}
	parts := make([]following, len(offers))
	// The prunes come first: a FleetSync that one deletes no longer keeps its objects from the others.
	for i, offer := range offers {
		parts[i] = following{Draft: d, Sync: offer.Sync, Folder: offer.Folder, key: api.KeyOf(offer.Sync), grant: d.grantOfSync(offer.Sync), fellows: offers, all: all, result: &result}
		parts[i].prune()
	}
	for _, f := range parts {
		for _, doc := range f.Folder.Documents {
			f.take(doc)
		}
	}
	for _, f := range parts {
		f.refuseCuttingOff()
	}
	return result
}

func (f following) prune() {
	var dropped []api.Key
	for key := range f.stored.Synced(f.key) {
		if f.Folder.Find(key) == nil && f.fellowWith(key) == nil {
			dropped = append(dropped, key)
		}
	}
	slices.SortFunc(dropped, api.Key.Compare)
	for _, key := range dropped {
		if doc := f.movedToTenant(key); doc != nil {
			f.result.Moved[f.key] = append(f.result.Moved[f.key], doc)
			continue
		}
		f.result.Changed[f.key] = true
		file := f.Folder.StrandedIn(key, f.stored.Get(key).Synced.File)
		heir := slices.IndexFunc(f.all, func(other Offer) bool { return other.Folder.Find(key) != nil && f.grantOfSync(other.Sync).allows(key) })
		switch {
		case !f.grant.allowsDeleting(f.stored.Get(key)), f.isFollowedBy(key):
			f.passTo(key, nil)
		case file != "":
			f.Refuse(key, "", "would be deleted, since %s is not read as a file of Tender's documents; mend the file, or delete it to delete its objects", file)
		case heir >= 0 && !f.isClaimed(key, f.all[heir].Sync):
			f.Refuse(key, "", "would be deleted, since it has moved to %s, and %s cannot take this commit; mend that first",
				f.all[heir].Folder.Find(key).Origin.File, api.KeyOf(f.all[heir].Sync))
		default:
			f.drop(key, contract.Pruned)
		}
	}
}

// movedToTenant returns an object's document in the folder of a tenant that does not take the commit, or nil. To delete the
// object would be a loss, to hand it over would let a tenant inherit by naming it, and to refuse would let one hold others up.
func (f following) movedToTenant(key api.Key) *folder.Document {
	for _, other := range f.all {
		doc := other.Folder.Find(key)
		if doc != nil && !f.isClaimed(key, other.Sync) && f.mayPassTo(other.Sync.Spec.Tenant, key) {
			return doc
		}
	}
	return nil
}

// mayPassTo reports whether an object is one that a tenant's folder can hold, whoever has it now.
func (f following) mayPassTo(tenant api.Tenant, key api.Key) bool {
	inNamespace := key.Namespace == "" || key.Namespace == tenant.Namespace
	return !tenant.IsZero() && admission.TakesTenant(key.Kind) && inNamespace && !f.stored.IsKubeconfig(key) && !f.isFollowedBy(key)
}

// isClaimed reports whether a FleetSync waits for an object, which then passes to it.
func (f following) isClaimed(key api.Key, by *api.FleetSync) bool {
	entry := f.stored.Get(api.KeyOf(by))
	return entry != nil && slices.Contains(entry.Claims, key)
}

// fellowWith returns the other FleetSync of the commit whose folder holds an object, or nil.
func (f following) fellowWith(key api.Key) *Offer {
	for i, fellow := range f.fellows {
		if fellow.Sync != f.Sync && fellow.Folder.Find(key) != nil {
			return &f.fellows[i]
		}
	}
	return nil
}

func (f following) take(doc *folder.Document) {
	key, old := doc.Key, f.stored.Get(doc.Key)
	if !f.isGranted(doc, old, nil) {
		return
	}
	mark := wire.Synced{By: f.key, File: doc.Origin.File, Digest: doc.Digest}
	sameDocument := old != nil && old.Synced != nil && old.Synced.By == mark.By && old.Synced.File == mark.File && old.Synced.Digest == mark.Digest
	if sameDocument && api.TenantOf(old.Object) == cmp.Or(f.Sync.Spec.Tenant, api.TenantOf(doc.Object)) {
		return
	}
	if fellow := f.fellowWith(key); fellow != nil {
		f.Refuse(key, "", "is in the folders of both %s and %s", f.key, api.KeyOf(fellow.Sync))
		return
	}
	object := clone(&catalog.Entry{Object: doc.Object}).Object
	f.grant.stamp(object)
	entry := merge(object, old)
	entry.Synced = new(mark)
	keepRegistration(entry, old)
	entry = f.reviewed(entry) // Before mayTake compares it.
	if f.isGranted(doc, old, entry) && f.mayTake(entry, old) && f.mayReplace(entry.Object) {
		f.result.Changed[f.key] = true
		f.Report(key, f.Put(entry))
	}
}

// isGranted looks at the labels that a cluster would lose only if it is given the next entry.
func (f following) isGranted(doc *folder.Document, old, next *catalog.Entry) bool {
	if f.grant == nil {
		return true
	}
	if f.isRebound(doc.Key, old) {
		return true
	}
	f.grant.noteObject(doc.Object)
	problems := f.grant.forbiddenOn(doc.Key, old, next)
	f.Verdict.Problems = append(f.Verdict.Problems, problems...)
	return problems == nil
}

// isRebound reports whether an object is this FleetSync's from before an admin bound it to its tenant, and passes to that.
func (f following) isRebound(key api.Key, old *catalog.Entry) bool {
	tenant := f.Sync.Spec.Tenant
	return old != nil && old.Synced != nil && old.Synced.By == f.key && api.TenantOf(old.Object) != tenant && f.mayPassTo(tenant, key)
}

// mayTake refuses an object that has another writer. One that was applied by hand passes over if that changes no more
// than its labels and annotations.
func (f following) mayTake(entry, old *catalog.Entry) bool {
	key := api.KeyOf(entry.Object)
	switch {
	case old == nil:
	case old.Origin != nil:
		f.Refuse(key, "", "belongs to the bridge; to move it here, take it over with `tender apply --force` on this file")
		return false
	case old.Synced != nil:
		owner := old.Synced.By
		if f.deleted[owner] || slices.ContainsFunc(f.fellows, func(fellow Offer) bool { return api.KeyOf(fellow.Sync) == owner }) {
			return true
		}
		f.Refuse(key, "", "belongs to %s; remove it from %s there, and it passes over in place", owner, old.Synced.File)
		f.result.Claims[f.key] = append(f.result.Claims[f.key], key)
		return false
	case f.refuseGenerated(key):
		return false
	case !sameContent(entry.Object, old.Object):
		f.Refuse(key, "", "was applied by hand, and differs from this document; commit it as it is stored, or hand it over with `tender apply` on this file")
		return false
	}
	return true
}

// sameContent compares all but the metadata and the status. It gives next the fields that Put would.
func sameContent(next, stored api.Object) bool {
	inherit(next, stored)
	return bytes.Equal(withoutMetadata(next), withoutMetadata(stored))
}

// keepRegistration leaves to `tender cluster add` the fields of a cluster's credentials that its document has never set.
func keepRegistration(entry, old *catalog.Entry) {
	cluster, isCluster := entry.Object.(*api.Cluster)
	if !isCluster {
		return
	}
	spec := &cluster.Spec
	entry.Synced.Credentials = spec.KubeconfigName != "" || spec.KubeconfigKeyName != "" || spec.TokenRequestRenewalOption != nil || spec.PullMode
	if old == nil || old.Synced != nil && old.Synced.Credentials || spec.PullMode {
		return
	}
	stored := old.Object.(*api.Cluster).Spec
	spec.PullMode = stored.PullMode && !entry.Synced.Credentials
	if spec.KubeconfigName == "" && spec.KubeconfigKeyName == "" {
		spec.KubeconfigName, spec.KubeconfigKeyName = stored.KubeconfigName, stored.KubeconfigKeyName
	}
	spec.TokenRequestRenewalOption = cmp.Or(spec.TokenRequestRenewalOption, stored.TokenRequestRenewalOption)
}
