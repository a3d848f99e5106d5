package schedule

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Owners knows what the units of one cluster want, as far as they have been rendered, and moves objects between them.
type Owners struct {
	units    *Units
	attempts *attempts
	// rendered has what units that are not done turned out to want, under the plan in force.
	rendered map[rendering]*ledger.Wants
	// anyUnknown says that some of those may have failed to render.
	anyUnknown bool
}

// rendering names a unit with all that its objects depend on.
type rendering struct {
	ledger.Key
	unit, view api.Digest
}

func renderingOf(t Target) rendering {
	if !t.Spec.Templated {
		return rendering{t.Key, t.Spec.Digest, ""}
	}
	return rendering{t.Key, t.Spec.Digest, t.View}
}

// Rendered takes in what a unit wants, as another unit's attempt has rendered it. With an error it is not known.
func (o *Owners) Rendered(t Target, wanted []wire.OwnedObject, failure error) {
	switch {
	case o.rendered[renderingOf(t)] != nil:
		// The unit's own attempt has said what it wants meanwhile.
	case failure != nil:
		o.note(t, o.lastWants(t, ledger.Broken))
	default:
		o.note(t, ledger.WantsOf(wanted))
	}
}

// confirm takes in what a unit's own attempt has rendered. That lets the removals go on that waited to know.
func (o *Owners) confirm(t Target, wanted []wire.OwnedObject) {
	if known := o.rendered[renderingOf(t)]; known != nil && known.Unknown != 0 {
		o.units.ReconsiderWaiting()
	}
	o.note(t, ledger.WantsOf(wanted))
}

func (o *Owners) note(t Target, wants *ledger.Wants) {
	if o.rendered == nil {
		o.rendered = map[rendering]*ledger.Wants{}
	}
	o.rendered[renderingOf(t)] = wants
	o.anyUnknown = o.anyUnknown || wants.Unknown != 0
}

// lastWants stands in for a unit that cannot be rendered. A release whose chart is the deployed one has only its values
// wrong, and is taken to want what it has.
func (o *Owners) lastWants(t Target, why ledger.WhyUnknown) *ledger.Wants {
	outcome, wanted := o.units.Outcome(t.Key), t.Spec.Release
	wants := ledger.WantsOf(outcome.Objects)
	sameChart := outcome.Release != nil && wanted != nil && wanted.Chart != "" && wanted.Chart == outcome.Release.Chart
	if !sameChart {
		wants.Unknown = why
	}
	return wants
}

// retryUnknown has the units that failed to render tried again, and reports whether there were any. A chart may have
// lacked only another unit's CRDs.
func (o *Owners) retryUnknown() bool {
	if !o.anyUnknown {
		return false
	}
	before := len(o.rendered)
	maps.DeleteFunc(o.rendered, func(_ rendering, wants *ledger.Wants) bool { return wants.Unknown != 0 })
	o.anyUnknown = false
	if len(o.rendered) == before {
		return false
	}
	o.units.ReconsiderWaiting()
	return true
}

// forgetRenderings keeps, for a new plan, only what the attempts under way have rendered themselves.
func (o *Owners) forgetRenderings() {
	maps.DeleteFunc(o.rendered, func(r rendering, wants *ledger.Wants) bool {
		attempt := o.attempts.of(r.Key)
		return attempt == nil || wants.Unknown != 0 || attempt.Inputs.Unit != r.unit
	})
}

// keepOnlyUnknown frees the memory of an idle cluster. The failures stay, so that retryUnknown still finds them.
func (o *Owners) keepOnlyUnknown() {
	maps.DeleteFunc(o.rendered, func(_ rendering, wants *ledger.Wants) bool { return wants.Unknown == 0 })
	o.rendered = maps.Collect(maps.All(o.rendered)) // A map keeps the room that it once needed.
}

// transfer moves objects between units for an attempt. It records each heir before any giver, so that a crash between
// the two forgets nothing. It cancels and returns the other attempts that may be writing what has moved.
func (o *Owners) transfer(transfers []ledger.Transfer, by *Attempt) (ousted []*Attempt) {
	if len(transfers) == 0 {
		return nil
	}
	for _, received := range groupBy(transfers, func(t ledger.Transfer) ledger.Key { return t.To }) {
		o.units.Enter(received[0].To, record.Received(received))
	}
	for _, given := range groupBy(transfers, func(t ledger.Transfer) ledger.Key { return t.From }) {
		o.units.Enter(given[0].From, record.Gave(given))
		giver := o.attempts.of(given[0].From)
		if giver != nil && giver != by && slices.ContainsFunc(given, giver.mayBeWriting) {
			o.attempts.cancel(giver)
			ousted = append(ousted, giver)
		}
	}
	o.units.ReconsiderWaiting()
	return ousted
}

func groupBy(transfers []ledger.Transfer, unitOf func(ledger.Transfer) ledger.Key) (groups [][]ledger.Transfer) {
	for _, transfer := range transfers {
		at := slices.IndexFunc(groups, func(group []ledger.Transfer) bool { return unitOf(group[0]) == unitOf(transfer) })
		if at < 0 {
			groups = append(groups, []ledger.Transfer{transfer})
		} else {
			groups[at] = append(groups[at], transfer)
		}
	}
	return groups
}

func (a *Attempt) mayBeWriting(t ledger.Transfer) bool {
	deleting := slices.ContainsFunc(a.deleting, func(object wire.OwnedObject) bool { return object.ObjectID == t.Object.ObjectID })
	// A cancelled attempt acts on an earlier plan, which may have wanted the object.
	return a.Cancelled || t.Contested || t.Object.IsRelease() || deleting
}
