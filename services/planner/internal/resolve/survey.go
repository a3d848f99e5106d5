package resolve

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Survey resolves a promotion's profileSpec against what is stored now, for the clusters of all its stages. No cluster
// gets those results. They show when the latest revision is outdated, and keep its sources and the bridge's objects wanted.
type Survey struct {
	resolver  *Resolver
	promotion api.Key
	// Each cluster is in either resultOf or stale.
	resultOf map[api.Key]*memo
	stale    map[api.Key]bool
	results  map[*memo]*surveyed
	// pending has the results that wait for content, and differing those that the latest revision would not give.
	pending, differing map[*memo]bool
}

// surveyed is what a survey knows of one result.
type surveyed struct {
	liveContent
	clusters map[api.Key]bool
}

// Survey starts one with no cluster.
func (r *Resolver) Survey(promotion api.Key) *Survey {
	return &Survey{
		resolver: r, promotion: promotion, resultOf: map[api.Key]*memo{}, stale: map[api.Key]bool{},
		results: map[*memo]*surveyed{}, pending: map[*memo]bool{}, differing: map[*memo]bool{},
	}
}

// Add may be repeated.
func (s *Survey) Add(cluster api.Key) {
	if s.resultOf[cluster] == nil {
		s.stale[cluster] = true
	}
}

// Drop takes a cluster out, if it is in.
func (s *Survey) Drop(cluster api.Key) {
	delete(s.stale, cluster)
	m := s.resultOf[cluster]
	if m == nil {
		return
	}
	delete(s.resultOf, cluster)
	delete(s.results[m].clusters, cluster)
	if len(s.results[m].clusters) == 0 {
		s.resolver.forget(m)
	}
}

// Close lets go of all that the survey reads.
func (s *Survey) Close() {
	for m := range s.results {
		s.resolver.forget(m)
	}
}

// forget follows the resolver's forgetting of one of the survey's results.
func (s *Survey) forget(m *memo) {
	for cluster := range s.results[m].clusters {
		delete(s.resultOf, cluster)
		s.stale[cluster] = true
	}
	delete(s.results, m)
	delete(s.pending, m)
	delete(s.differing, m)
}

// Stale reports whether Refresh has anything to do.
func (s *Survey) Stale() bool { return len(s.stale) > 0 }

// Refresh resolves the clusters that have no result. Latest is the key of the latest revision, with which the new
// results are compared if it has the same spec.
func (s *Survey) Refresh(spec *api.ProfileSpec, latest api.Key, sameSpec bool) {
	r := s.resolver
	for key := range s.stale {
		cluster := catalog.Lookup[*api.Cluster](r.stored, key)
		m := r.lookUp(s.promotion, cluster)
		if m == nil {
			m = s.resolve(spec, cluster, latest, sameSpec)
		}
		s.resultOf[key] = m
		s.results[m].clusters[key] = true
	}
	s.stale = map[api.Key]bool{}
}

func (s *Survey) resolve(spec *api.ProfileSpec, cluster *api.Cluster, latest api.Key, sameSpec bool) *memo {
	r := s.resolver
	run := func(surveys bool) *resolution {
		made := newResolution(r, s.promotion, spec, cluster)
		made.pinning = newPinning(r.stored, latest, surveys)
		made.run()
		return made
	}
	live := run(true)
	m, content := live.memo, live.pinning.live
	m.survey = s
	r.remember(m)
	s.results[m] = &surveyed{liveContent: content, clusters: map[api.Key]bool{}}
	if content.pending {
		s.pending[m] = true
	}
	if !sameSpec {
		return m
	}
	// An edit that changes no result, such as a new label on a ConfigMap, is no new revision. Resolving against the
	// revision also pins in it what it lacks.
	if other, lacking := content.compare(live.pinning.pins, r.stored); other || lacking {
		pinned := run(false)
		if other && pinned.memo.Revision != m.Revision {
			s.differing[m] = true
		}
	}
	return m
}

// Differs reports whether some cluster would now get something else than from the latest revision.
func (s *Survey) Differs() bool { return len(s.differing) > 0 }

// Pending reports whether some content is still on its way.
func (s *Survey) Pending() bool { return len(s.pending) > 0 }

// Capture returns the content for the next revision, and a digest of what that would deploy.
func (s *Survey) Capture(spec *api.ProfileSpec) (pins *wire.Pins, fingerprint api.Digest) {
	stored := s.resolver.stored
	pins, bridged := wire.NewPins(), isBridged(stored.Get(s.promotion))
	digests := map[api.Digest]bool{wire.DigestOf(spec): true}
	for m, result := range s.results {
		result.addTo(pins, stored, bridged, true)
		digests[m.Revision] = true
	}
	clear(s.differing)
	return pins, wire.DigestOf(slices.Sorted(maps.Keys(digests)))
}

// Surveying lists the promotions whose surveys have read any of the objects, some of them more than once.
func (r *Resolver) Surveying(keys []api.Key) (promotions []api.Key) {
	for _, key := range keys {
		for m := range r.readers[key] {
			if m.survey != nil {
				promotions = append(promotions, m.scope.profile)
			}
		}
	}
	return promotions
}
