package helm

import (
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
)

// Admission is Helm's check of ownership, which here also knows of objects that other units pass on.
type Admission struct {
	// release is namespace/name.
	release       string
	former        []wire.OwnedObject
	takeOwnership bool
	// ofTenant keeps takeOwnership to the objects that no profile or release has.
	ofTenant bool
}

// admission is that of an install, or else of an upgrade. former has the objects of the earlier revisions.
func (r *Release) admission(former []wire.OwnedObject, installs bool) *Admission {
	a := &Admission{release: r.Namespace + "/" + r.Name, former: former, takeOwnership: r.Options.UpgradeOptions.TakeOwnership}
	a.ofTenant = r.Cluster.User() != ""
	if installs {
		a.takeOwnership = r.Options.InstallOptions.TakeOwnership
	}
	return a
}

// Check says why an item may not be taken into the release, given the objects on the unit's record.
func (a *Admission) Check(item *apply.Item, recorded []wire.OwnedObject) error {
	if item.Live == nil || a.takeOwnership && (!a.ofTenant || !hasOwner(item.Live)) {
		return nil
	}
	id, owner := kube.IDOf(item.Wanted), apply.ReleaseOf(item.Live)
	inherited := func(object wire.OwnedObject) bool {
		return object.ObjectID == id && apply.Marked(item.Live, object.Former)
	}
	switch {
	case owner == a.release, slices.ContainsFunc(recorded, inherited):
	case a.takeOwnership:
		return redact.Errorf("%s belongs to another release or profile, and a tenant's takeOwnership takes only what has no owner", id)
	case owner != "":
		return redact.Errorf("%s exists and cannot be imported into the release: it belongs to the release %s; takeOwnership would take it", id, redact.Safe(owner))
	case !slices.ContainsFunc(a.former, func(object wire.OwnedObject) bool { return object.ObjectID == id }):
		return redact.Errorf("%s exists and cannot be imported into the release: it lacks Helm's ownership metadata; takeOwnership would take it", id)
	}
	return nil
}
