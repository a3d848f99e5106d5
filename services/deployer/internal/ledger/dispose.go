package ledger

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/wire"
)

// Disposal says what becomes of objects that a unit no longer wants. It stands only if Render is empty.
type Disposal struct {
	// Render lists the parties whose wants must be known first.
	Render    []*Party
	Delete    []wire.Holding
	Transfers []Transfer
	// Abandon lists Namespaces and CRDs that stay for good, since deleting them would take wanted objects along.
	Abandon []wire.Holding
	// Held says why some objects stay for now. They are in none of the lists.
	Held string
}

// Dispose deletes only what no live unit wants, or may turn out to want.
func Dispose(giver *Party, others []*Party, unwanted []wire.Holding) (d Disposal) {
	if at := slices.IndexFunc(unwanted, func(h wire.Holding) bool { return h.IsRelease() }); at >= 0 {
		// A release's objects share its fate, so they are looked at only if it is to go.
		if d.settle(giver, others, unwanted[at]); len(d.Transfers) > 0 {
			heir := &Party{Key: d.Transfers[0].To}
			return Disposal{Transfers: everything(giver, heir, false)}
		}
		if unwanted = slices.Delete(slices.Clone(unwanted), at, at+1); d.Held != "" {
			return d
		}
	}
	for _, other := range others {
		if len(unwanted) > 0 && !other.Leaving && other.Wants == nil {
			d.Render = append(d.Render, other)
		}
	}
	if len(d.Render) == 0 {
		for _, h := range unwanted {
			d.settle(giver, others, h)
		}
	}
	return d
}

func (d *Disposal) settle(giver *Party, others []*Party, h wire.Holding) {
	var heir, doubtful *Party
	for _, other := range others {
		switch wanted, _ := other.wants(h.ObjectID); {
		case wanted && (heir == nil || heir.Upcoming || !other.Upcoming && compareRank(other, heir) < 0):
			heir = other
		case !wanted && mayInherit(other, giver, h):
			doubtful = other
		}
	}
	switch {
	case heir != nil && heir.Upcoming:
		d.Held = fmt.Sprintf("%s is kept for %s, which waits for its turn under maxUpdate", h.ObjectID, heir.Key)
	case heir != nil:
		d.Transfers = append(d.Transfers, Transfer{From: giver.Key, To: heir.Key, Holding: h})
	case doubtful != nil:
		d.Held = fmt.Sprintf("%s is kept while %s cannot be rendered, since that may want it", h.ObjectID, doubtful.Key)
	default:
		d.settleContainer(giver, others, h)
	}
}

// mayInherit judges a unit that cannot be rendered. Objects move freely among plain units. Into or out of a chart they
// move rarely, and then with the change that removes them or after it; an older failure holds no such removal up.
func mayInherit(other, giver *Party, h wire.Holding) bool {
	switch {
	case other.Leaving:
		return false
	case h.IsRelease():
		return other.isHelm() && other.Release == wire.ObjectID{} && other.Wants != nil && other.Wants.Doubt != 0
	case other.Wants.Doubt == Broken:
		return !other.isHelm() && !giver.isHelm() || other.Change >= cmp.Or(h.StaleSince, giver.Change)
	}
	return other.Wants.Doubt == Fetching
}

// settleContainer keeps a Namespace or CRD from taking other objects along.
func (d *Disposal) settleContainer(giver *Party, others []*Party, h wire.Holding) {
	switch {
	case h.Spared:
		d.Abandon = append(d.Abandon, h)
		return
	case h.Defines == "" && !h.IsNamespace():
		d.Delete = append(d.Delete, h)
		return
	}
	contains := func(id wire.ObjectID) bool { return Contains(h, id) }
	var last *Party
	for _, party := range append(slices.Clone(others), giver) {
		if wantsAny(party, contains) {
			d.Abandon = append(d.Abandon, h)
			return
		}
		if party != giver && slices.ContainsFunc(party.Holdings, func(held wire.Holding) bool { return contains(held.ObjectID) }) {
			last = party
		}
	}
	if last == nil {
		d.Delete = append(d.Delete, h)
		return
	}
	// What is still in it is on its way out too, and the unit that takes that off takes the container after it.
	d.Transfers = append(d.Transfers, Transfer{From: giver.Key, To: last.Key, Holding: h, Leaves: true})
}

// Contains reports whether deleting a holding would delete another object with it.
func Contains(h wire.Holding, id wire.ObjectID) bool {
	return h.IsNamespace() && id.Namespace == h.Name || h.Defines != "" && h.Defines == schema.GroupKind{Group: id.Group, Kind: id.Kind}.String()
}

func wantsAny(party *Party, such func(wire.ObjectID) bool) bool {
	if party.Leaving || party.Wants == nil {
		return false
	}
	for id := range party.Wants.Objects {
		if such(id) {
			return true
		}
	}
	return such(party.Release)
}
