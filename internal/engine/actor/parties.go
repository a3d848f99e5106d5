package actor

import (
	"context"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/work"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// renderKey names a unit with its inputs.
type renderKey struct {
	ledger.Key
	unit, view api.Digest
}

func renderKeyOf(key ledger.Key, spec *wire.Unit, view api.Digest) renderKey {
	if !spec.Templated {
		view = ""
	}
	return renderKey{key, spec.Digest, view}
}

// keepRendered keeps, across a new plan, only what running units have rendered themselves.
func (a *Actor) keepRendered() {
	maps.DeleteFunc(a.rendered, func(key renderKey, wants *ledger.Wants) bool {
		r := a.runs[key.Key]
		return r == nil || wants.Unknown != 0 || r.task.Inputs.Unit != key.unit
	})
}

func (a *Actor) noteRendered(key renderKey, wants *ledger.Wants) {
	if a.rendered == nil {
		a.rendered = map[renderKey]*ledger.Wants{}
	}
	a.rendered[key], a.doubting = wants, a.doubting || wants.Unknown != 0
}

// learnWants takes a run's word for what its unit wants, which ends any doubt that held a removal up.
func (r *run) learnWants(wanted []wire.OwnedObject) {
	key := renderKeyOf(r.key, r.task.Spec, r.task.View)
	if known := r.rendered[key]; known != nil && known.Unknown != 0 {
		r.epoch++
	}
	r.noteRendered(key, ledger.WantsOf(wanted))
}

// liftDoubts has the units that could not be rendered tried again. A chart may have lacked only another's CRDs.
func (a *Actor) liftDoubts() {
	if !a.doubting {
		return
	}
	before := len(a.rendered)
	a.doubting = false
	maps.DeleteFunc(a.rendered, func(_ renderKey, wants *ledger.Wants) bool { return wants.Unknown != 0 })
	if len(a.rendered) < before {
		a.epoch++
	}
}

// consult calls decide, under the lock, until it needs no more parties rendered. Rendering is done without the lock.
// With only, it leaves out the other parties that hold nothing of those names.
func (r *run) consult(ctx context.Context, only map[string]bool, decide func(me *ledger.Party, others []*ledger.Party) (render []*ledger.Party)) error {
	for {
		tasks, err := r.decideOnce(only, decide)
		if err != nil || len(tasks) == 0 {
			return err
		}
		for _, task := range tasks {
			troubles := r.client.Unanswered()
			wanted, err := task.Wants(ctx)
			if err != nil && (ctx.Err() != nil || r.client.Unanswered() != troubles) {
				return err
			}
			r.mu.Lock()
			key, wants := ledger.Key{Profile: task.Profile, Unit: task.ID}, ledger.WantsOf(wanted)
			if err != nil {
				wants = r.lastWants(key, task.Spec, ledger.Broken)
			}
			if at := renderKeyOf(key, task.Spec, task.View); r.rendered[at] == nil {
				r.noteRendered(at, wants)
			}
			r.mu.Unlock()
		}
	}
}

func (r *run) decideOnce(only map[string]bool, decide func(*ledger.Party, []*ledger.Party) []*ledger.Party) (tasks []*work.Task, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.mayBegin(); err != nil {
		return nil, err
	}
	me := &ledger.Party{Key: r.key, Leaving: r.task.Inputs.Leaving}
	var others []*ledger.Party
	toRender := map[*ledger.Party]func() *work.Task{}
	add := func(party *ledger.Party, revision *wire.Revision, spec *wire.Unit, view api.Digest) {
		if party.Key == r.key && !party.Upcoming {
			me = party
			return
		}
		if party.Unit.DeploymentType() != r.key.Unit.DeploymentType() {
			return // Its objects are on another cluster.
		}
		others = append(others, party)
		if party.Wants == nil {
			toRender[party] = func() *work.Task { return r.newTask(party.Key, revision, spec, view) }
		}
	}
	pairs, named := r.concernedBy(r.key, only), func(h wire.OwnedObject) bool { return only[h.Name] }
	for i := range pairs {
		pair := &pairs[i]
		for j := range pair.Units {
			u := standing{pair, &pair.Units[j]}
			concerned := only == nil || u.Outcome != nil && slices.ContainsFunc(u.Outcome.Objects, named) || u.ID == r.key.Unit && pair.Job.Profile == r.key.Profile
			if concerned && (u.Spec == nil || u.Spec.Checks == nil) {
				add(r.partyOf(u), pair.Revision, u.Spec, pair.Job.View)
			}
		}
		if only != nil {
			continue
		}
		if next := r.revision[pair.Job.Next]; next != nil {
			for j := range next.Units {
				if spec := &next.Units[j]; spec.Checks == nil {
					party := r.liveParty(pair.Job, next, spec, pair.Job.NextView)
					party.Upcoming = true
					add(party, next, spec, pair.Job.NextView)
				}
			}
		}
	}
	for _, note := range r.plan.Refused {
		others = append(others, &ledger.Party{Key: ledger.Key{Profile: note.Key}, Passive: true, Wants: &ledger.Wants{}})
	}
	for _, party := range decide(me, others) {
		tasks = append(tasks, toRender[party]())
	}
	return tasks, nil
}

func (r *run) partyOf(u standing) *ledger.Party {
	job := u.pair.Job
	party := &ledger.Party{Key: ledger.Key{Profile: job.Profile, Unit: u.ID}, Change: job.Change, Leaving: true}
	if !u.Inputs.Leaving {
		party = r.liveParty(job, u.pair.Revision, u.Spec, job.View)
	} else if u.pair.Revision != nil {
		party.Tier = u.pair.Revision.Tier
	}
	if u.Outcome != nil {
		party.Objects = u.Outcome.Objects
	}
	party.InPlace = u.Inputs.LeaveInPlace && !u.Inputs.DryRun
	party.Active = u.Turn && !u.Lasting || u.Done
	switch {
	case u.Inputs.DryRun:
		// It keeps what it has, and takes nothing.
		party.Passive, party.Leaving, party.Wants, party.Release = true, false, ledger.WantsOf(party.Objects), api.ObjectID{}
		for id := range party.Wants.Objects {
			if id.IsRelease() {
				party.Release = id
			}
		}
	case u.Done:
		party.Wants = ledger.WantsOf(party.Objects)
	}
	return party
}

func (a *Actor) liveParty(job *wire.Job, revision *wire.Revision, spec *wire.Unit, view api.Digest) *ledger.Party {
	party := &ledger.Party{Key: ledger.Key{Profile: job.Profile, Unit: spec.ID}, Change: job.Change, Tier: revision.Tier}
	if spec.Manifests != nil {
		party.ReferenceTier = spec.Manifests.Tier
	}
	if spec.Release != nil {
		party.Release = api.ReleaseID(spec.Release.Namespace, spec.Release.Name)
	}
	switch {
	case spec.Hold == nil:
		party.Wants = a.rendered[renderKeyOf(party.Key, spec, view)]
	case spec.Hold.State == api.StatePending:
		party.Wants = a.lastWants(party.Key, spec, ledger.Fetching)
	case spec.Hold.State == api.StateFailed:
		party.Wants = a.lastWants(party.Key, spec, ledger.Broken)
	default:
		party.Wants = a.lastWants(party.Key, spec, 0)
	}
	return party
}

// lastWants stands in for a unit that cannot be rendered. A release whose chart is the deployed one has only its
// values wrong, and is nobody's heir.
func (a *Actor) lastWants(key ledger.Key, spec *wire.Unit, doubt ledger.WhyUnknown) *ledger.Wants {
	o := a.outcome(key)
	wants := ledger.WantsOf(o.Objects)
	if o.Release == nil || spec.Release == nil || spec.Release.Chart == "" || spec.Release.Chart != o.Release.Chart {
		wants.Unknown = doubt
	}
	return wants
}
