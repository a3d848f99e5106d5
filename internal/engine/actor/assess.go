package actor

import (
	"iter"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// assessment is where the cluster's work stands.
type assessment struct {
	pairs []progress.Pair
	units map[ledger.Key]standing
	// stale says that anything may have changed, and moved lists the profiles of which only outcomes have.
	stale bool
	moved []api.Key
	// changed lists the pairs that the next step is to look at, unless it is to look at all.
	changed []*progress.Pair
	all     bool

	// places finds a profile's pair, and dependents those that wait for it. Both are nil while a job leaves, since
	// a withdrawal looks at the whole plan.
	places     map[api.Key]int
	dependents map[api.Key][]api.Key
	// holders has the pair that holds, or has held, objects of a name, or nil if several have.
	holders map[string]*progress.Pair
	// fickle says that some unit is or was a check or a removal, which outcomes alone can call off.
	fickle bool
}

// standing is a unit with its pair.
type standing struct {
	pair *progress.Pair
	*progress.Unit
}

func (a *Actor) facts() progress.Facts {
	return progress.Facts{Plan: a.plan, Outcomes: a.outcomes, Report: &a.report, Revision: func(d api.Digest) *wire.Revision { return a.revision[d] }}
}

// assess brings pairs and units up to date.
func (a *Actor) assess() {
	if a.stale || len(a.moved) > 0 && a.places == nil {
		a.assessAll()
	}
	for len(a.moved) > 0 {
		profile := a.moved[0]
		a.moved = a.moved[1:]
		if at, listed := a.places[profile]; listed {
			a.reassess(&a.pairs[at])
		}
	}
}

func (a *Actor) noteMoved(profile api.Key) {
	if !slices.Contains(a.moved, profile) {
		a.moved = append(a.moved, profile)
	}
}

func (a *Actor) assessAll() {
	a.assessment = assessment{
		pairs: progress.Assess(a.facts()), all: true,
		units: make(map[ledger.Key]standing, len(a.plan.Jobs)), holders: make(map[string]*progress.Pair, len(a.plan.Jobs)),
	}
	if !slices.ContainsFunc(a.plan.Jobs, func(job wire.Job) bool { return job.IsLeaving() }) {
		a.places, a.dependents = make(map[api.Key]int, len(a.pairs)), map[api.Key][]api.Key{}
	}
	for i := range a.pairs {
		pair := &a.pairs[i]
		a.index(pair)
		if a.places == nil {
			continue
		}
		a.places[pair.Job.Profile] = i
		for _, prerequisite := range pair.Job.DependsOn {
			a.dependents[prerequisite] = append(a.dependents[prerequisite], pair.Job.Profile)
		}
	}
}

func (a *Actor) reassess(pair *progress.Pair) {
	profile, wasReady := pair.Job.Profile, pair.Ready
	for i := range pair.Units {
		delete(a.units, ledger.Key{Profile: profile, Unit: pair.Units[i].ID})
	}
	*pair = progress.Reassess(a.facts(), pair.Job, func(key api.Key) (*wire.Job, bool) {
		if at, listed := a.places[key]; listed {
			return a.pairs[at].Job, a.pairs[at].Ready
		}
		return nil, false
	})
	if !a.all && !slices.Contains(a.changed, pair) {
		a.changed = append(a.changed, pair)
	}
	a.index(pair)
	if pair.Ready != wasReady {
		for _, dependent := range a.dependents[profile] {
			a.noteMoved(dependent)
		}
	}
}

func (a *Actor) index(pair *progress.Pair) {
	for i := range pair.Units {
		u := &pair.Units[i]
		a.units[ledger.Key{Profile: pair.Job.Profile, Unit: u.ID}] = standing{pair, u}
		a.fickle = a.fickle || u.Inputs.Leaving || u.Spec.Checks != nil
		if u.Outcome != nil {
			for j := range u.Outcome.Objects {
				a.noteHolder(u.Outcome.Objects[j].Name, pair)
			}
		}
	}
}

func (a *Actor) noteHolder(name string, pair *progress.Pair) {
	if holder, held := a.holders[name]; !held {
		a.holders[name] = pair
	} else if holder != pair {
		a.holders[name] = nil
	}
}

// concernedBy lists the pairs that may hold objects of some names, and a unit's own. With no names, it lists all.
func (a *Actor) concernedBy(key ledger.Key, names map[string]bool) []progress.Pair {
	at, placed := a.places[key.Profile]
	if !placed || names == nil {
		return a.pairs
	}
	for name := range names {
		if holder, held := a.holders[name]; held && holder != &a.pairs[at] {
			return a.pairs
		}
	}
	return a.pairs[at : at+1]
}

// attended lists the pairs that the step is to look at. So the end of one unit costs the same however many there are.
func (a *Actor) attended() []*progress.Pair {
	if !a.all {
		return a.changed
	}
	pairs := make([]*progress.Pair, len(a.pairs))
	for i := range pairs {
		pairs[i] = &a.pairs[i]
	}
	return pairs
}

// attendedUnits yields their units.
func (a *Actor) attendedUnits() iter.Seq2[ledger.Key, standing] {
	return func(yield func(ledger.Key, standing) bool) {
		for _, pair := range a.attended() {
			for i := range pair.Units {
				if !yield(ledger.Key{Profile: pair.Job.Profile, Unit: pair.Units[i].ID}, standing{pair, &pair.Units[i]}) {
					return
				}
			}
		}
	}
}
