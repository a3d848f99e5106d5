package schedule

import (
	"slices"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
)

// pairIndex lets the work on one unit pass over the pairs that cannot bear on it, however many the cluster has.
type pairIndex struct {
	// byName gives, for each name, the position of the pair that owns or has owned an object of that name. It is made
	// when it is first needed.
	byName map[string]int
	// traits has an entry for each pair.
	traits []pairTraits
	// unreported counts the changes, since the report was made, of pairs that it tells of.
	unreported int
}

// severalOwners stands in byName for more than one position.
const severalOwners = -1

type pairTraits struct {
	// reported says that the report tells of the pair.
	reported bool
	// bearsOnRemovals says that the pair may matter to the removal of an object that it does not have on record.
	bearsOnRemovals bool
}

func (x *pairIndex) note(pair *progress.Pair) {
	traits := pairTraits{reported: pair.Failing || pair.Job.Awaited() || pair.Job.Staged, bearsOnRemovals: pair.Job.Next != ""}
	for i := range pair.Units {
		u := &pair.Units[i]
		// It may turn out to want the object.
		traits.bearsOnRemovals = traits.bearsOnRemovals || !u.Done && !u.Inputs.Leaving
		if u.Outcome == nil {
			continue
		}
		traits.reported = traits.reported || u.Outcome.Changed != "" || len(u.Outcome.Requests) > 0
		// An operator stays until such a custom resource has gone.
		leaves := func(object wire.OwnedObject) bool {
			return (object.Stale || u.Inputs.Leaving) && ledger.IsCustom(object.ObjectID)
		}
		traits.bearsOnRemovals = traits.bearsOnRemovals || slices.ContainsFunc(u.Outcome.Objects, leaves)
	}
	if traits.reported || x.traits[pair.Position].reported {
		x.unreported++
	}
	x.traits[pair.Position] = traits
	if x.byName != nil {
		x.noteNames(pair)
	}
}

// touch notes a change that shows in no pair, such as the end of an attempt.
func (x *pairIndex) touch(position int) {
	if position < len(x.traits) && x.traits[position].reported {
		x.unreported++
	}
}

func (x *pairIndex) noteNames(pair *progress.Pair) {
	for i := range pair.Units {
		if pair.Units[i].Outcome == nil {
			continue
		}
		for _, object := range pair.Units[i].Outcome.Objects {
			if owner, known := x.byName[object.Name]; !known {
				x.byName[object.Name] = pair.Position
			} else if owner != pair.Position {
				x.byName[object.Name] = severalOwners
			}
		}
	}
}

// othersMayOwn reports whether any pair but one may own an object that has the name of one of these.
func (x *pairIndex) othersMayOwn(pairs []progress.Pair, own int, objects []wire.OwnedObject) bool {
	if x.byName == nil {
		x.byName = make(map[string]int, len(pairs))
		for i := range pairs {
			x.noteNames(&pairs[i])
		}
	}
	return slices.ContainsFunc(objects, func(object wire.OwnedObject) bool {
		owner, known := x.byName[object.Name]
		return known && owner != own
	})
}
