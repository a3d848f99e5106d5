package classifiers

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

const (
	// A turn may be the effect of the last one if it comes within these times. Removing an add-on is quicker than installing it.
	afterRemoval = 10 * time.Minute
	afterInstall = time.Hour
	// freeRemovals is how many removals in a run of such turns go ahead at once.
	freeRemovals = 2
	// trialDelay is how long the next one waits. If the answer then turns back again, it has followed Tender and not the clock.
	trialDelay = 10 * time.Minute
)

// turn is a known answer to a classifier's constraints.
type turn struct {
	match bool
	// removes says that following the answer would take an add-on off the cluster.
	removes bool
	now     time.Time
	// mayEndWait is false in a user's change, whose consent must not cover a removal that is only due.
	mayEndWait bool
}

// ends reports whether a wait is over. A zero time is no wait.
func (t turn) ends(until time.Time) bool { return t.mayEndWait && isOver(until, t.now) }

// follow returns the next verdict. Only a turn that removes is ever refused, so a stop leaves the add-on in place.
func (t turn) follow(last wire.Classification) wire.Classification {
	next := last
	switch flap := last.Flap; {
	case t.match == last.Match && flap.IsStopped():
		next.Flap = t.cameBack(flap)
	case t.match == last.Match:
	case !flap.IsStopped():
		next.Flap = t.count(flap)
	case t.ends(flap.Until):
		next.Flap = wire.Flap{Removals: flap.Removals + 1, Turned: t.now, Removed: true}
	}
	if !next.Flap.IsStopped() {
		next.Match = t.match
	}
	return next
}

// count takes in a turn of a classifier that is running.
func (t turn) count(last wire.Flap) wire.Flap {
	window := afterInstall
	if last.Removed {
		window = afterRemoval
	}
	if t.now.Sub(last.Turned) > window {
		last = wire.Flap{}
	}
	switch {
	case !t.removes && last.Removals == 0:
		return wire.Flap{}
	case !t.removes:
		return wire.Flap{Removals: last.Removals, Turned: t.now}
	case last.Removals < freeRemovals:
		return wire.Flap{Removals: last.Removals + 1, Turned: t.now, Removed: true}
	case last.Removals == freeRemovals:
		return wire.Flap{Removals: last.Removals, Stopped: t.now, Until: t.now.Add(trialDelay)}
	}
	return wire.Flap{Removals: last.Removals, Stopped: t.now}
}

// cameBack ends a stop, since the answer has changed with no help from Tender. That earns another trial, unless the
// add-on may still have been starting.
func (t turn) cameBack(last wire.Flap) wire.Flap {
	if t.now.Sub(last.Stopped) > trialDelay {
		last.Removals = freeRemovals
	}
	return wire.Flap{Removals: last.Removals, Turned: t.now}
}

func isOver(until, now time.Time) bool { return !until.IsZero() && !now.Before(until) }

// effects tells what other labels would do to a cluster's add-ons.
type effects struct {
	stored *catalog.Catalog
	fleet  *state.Fleet
	// profiles are those that select on a classifier's label.
	profiles func() []*catalog.Profile
}

func newEffects(stored *catalog.Catalog, fleet *state.Fleet, classifiers []*catalog.Classifier) *effects {
	return &effects{stored: stored, fleet: fleet, profiles: sync.OnceValue(func() (reading []*catalog.Profile) {
		for _, entry := range stored.All(api.KindClusterProfile, api.KindProfile) {
			if entry.Object.(*api.Profile).Spec.ClusterSelector == nil {
				continue
			}
			p := catalog.NewProfile(entry)
			if slices.ContainsFunc(classifiers, func(c *catalog.Classifier) bool { return c.Reads(p.Selector) }) {
				reading = append(reading, p)
			}
		}
		return reading
	})}
}

// removes reports whether a turn to match, or away from it, may take an add-on off the cluster.
func (e *effects) removes(cluster *api.Cluster, before, after labels.Set, match bool) bool {
	if maps.Equal(before, after) {
		return false
	}
	key, was, would := api.KeyOf(cluster), *cluster, *cluster
	was.Labels, would.Labels = before, after
	gains := false
	for _, p := range e.profiles() {
		had, has := p.Matches(key, &was), p.Matches(key, &would)
		if had && !has {
			return true
		}
		gains = gains || has && !had
	}
	return !gains && !match && e.mayReadLabels(key)
}

// mayReadLabels reports whether a set, a trigger or a template could act on a cluster's labels.
func (e *effects) mayReadLabels(cluster api.Key) bool {
	if e.stored.Count(api.KindClusterSet)+e.stored.Count(api.KindSet)+e.stored.Count(api.KindEventTrigger) > 0 {
		return true
	}
	plan := e.fleet.Plans[cluster]
	return plan != nil && slices.ContainsFunc(plan.Jobs, func(job wire.Job) bool { return job.View != "" })
}
