package ledger

import "github.com/tenderfleet/tender/internal/wire"

// Ruling answers a claim. It stands only if Render is empty.
type Ruling struct {
	// Render lists the parties whose wants must be known first.
	Render    []*Party
	Transfers []Transfer
	// Conflicts gives the owner of each object that the claimant may not have.
	Conflicts map[wire.ObjectID]*Party
}

// Claim decides which of the wanted objects a unit may have. An owner keeps what it still wants, unless the claimant's
// tier is strictly lower. As in Sveltos, a chart's objects are in conflict with no other unit's; Helm's own check
// keeps two releases apart.
func Claim(claimant *Party, others []*Party, wanted []wire.Holding) Ruling {
	ruling := Ruling{Conflicts: map[wire.ObjectID]*Party{}}
	asked := WantsOf(wanted).Objects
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
