package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Disposal says what becomes of objects that a unit no longer wants. It counts only if Render is empty.
type Disposal struct {
	// Render lists the parties whose wants must be known first.
	Render []*Party
	// Unwanted lists those that no unit on the cluster wants. Decide says whether they are deleted.
	Unwanted  []wire.OwnedObject
	Transfers []Transfer
	// Abandon lists Namespaces and CRDs that stay for good, since deleting them would take wanted objects along.
	Abandon []wire.LeftObject
	// Postponed says why some objects stay for now. They are in none of the lists.
	Postponed string
}

// Dispose passes on, or keeps for now, all that a live unit wants or may turn out to want.
func Dispose(giver *Party, others []*Party, unwanted []wire.OwnedObject) (d Disposal) {
	if at := slices.IndexFunc(unwanted, func(object wire.OwnedObject) bool { return object.IsRelease() }); at >= 0 {
		// A release's objects go or stay with it, so they are looked at only if it is to go.
		d.settle(giver, others, unwanted[at])
		if len(d.Transfers) > 0 {
			heir := &Party{Key: d.Transfers[0].To}
			return Disposal{Transfers: allObjects(giver, heir, false)}
		}
		unwanted = slices.Delete(slices.Clone(unwanted), at, at+1)
		if d.Postponed != "" {
			return d
		}
	}
	for _, other := range others {
		if len(unwanted) > 0 && !other.Leaving && other.Wants == nil && other.mayTakeFrom(giver) {
			d.Render = append(d.Render, other)
		}
	}
	if len(d.Render) == 0 {
		for _, object := range unwanted {
			d.settle(giver, others, object)
		}
	}
	return d
}

func (d *Disposal) settle(giver *Party, others []*Party, object wire.OwnedObject) {
	var heir, unknown *Party
	for _, other := range others {
		switch wanted, _ := other.wants(object.ObjectID); {
		case !other.mayTakeFrom(giver):
		case wanted && (heir == nil || heir.Upcoming || !other.Upcoming && compareRank(other, heir) < 0):
			heir = other
		case !wanted && mayInherit(other, giver, object):
			unknown = other
		}
	}
	switch {
	case heir != nil && heir.Upcoming:
		d.Postponed = fmt.Sprintf("%s is kept for %s, which waits for its turn under maxUpdate", object.ObjectID, heir.nameFor(giver))
	case heir != nil:
		d.Transfers = append(d.Transfers, Transfer{From: giver.Key, To: heir.Key, Object: object})
	case unknown != nil:
		d.Postponed = fmt.Sprintf("%s is kept while %s cannot be rendered, since that may want it", object.ObjectID, unknown.Key)
	default:
		d.settleContainer(giver, others, object)
	}
}

// mayInherit reports whether a unit that cannot be rendered may turn out to want an object. Among plain units objects move
// freely, so any may. Into or out of a chart they move rarely. There it counts only if it was edited with the change that
// removes the object, or later: a chart that has been broken for weeks holds no removal up.
func mayInherit(other, giver *Party, object wire.OwnedObject) bool {
	switch {
	case other.Leaving, other.Tenant != giver.Tenant:
		return false
	case object.IsRelease():
		return other.isHelm() && other.Release == api.ObjectID{} && other.Wants != nil && other.Wants.Unknown != 0
	case other.Wants.Unknown == Broken:
		bothPlain := !other.isHelm() && !giver.isHelm()
		return bothPlain || other.Change >= cmp.Or(object.StaleSince, giver.Change)
	}
	return other.Wants.Unknown == Fetching
}

// settleContainer keeps a Namespace or CRD from taking other units' objects along.
func (d *Disposal) settleContainer(giver *Party, others []*Party, object wire.OwnedObject) {
	if !IsContainer(object) {
		d.Unwanted = append(d.Unwanted, object)
		return
	}
	var last *Party
	for _, party := range append(slices.Clone(others), giver) {
		if staying := party.keepsIn(object, giver); len(staying) > 0 {
			d.Abandon = append(d.Abandon, wire.LeftObject{ObjectID: object.ObjectID, Reason: party.describe(staying, giver), Container: true})
			return
		}
		if party.Tenant == giver.Tenant && slices.ContainsFunc(party.Objects, func(held wire.OwnedObject) bool { return Contains(object, held.ObjectID) }) {
			last = party
		}
	}
	// The giver keeps it while it has objects in it, or two units that both wait for consent would pass it to and fro.
	if last == nil || last == giver {
		d.Unwanted = append(d.Unwanted, object)
		return
	}
	// All that is still in it is on its way out. The unit that removes the last of that removes the container too.
	d.Transfers = append(d.Transfers, Transfer{From: giver.Key, To: last.Key, Object: object, ToDelete: true})
}

// NotTheTenants stands for a profile in what a tenant is told, since it may not know of others' profiles.
const NotTheTenants = "a profile that is not the tenant's"

func (p *Party) nameFor(reader *Party) string {
	if !reader.mayTakeFrom(p) {
		return NotTheTenants
	}
	return p.String()
}

// describe names only objects that have been written. The name of another may be made from a Secret.
func (p *Party) describe(staying []api.ObjectID, to *Party) string {
	if !to.mayTakeFrom(p) {
		return "it holds objects of " + NotTheTenants
	}
	written := slices.DeleteFunc(slices.Clone(staying), func(id api.ObjectID) bool {
		return !slices.ContainsFunc(p.Objects, func(object wire.OwnedObject) bool {
			return object.ObjectID == id && (object.Fields != "" || object.IsRelease())
		})
	})
	if len(written) == 0 {
		return fmt.Sprintf("it holds objects of %s", p.Profile)
	}
	return fmt.Sprintf("it holds %s of %s", wire.NameSome(written, len(staying)), p.Profile)
}

// keepsIn lists, in order, what the party wants or leaves in place within a Namespace or CRD.
func (p *Party) keepsIn(container wire.OwnedObject, giver *Party) (kept []api.ObjectID) {
	switch {
	case !p.mayTakeFrom(giver):
		// A tenant can wish for anything, so only what it has written keeps another's container.
		for _, object := range p.Objects {
			if object.Fields != "" && (p.InPlace || !p.Leaving && !object.Stale) {
				kept = append(kept, object.ObjectID)
			}
		}
	case p.InPlace:
		for _, object := range p.Objects {
			kept = append(kept, object.ObjectID)
		}
	case !p.Leaving && p.Wants != nil:
		kept = append(slices.Collect(maps.Keys(p.Wants.Objects)), p.Release)
	}
	kept = slices.DeleteFunc(kept, func(id api.ObjectID) bool { return !Contains(container, id) })
	slices.SortFunc(kept, api.ObjectID.Compare)
	return slices.Compact(kept)
}

// Leaving lists the objects that the parties have on record and want no more. neighbours are those of them that are custom
// resources, and that other units are removing for the same change as the giver.
func Leaving(giver *Party, others []*Party) (leaving []api.ObjectID, neighbours []wire.OwnedObject) {
	for _, party := range append(slices.Clone(others), giver) {
		for _, object := range party.Objects {
			if wanted, known := party.wants(object.ObjectID); wanted || !known || party.InPlace {
				continue
			}
			leaving = append(leaving, object.ObjectID)
			if party != giver && party.Tenant == giver.Tenant && party.Active && party.Change == giver.Change && IsCustom(object.ObjectID) {
				neighbours = append(neighbours, object)
			}
		}
	}
	return leaving, neighbours
}
