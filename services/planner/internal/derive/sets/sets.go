// Package sets makes the choice of each ClusterSet and Set, and stores it in the set's status. It does no I/O, and time
// is an input.
//
// An edit fills or shrinks a set in its own change (derive.go). Reports only make a set say that a cluster is down. The
// cluster is replaced after a roll call, in which the workers probe the candidates anew (failover.go).
package sets

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// Sets knows each stored set's candidates, so that no report and no edit of a cluster costs a look at all clusters.
type Sets struct {
	stored *catalog.Catalog
	fleet  *state.Fleet
	// byNamespace has the ClusterSets under "".
	byNamespace map[string]map[api.Key]*tracked
	// failingOver has the sets whose stored condition asks for a roll call.
	failingOver map[api.Key]*tracked
	// served is the fleet's, as of the last Review.
	served map[api.Shard]bool
}

// tracked is one stored set.
type tracked struct {
	set        *api.Set
	candidates catalog.Candidates
	// members has each candidate, with its health at the last Review of its report.
	members map[api.Key]health
	chosen  map[api.Key]bool
	pace    pace
}

// heeds reports whether a change of a cluster may bear on the set. A set that is full and well looks only at those that it has chosen.
func (t *tracked) heeds(cluster api.Key) bool {
	return t.chosen[cluster] || readiness(t.set).Reason != api.ReasonChosen
}

// New reads the stored sets. The caller passes each later change on to Touch.
func New(stored *catalog.Catalog, fleet *state.Fleet) *Sets {
	s := &Sets{stored: stored, fleet: fleet, byNamespace: map[string]map[api.Key]*tracked{}, failingOver: map[api.Key]*tracked{}}
	for key := range stored.All(api.KindClusterSet, api.KindSet) {
		s.track(key)
	}
	return s
}

// Touch notes that stored objects have changed.
func (s *Sets) Touch(keys ...api.Key) {
	for _, key := range keys {
		switch {
		case key.Kind.IsSet():
			s.track(key)
		case key.Kind.IsCluster():
			for _, t := range s.reaching(key) {
				delete(t.members, key)
				if t.candidates.Has(key, s.stored.Get(key)) {
					t.members[key] = unread
				}
			}
		}
	}
}

func (s *Sets) get(key api.Key) *tracked { return s.byNamespace[key.Namespace][key] }

func (s *Sets) track(key api.Key) {
	entry, t := s.stored.Get(key), s.get(key)
	delete(s.failingOver, key)
	if entry == nil {
		delete(s.byNamespace[key.Namespace], key)
		return
	}
	set := entry.Object.(*api.Set)
	if t == nil || t.set.UID != set.UID {
		t = &tracked{set: &api.Set{}}
		if s.byNamespace[key.Namespace] == nil {
			s.byNamespace[key.Namespace] = map[api.Key]*tracked{}
		}
		s.byNamespace[key.Namespace][key] = t
	}
	if t.set.Generation != set.Generation {
		t.candidates, t.members = catalog.CandidatesOf(set), map[api.Key]health{}
		for _, cluster := range t.candidates.In(s.stored) {
			t.members[cluster] = unread
		}
	}
	t.pace.follow(readiness(t.set), readiness(set))
	t.set, t.chosen = set, map[api.Key]bool{}
	for _, cluster := range set.Chosen() {
		t.chosen[cluster] = true
	}
	if readiness(set).Reason == api.ReasonFailingOver && !isFollowed(entry) {
		s.failingOver[key] = t
	}
}

// isFollowed reports whether Sveltos makes the set's choice.
func isFollowed(set *catalog.Entry) bool { return set.Origin != nil && set.Origin.Shared }

// reaching lists the sets of which a cluster could be a candidate.
func (s *Sets) reaching(cluster api.Key) []*tracked {
	return slices.AppendSeq(slices.Collect(maps.Values(s.byNamespace[""])), maps.Values(s.byNamespace[cluster.Namespace]))
}

// Review brings up to date the sets on which some reports bear. The fleet and the draft must have taken them in.
func (s *Sets) Review(d *change.Draft, reports map[api.Key]*wire.Report) {
	if s.stored.Count(api.KindClusterSet)+s.stored.Count(api.KindSet) == 0 {
		return
	}
	due := map[api.Key]bool{}
	// A shard that gains or loses its last worker changes the health of its clusters with no report.
	// Nil stands for all shards, and an empty map for none.
	if (s.served == nil) != (s.fleet.Served == nil) || !maps.Equal(s.served, s.fleet.Served) {
		s.served = s.fleet.Served
		for key := range s.stored.All(api.KindClusterSet, api.KindSet) {
			due[key] = true
			for cluster := range s.get(key).members {
				s.get(key).members[cluster] = unread
			}
		}
	}
	for cluster := range reports {
		now := s.look(cluster, d.Current(cluster)).health
		for _, t := range s.reaching(cluster) {
			if last, isMember := t.members[cluster]; isMember && last != now {
				t.members[cluster] = now
				if t.heeds(cluster) {
					due[api.KeyOf(t.set)] = true
				}
			}
		}
	}
	if len(due) == 0 {
		return
	}
	clusters := touchedClusters(d)
	for _, key := range state.Sorted(due) {
		s.derive(d, key, clusters)
	}
}
