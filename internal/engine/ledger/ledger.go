// Package ledger settles who owns what on one cluster, and what may be deleted. It does no I/O.
package ledger

import (
	"cmp"
	"fmt"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Key names a unit on the cluster.
type Key struct {
	Profile api.Key
	Unit    api.UnitID
}

func (k Key) String() string { return fmt.Sprintf("%s (%s)", k.Profile, k.Unit.Name) }

// Party is a unit, as far as ownership goes.
type Party struct {
	Key
	// Tenant is whose the unit is. The platform takes what it wants from a tenant, and a tenant nothing from anybody else.
	Tenant api.Tenant
	// Change is the change that last gave the unit's job work.
	Change              api.ChangeNumber
	Tier, ReferenceTier int32
	Objects             []wire.OwnedObject
	// Leaving says that the unit wants nothing.
	Leaving bool
	// Upcoming says that it is part of a revision that awaits a slot of maxUpdate.
	Upcoming bool
	// InPlace says that it leaves its objects on the cluster, and Active that nothing keeps it from its work.
	InPlace, Active bool
	// Passive says that the unit takes nothing, as in DryRun, and that what is marked for its profile is to stay so.
	Passive bool
	// Release is what a Helm unit wants in any case. It is zero if the name cannot be rendered.
	Release api.ObjectID
	// Wants is nil until the unit has been rendered.
	Wants *Wants
}

// Wants is what a unit renders to.
type Wants struct {
	// Objects is, for a unit that cannot be rendered, what it last wanted.
	Objects map[api.ObjectID]bool
	// Unknown is set if the unit cannot be rendered and may want other objects too.
	Unknown WhyUnknown
}

// WhyUnknown says why what a unit wants is not known.
type WhyUnknown int

// The reasons.
const (
	// Fetching ends by itself.
	Fetching WhyUnknown = iota + 1
	// Broken needs the user.
	Broken
)

// WantsOf is what a unit wants that has these objects on record: all but the stale ones.
func WantsOf(objects []wire.OwnedObject) *Wants {
	wants := &Wants{Objects: make(map[api.ObjectID]bool, len(objects))}
	for _, object := range objects {
		if !object.Stale {
			wants.Objects[object.ObjectID] = true
		}
	}
	return wants
}

func (p *Party) isHelm() bool { return p.Unit.Feature == api.FeatureHelm }

// wants reports whether the party wants an object. known is false if only rendering the party would tell.
func (p *Party) wants(id api.ObjectID) (wanted, known bool) {
	switch {
	case p.Leaving:
		return false, true
	case id.IsRelease():
		return p.Release == id, true
	case p.Wants == nil:
		return false, false
	}
	return p.Wants.Objects[id], true
}

// mayTakeFrom reports whether objects may pass to the party from another, by any way.
func (p *Party) mayTakeFrom(other *Party) bool { return p.Tenant.IsZero() || p.Tenant == other.Tenant }

// compareRank is negative if a has the better claim. Tiers count only within the platform or one tenant, and within one
// profile those of the references do.
func compareRank(a, b *Party) int {
	switch {
	case a.Tenant == b.Tenant && a.Profile == b.Profile:
		return cmp.Compare(a.ReferenceTier, b.ReferenceTier)
	case a.Tenant == b.Tenant:
	case a.Tenant.IsZero():
		return -1
	case b.Tenant.IsZero():
		return 1
	default:
		return 0
	}
	return cmp.Compare(a.Tier, b.Tier)
}

// Outranks reports whether a has the better claim, whichever of the two comes first.
func Outranks(a, b *Party) bool { return compareRank(a, b) < 0 }

// Transfer moves an object from one unit to another, with nothing done on the cluster.
type Transfer struct {
	From, To Key
	Object   wire.OwnedObject
	// Contested says that the giver still wants it, and so is now in conflict.
	Contested bool
	// ToDelete says that the heir does not want it either, and is to remove it.
	ToDelete bool
}

// WantsNoObject reports whether a rendered party wants nothing but, at most, a release's name.
func (p *Party) WantsNoObject() bool {
	for id := range p.Wants.Objects {
		if !id.IsRelease() {
			return false
		}
	}
	return true
}

// OwnerOf is the mark of a unit's objects. For a release it leaves the profile out, so that one can pass it on whole.
func OwnerOf(profile api.Key, unit api.UnitID) wire.Owner {
	if unit.Feature == api.FeatureHelm {
		return wire.Owner(unit.String())
	}
	return wire.Owner(ownerPrefix(profile) + unit.String())
}

func ownerPrefix(profile api.Key) string { return profile.String() + ", " }
