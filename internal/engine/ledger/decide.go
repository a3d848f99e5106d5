package ledger

import (
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Purpose says why an object would be deleted.
type Purpose int

// The purposes.
const (
	// Prune is for what a unit no longer wants: an edit, a withdrawal, an uninstall or the undoing of a failed action.
	Prune Purpose = iota + 1
	// Replace is for force, which makes the object again at once.
	Replace
	// Hook is for a chart's hook, by its delete policy or to run it again, and for the Job of a check.
	Hook
)

// LiveState is what the cluster has of an object. The zero value says that there is none.
type LiveState struct {
	Exists bool
	// Ours says that the object carries the unit's mark.
	Ours bool
	// Keep is the mark that asks for it to be kept, if it has one.
	Keep string
	// Found is set on a Namespace that was there before the unit named it.
	Found bool
	// Shared says that other clusters' Local units have it too.
	Shared bool
	// Volume says that deleting it takes a volume's data along.
	Volume      bool
	Terminating bool
	Finalizers  []string
}

// Candidate is an object that a unit would delete.
type Candidate struct {
	wire.OwnedObject
	Live LiveState
	// Fresh says that the attempt which is being undone has made the object.
	Fresh bool
	// Edited says that it is the user's own edit which calls for its replacement.
	Edited bool
	// Contents is nil until a Namespace or CRD has been looked into.
	Contents *Contents
}

// Permissions say what a unit has been allowed to delete.
type Permissions struct {
	Unit Key
	// Consent may be nil.
	Consent *wire.Consent
	// DeleteVolumes is the profile's consent ahead of time.
	DeleteVolumes bool
	// Withdrawal says that the whole profile leaves the cluster.
	Withdrawal bool
	// Repair says that the work only repairs drift.
	Repair bool
	// Reinstall says that an uninstall is finished only so that the release can be installed again.
	Reinstall bool
}

// Removal is all that bears on some deletions of one unit.
type Removal struct {
	Permissions
	Purpose    Purpose
	Candidates []Candidate
	// Size is how many objects the unit has on record, and Emptied says that it wants none of them.
	Size    int
	Emptied bool
	// Twins gives the objects that another registration of the API server wants.
	Twins map[api.ObjectID]api.Key
	// Recorded lists what any unit has yet to remove. A Namespace or CRD goes after what it holds of that.
	Recorded []api.ObjectID
	// Neighbours are the custom resources that other units are removing for the same change.
	Neighbours []Candidate
}

// Action is what becomes of a candidate.
type Action int

// The actions.
const (
	// Forget is for what is gone already, or is not the unit's.
	Forget Action = iota + 1
	// Leave keeps the object for good. The unit no longer answers for it.
	Leave
	// Hold keeps it until one of the decision's requests is answered.
	Hold
	// Later deletes it once other objects have gone.
	Later
	// Inspect needs the contents of a Namespace or CRD first.
	Inspect
	// Delete is the only action on which a deletion may be sent.
	Delete
)

// Step is what is to be done with one candidate.
type Step struct {
	Candidate
	Action Action
	// Reason says why it is left.
	Reason string
	// NeedsPermit and NeedsConsent say what it is held for.
	NeedsPermit, NeedsConsent bool
}

// Goes reports whether the object is on its way out, now or when its hold ends.
func (s Step) Goes() bool { return s.Action != Forget && s.Action != Leave }

// IsDue reports whether the step is to be taken now.
func (s Step) IsDue() bool { return s.Action != Hold && s.Action != Later }

// NewlyPermitted lists the objects that go and need no permit, and that the record does not have as permitted yet.
func (d Decision) NewlyPermitted() map[api.ObjectID]bool {
	permitted := map[api.ObjectID]bool{}
	for _, step := range d.Steps {
		if step.Goes() && !step.NeedsPermit && !step.Permitted && !step.IsRelease() {
			permitted[step.ObjectID] = true
		}
	}
	return permitted
}

// Decision has a step for each candidate, in their order, and what must be answered before the held ones go.
type Decision struct {
	Steps    []Step
	Requests []contract.DeletionRequest
}

// Decide settles every deletion on a cluster, and `tender plan` prints what it says. The candidates are objects that no
// other unit on the cluster wants: see Dispose. What it cannot find out about, it does not delete.
func Decide(r Removal) Decision {
	d := Decision{Steps: make([]Step, len(r.Candidates))}
	for i, c := range r.Candidates {
		d.Steps[i] = r.judge(c)
	}
	d.followRelease()
	if r.Purpose == Prune {
		d.holdMajorLoss(r)
	}
	d.holdVolumes(r)
	if r.Purpose == Prune {
		d.awaitFinalizers(r)
		d.order(r)
	}
	return d
}

// judge decides on an object by itself, before the other candidates count.
func (r Removal) judge(c Candidate) Step {
	leave := func(format string, args ...any) Step {
		return Step{Candidate: c, Action: Leave, Reason: fmt.Sprintf(format, args...)}
	}
	twin, wanted := r.twinOf(c.OwnedObject)
	switch {
	case !c.Live.Exists, !c.Live.Ours:
		return Step{Candidate: c, Action: Forget}
	case c.Live.Terminating:
		return Step{Candidate: c, Action: Delete}
	case r.Purpose == Replace && r.Repair:
		return leave("this is a repair of drift")
	case r.Purpose == Replace && !c.Edited:
		return leave("the field was changed on the cluster, and not in the source")
	case wanted:
		return leave("the cluster %s, which is the same API server, wants it", twin.Path())
	case c.Live.Shared && r.Purpose == Prune:
		return leave("Local units of other clusters want it")
	case c.Live.Keep != "" && (r.Purpose != Hook || !RunsOnce(c.ObjectID)):
		return leave("it has the mark %s", c.Live.Keep)
	case r.Reinstall && (c.Live.Volume || IsContainer(c.OwnedObject)):
		return Step{Candidate: c, Action: Later} // The install shows whether it is wanted.
	case !IsContainer(c.OwnedObject):
		return Step{Candidate: c, Action: Delete}
	case r.Purpose != Prune:
		return leave("it may hold other objects")
	case c.Live.Found:
		return leave("it was there before Tender deployed it")
	case r.Unit.Unit.DeploymentType() == api.DeploymentLocal:
		return leave("it is in the management cluster, where other clusters' objects may need it")
	case c.Contents != nil && c.Contents.Unknown != "":
		return leave("what it holds cannot be found out: %s", c.Contents.Unknown)
	case c.Contents != nil && len(c.Contents.Staying) > 0:
		return leave("it holds %s", wire.NameSome(c.Contents.Staying, len(c.Contents.Staying)))
	}
	return Step{Candidate: c, Action: Delete}
}

// twinOf finds a twin that wants the object, or something in it.
func (r Removal) twinOf(object wire.OwnedObject) (twin api.Key, wanted bool) {
	twin, wanted = r.Twins[object.ObjectID]
	if wanted || !IsContainer(object) {
		return twin, wanted
	}
	for id, other := range r.Twins {
		if Contains(object, id) && (!wanted || other.Compare(twin) < 0) {
			twin, wanted = other, true
		}
	}
	return twin, wanted
}

// followRelease keeps the objects of a release that stays.
func (d *Decision) followRelease() {
	at := slices.IndexFunc(d.Steps, func(step Step) bool { return step.IsRelease() && step.Live.Exists && !step.Goes() })
	if at < 0 {
		return
	}
	for i := range d.Steps {
		if i != at {
			d.Steps[i].Action, d.Steps[i].Reason = Forget, ""
		}
	}
}

// order deletes in three waves, and puts off all but the first that has anything to delete. Custom resources go first,
// while their operator is still there. The other objects follow, and Namespaces and CRDs come last.
func (d *Decision) order(r Removal) {
	first := containerWave
	for _, step := range d.Steps {
		if step.Action == Delete && !step.IsRelease() {
			first = min(first, waveOf(step.OwnedObject))
		}
	}
	for i := range d.Steps {
		step := &d.Steps[i]
		switch {
		case step.Action != Delete || step.IsRelease():
		case waveOf(step.OwnedObject) > first:
			step.Action = Later
		case !IsContainer(step.OwnedObject) || step.Live.Terminating:
		case slices.ContainsFunc(r.Recorded, func(id api.ObjectID) bool { return Contains(step.OwnedObject, id) }):
			step.Action = Later
		case step.Contents == nil:
			step.Action = Inspect
		}
	}
}
