package ledger

import (
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Ruling answers a claim. It stands only if Render is empty.
type Ruling struct {
	// Render lists the parties whose wants must be known first.
	Render    []*Party
	Transfers []Transfer
	// Conflicts gives the owner of each object that the claimant may not have.
	Conflicts map[api.ObjectID]*Party
}

// Claim decides which of the wanted objects a unit may have. An owner keeps what it still wants, unless the claimant's
// tier is strictly lower. As in Sveltos, a chart's objects are in conflict with no other unit's; Helm's own check
// keeps two releases apart.
func Claim(claimant *Party, others []*Party, wanted []wire.OwnedObject, marked map[api.ObjectID]api.Key) Ruling {
	ruling := Ruling{Conflicts: map[api.ObjectID]*Party{}}
	asked := WantsOf(wanted).Objects
	ruling.deferToMarks(claimant, others, marked)
	for _, owner := range others {
		for _, h := range owner.Holdings {
			if !asked[h.ObjectID] {
				continue
			}
			stillWanted, known := owner.wants(h.ObjectID)
			if !known {
				ruling.Render = append(ruling.Render, owner)
				break
			}
			contested := stillWanted && (h.IsRelease() || !owner.isHelm() && !claimant.isHelm())
			switch {
			case stillWanted && !contested:
			case contested && compareRank(claimant, owner) >= 0:
				ruling.Conflicts[h.ObjectID] = owner
			case h.IsRelease():
				ruling.Transfers = append(ruling.Transfers, everything(owner, claimant, contested)...)
			default:
				ruling.Transfers = append(ruling.Transfers, Transfer{From: owner.Key, To: claimant.Key, Holding: h, Ousts: contested})
			}
		}
	}
	return ruling
}

// everything passes a release on with all its objects.
func everything(from, to *Party, ousts bool) []Transfer {
	transfers := make([]Transfer, len(from.Holdings))
	for i, h := range from.Holdings {
		transfers[i] = Transfer{From: from.Key, To: to.Key, Holding: h, Ousts: ousts}
	}
	return transfers
}

// deferToMarks leaves an object that is on nobody's record to the profile that it is marked for, if that still wants it.
func (r *Ruling) deferToMarks(claimant *Party, others []*Party, marked map[api.ObjectID]api.Key) {
	if len(marked) == 0 {
		return
	}
	recorded := map[api.ObjectID]bool{}
	for _, party := range append([]*Party{claimant}, others...) {
		for _, h := range party.Holdings {
			recorded[h.ObjectID] = true
		}
	}
	for _, other := range others {
		for id, profile := range marked {
			if recorded[id] || profile != other.Profile || profile == claimant.Profile || other.Leaving || compareRank(claimant, other) < 0 {
				continue
			}
			wanted, known := other.wants(id)
			if !known && !other.isHelm() {
				r.Render = append(r.Render, other)
				break
			}
			if other.Passive || id.IsRelease() && wanted || !id.IsRelease() && !other.isHelm() && (wanted || other.Wants.Doubt != 0) {
				r.Conflicts[id] = other
			}
		}
	}
}
