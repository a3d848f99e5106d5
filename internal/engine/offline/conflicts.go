package offline

import (
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/run"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// contest has the units claim their objects from the ledger one by one, as they would on a new cluster.
type contest struct {
	// owners are the units that have had their turn.
	owners []*owner
	// stuck are those that are not deployed whole, because of a conflict.
	stuck []*unit
}

type owner struct {
	*unit
	party *ledger.Party
}

// settleConflicts takes from each unit the objects that it would not get. Among the units that a worker runs side by
// side, the lowest tier goes first.
func settleConflicts(units []*unit) {
	var c contest
	for waiting := slices.Clone(units); len(waiting) > 0; {
		next := 0
		for i, u := range waiting {
			if u.Revision.Tier < waiting[next].Revision.Tier && !slices.ContainsFunc(waiting[:i], u.follows) {
				next = i
			}
		}
		c.enter(waiting[next])
		waiting = slices.Delete(waiting, next, next+1)
	}
}

func (c *contest) enter(u *unit) {
	for _, other := range c.stuck {
		if u.follows(other) && (u.Profile != other.Profile || !u.Revision.ContinueOnConflict) {
			u.note("is left out, since it waits for %s, which is in conflict", other.Key)
			u.shown.Objects = nil
			return
		}
	}
	claimant := &owner{u, partyOf(u)}
	var others []*ledger.Party
	for _, each := range c.owners {
		if each.sharesClusterWith(u) {
			others = append(others, each.party)
		}
	}
	wanted := claimant.party.Objects
	claimant.party.Objects = nil
	result := ledger.Claim(claimant.party, others, wanted, nil)
	if len(result.Conflicts) > 0 {
		c.stuck = append(c.stuck, u)
		claimant.lose(wanted, result.Conflicts)
		if u.Spec.Release != nil || !u.Revision.ContinueOnConflict {
			u.shown.Objects = nil
			return
		}
	}
	for _, transfer := range result.Transfers {
		c.ownerOf(transfer.From).giveUp(transfer.Object.ObjectID, claimant)
	}
	claimant.party.Objects = slices.DeleteFunc(wanted, func(o wire.OwnedObject) bool { return result.Conflicts[o.ObjectID] != nil })
	c.findDoubles(claimant)
	c.owners = append(c.owners, claimant)
}

// partyOf has all that the unit wants as its objects.
func partyOf(u *unit) *ledger.Party {
	party := &ledger.Party{Key: u.Key, Tier: u.Revision.Tier}
	if m := u.Spec.Manifests; m != nil {
		party.ReferenceTier = m.Tier
	}
	if release := u.Spec.Release; release != nil {
		party.Release = api.ReleaseID(release.Namespace, release.Name)
		party.Objects = []wire.OwnedObject{{ObjectID: party.Release}}
	}
	for _, o := range u.shown.Objects {
		if o.Part == run.Owned {
			party.Objects = append(party.Objects, apply.Owned(o.Whole))
		}
	}
	party.Wants = ledger.WantsOf(party.Objects)
	return party
}

func (c *contest) ownerOf(key ledger.Key) *owner {
	return c.owners[slices.IndexFunc(c.owners, func(o *owner) bool { return o.Key == key })]
}

// lose fails the unit if no tier decides, since a real cluster then goes by which of the two comes first.
func (o *owner) lose(wanted []wire.OwnedObject, conflicts map[api.ObjectID]*ledger.Party) {
	for _, object := range wanted {
		winner := conflicts[object.ObjectID]
		switch {
		case winner == nil:
			continue
		case ledger.Outranks(winner, o.party):
			o.note("is in conflict: %s has %s, at a lower tier", winner.Key, o.nameOf(object.ObjectID))
		case o.failure == "":
			o.failure = fmt.Sprintf("is in conflict: %s has %s too, at the same tier; give one of them a lower tier", winner.Key, o.nameOf(object.ObjectID))
		}
		o.drop(object.ObjectID)
	}
}

func (o *owner) giveUp(id api.ObjectID, to *owner) {
	if id.IsRelease() || o.Spec.Release == nil {
		o.note("is in conflict: %s takes %s over, at a lower tier", to.Key, o.nameOf(id))
	}
	o.drop(id)
}

func (o *owner) drop(id api.ObjectID) {
	o.party.Objects = slices.DeleteFunc(o.party.Objects, func(object wire.OwnedObject) bool { return object.ObjectID == id })
	o.shown.Objects = slices.DeleteFunc(o.shown.Objects, func(object run.ShownObject) bool { return id.IsRelease() || kube.IDOf(object.Whole) == id })
}

// nameOf masks a name that is made from a Secret.
func (o *owner) nameOf(id api.ObjectID) api.ObjectID {
	for _, object := range o.shown.Objects {
		if kube.IDOf(object.Whole) == id {
			return kube.IDOf(object.Masked)
		}
	}
	return id
}

// findDoubles tells of the objects that a release shares with another unit, which no tier decides.
func (c *contest) findDoubles(o *owner) {
	for _, other := range c.owners {
		for _, object := range other.party.Objects {
			if !o.party.Wants.Objects[object.ObjectID] || !o.sharesClusterWith(other.unit) || o.Spec.Release == nil && other.Spec.Release == nil {
				continue
			}
			name := o.nameOf(object.ObjectID)
			switch {
			case o.Spec.Release == nil || other.Spec.Release == nil || takesOwnership(o.unit) || takesOwnership(other.unit):
				o.note("%s is written by %s too", name, other.Key)
			case o.failure == "":
				o.failure = fmt.Sprintf("%s belongs to %s too, and Helm refuses whichever release comes second", name, other.Key)
			}
		}
	}
}

func takesOwnership(u *unit) bool { return u.Spec.Release.Options.InstallOptions.TakeOwnership }
