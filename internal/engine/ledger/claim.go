package ledger

import (
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// ClaimResult answers a claim. It stands only if Render is empty.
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
	ruling := ClaimResult{Conflicts: map[api.ObjectID]*Party{}}
	asked := WantsOf(wanted).Objects
	ruling.deferToMarks(claimant, others, marked)
	for _, owner := range others {
		for _, h := range owner.Objects {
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
				ruling.Transfers = append(ruling.Transfers, Transfer{From: owner.Key, To: claimant.Key, Object: h, Contested: contested})
			}
		}
	}
	return ruling
}

// everything passes a release on with all its objects.
func everything(from, to *Party, ousts bool) []Transfer {
	transfers := make([]Transfer, len(from.Objects))
	for i, h := range from.Objects {
		transfers[i] = Transfer{From: from.Key, To: to.Key, Object: h, Contested: ousts}
	}
	return transfers
}

// deferToMarks leaves an object that is on nobody's record to the profile that it is marked for, if that still wants it.
func (r *ClaimResult) deferToMarks(claimant *Party, others []*Party, marked map[api.ObjectID]api.Key) {
	if len(marked) == 0 {
		return
	}
	recorded := map[api.ObjectID]bool{}
	for _, party := range append([]*Party{claimant}, others...) {
		for _, h := range party.Objects {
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
			if other.Passive || id.IsRelease() && wanted || !id.IsRelease() && !other.isHelm() && (wanted || other.Wants.Unknown != 0) {
				r.Conflicts[id] = other
			}
		}
	}
}
