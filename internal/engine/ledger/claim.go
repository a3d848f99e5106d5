package ledger

import (
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// ClaimResult answers a claim. It counts only if Render is empty.
type ClaimResult struct {
	// Render lists the parties whose wants must be known first.
	Render    []*Party
	Transfers []Transfer
	// Conflicts gives the owner of each object that the claimant may not have.
	Conflicts map[api.ObjectID]*Party
}

// Claim decides which of the wanted objects a unit may have. An owner keeps what it still wants, unless the claimant's
// tier is strictly lower. As in Sveltos, a chart's objects are in conflict with no other unit's; Helm's own check
// keeps two releases apart.
func Claim(claimant *Party, others []*Party, wanted []wire.OwnedObject, marked map[api.ObjectID]api.Key) ClaimResult {
	result := ClaimResult{Conflicts: map[api.ObjectID]*Party{}}
	asked := WantsOf(wanted).Objects
	result.deferToMarks(claimant, others, marked)
	for _, owner := range others {
		for _, object := range owner.Objects {
			if !asked[object.ObjectID] {
				continue
			}
			if owner.Tenant != claimant.Tenant {
				result.crossTenants(claimant, owner, object, marked)
				continue
			}
			stillWanted, known := owner.wants(object.ObjectID)
			if !known {
				result.Render = append(result.Render, owner)
				break
			}
			contested := stillWanted && (object.IsRelease() || !owner.isHelm() && !claimant.isHelm())
			mistaken := IsMistaken(object, owner.Profile, marked)
			switch {
			case stillWanted && !contested, mistaken && result.Conflicts[object.ObjectID] != nil:
			case contested && !mistaken && compareRank(claimant, owner) >= 0:
				result.Conflicts[object.ObjectID] = owner
			case object.IsRelease():
				result.Transfers = append(result.Transfers, allObjects(owner, claimant, contested)...)
			default:
				result.Transfers = append(result.Transfers, Transfer{From: owner.Key, To: claimant.Key, Object: object, Contested: contested})
			}
		}
	}
	return result
}

// crossTenants settles a claim on what the platform or another tenant has on record. It needs no rendering, so a tenant's
// slow or broken chart holds nobody else up.
func (r *ClaimResult) crossTenants(claimant, owner *Party, object wire.OwnedObject, marked map[api.ObjectID]api.Key) {
	contested := !owner.Leaving && !object.Stale
	switch {
	case !claimant.mayTakeFrom(owner):
		if !IsMistaken(object, owner.Profile, marked) {
			r.Conflicts[object.ObjectID] = owner
		}
	case object.IsRelease():
		r.Transfers = append(r.Transfers, allObjects(owner, claimant, contested)...)
	default:
		r.Transfers = append(r.Transfers, Transfer{From: owner.Key, To: claimant.Key, Object: object, Contested: contested})
	}
}

// IsMistaken reports whether an object is on a profile's record only for a try at creating it, and has turned out to be
// marked for another profile. Such an entry gives no right to the object.
func IsMistaken(object wire.OwnedObject, holder api.Key, marked map[api.ObjectID]api.Key) bool {
	profile, isMarked := marked[object.ObjectID]
	// The unit that has passed the entry on may have made the object.
	return object.Unread && isMarked && profile != holder && !strings.HasPrefix(string(object.Former), ownerPrefix(profile))
}

// hasWritten tells an object that the party has made its own from one that it has merely put on record.
func (p *Party) hasWritten(id api.ObjectID) bool {
	return slices.ContainsFunc(p.Objects, func(object wire.OwnedObject) bool { return object.ObjectID == id && object.Fields != "" })
}

// allObjects passes a release on with all its objects.
func allObjects(from, to *Party, contested bool) []Transfer {
	transfers := make([]Transfer, len(from.Objects))
	for i, object := range from.Objects {
		transfers[i] = Transfer{From: from.Key, To: to.Key, Object: object, Contested: contested}
	}
	return transfers
}

// deferToMarks leaves an object that is on nobody's record to the profile that it is marked for, if that still wants it.
// A tenant leaves it to any profile that is not known to be its own.
func (r *ClaimResult) deferToMarks(claimant *Party, others []*Party, marked map[api.ObjectID]api.Key) {
	if len(marked) == 0 {
		return
	}
	recorded := map[api.ObjectID]bool{}
	for _, party := range append([]*Party{claimant}, others...) {
		for _, object := range party.Objects {
			recorded[object.ObjectID] = recorded[object.ObjectID] || !IsMistaken(object, party.Profile, marked)
		}
	}
	for id, profile := range marked {
		isTenants := func(p *Party) bool { return p.Tenant == claimant.Tenant && (p.Profile == profile || p.hasWritten(id)) }
		if !claimant.Tenant.IsZero() && !isTenants(claimant) && !slices.ContainsFunc(others, isTenants) {
			r.Conflicts[id] = &Party{Key: Key{Profile: profile}}
		}
	}
	for _, other := range others {
		for id, profile := range marked {
			markedForOther := !recorded[id] && profile == other.Profile && profile != claimant.Profile
			if !markedForOther || other.Tenant != claimant.Tenant || other.Leaving || compareRank(claimant, other) < 0 {
				continue
			}
			wanted, known := other.wants(id)
			if !known && !other.isHelm() {
				r.Render = append(r.Render, other)
				break
			}
			if !id.IsRelease() {
				wanted = !other.isHelm() && (wanted || other.Wants.Unknown != 0)
			}
			if wanted || other.Passive {
				r.Conflicts[id] = other
			}
		}
	}
}
