package fleet

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// scope is the work that a ProgressQuery asks about.
type scope struct {
	fleet *Fleet
	// named is empty for the whole fleet.
	named  map[api.Key]bool
	change api.ChangeNumber
	// uses has the revisions that use a named object.
	uses map[api.Digest]bool
	// profiles are those of which some pair may be asked about, and everyProfile says that all are named.
	profiles     []*reach
	everyProfile bool
	summaries    bool
}

func (f *Fleet) newScope(query contract.ProgressQuery) *scope {
	s := &scope{fleet: f, named: make(map[api.Key]bool, len(query.Objects)), change: query.Change, uses: map[api.Digest]bool{}, everyProfile: true}
	for _, key := range query.Objects {
		s.named[key], s.summaries = true, s.summaries || key.Kind == api.KindClusterSummary
	}
	if len(s.named) == 0 {
		return s
	}
	for key, r := range f.profiles {
		asked := s.named[key] || s.summaries || s.change != 0 && r.changes[s.change] > 0
		for digest := range r.revisions {
			// A revision that cannot be read may use anything.
			if revision := f.revision(digest); revision == nil && digest != "" || revision != nil && slices.ContainsFunc(revision.Uses, s.names) {
				s.uses[digest], asked = true, true
			}
		}
		s.everyProfile = s.everyProfile && s.named[key]
		if asked {
			s.profiles = append(s.profiles, r)
		}
	}
	return s
}

func (s *scope) names(key api.Key) bool { return s.named[key] }

// reads reports whether the work in question may change with a source.
func (s *scope) reads(source api.Key) bool {
	if len(s.named) == 0 || s.named[source] {
		return true
	}
	for _, r := range s.profiles {
		for digest := range r.revisions {
			if revision := s.fleet.revision(digest); revision != nil && slices.Contains(revision.Uses, source) {
				return true
			}
		}
	}
	return false
}

// members returns, in order, at least the clusters that are asked about or not settled. A change to a few clusters
// then costs the same in a fleet of any size.
func (s *scope) members() []*member {
	f, found, elsewhere := s.fleet, maps.Clone(s.fleet.unprobed), 0
	if len(s.named) == 0 || len(s.uses) > 0 || s.everyProfile {
		return f.members()
	}
	for _, r := range s.profiles {
		elsewhere += r.changes[s.change]
	}
	for key := range s.named {
		m := f.clusters[key]
		if m == nil || m.object == nil {
			return f.members()
		}
		found.count(m, +1)
		for i := range m.cells {
			if m.cells[i].job.Change == s.change {
				elsewhere--
			}
		}
	}
	if elsewhere != 0 {
		return f.members()
	}
	for key := range f.unplanned {
		if m := f.clusters[key]; m != nil && m.object != nil {
			found.count(m, +1)
		}
	}
	return slices.SortedFunc(maps.Keys(found), byName)
}

// covers reports whether the cluster itself is asked about.
func (s *scope) covers(m *member) bool {
	return len(s.named) == 0 || s.named[m.key] || s.named[m.object.KubeconfigSecret()]
}

// need is why a cell is asked about.
type need uint8

const (
	unneeded need = iota
	// neededIfLeaving is for a prerequisite of one that leaves, which is no concern of it if it stays.
	neededIfLeaving
	needed
)

// cells returns the places of the cluster's cells that are asked about, with their prerequisites, unless all are.
func (s *scope) cells(m *member) (places []int, all bool) {
	if s.everyProfile || s.covers(m) {
		return nil, true
	}
	var needs []need
	for _, r := range s.profiles {
		if at, has := r.positions[m]; has && s.bearsOn(m.key, m.cells[at].job) {
			if needs == nil {
				needs = make([]need, len(m.cells))
			}
			needs[at] = needed
		}
	}
	// Dependents come later in a plan, so going backwards meets them first.
	for at := range slices.Backward(needs) {
		if needs[at] == unneeded || needs[at] == neededIfLeaving && !m.cells[at].job.IsLeaving() {
			continue
		}
		places = append(places, at)
		job, passed := m.cells[at].job, needed
		if job.IsLeaving() {
			passed = neededIfLeaving
		}
		for _, key := range job.DependsOn {
			if prerequisite, has := s.fleet.position(m, key); has {
				needs[prerequisite] = max(needs[prerequisite], passed)
			}
		}
	}
	slices.Reverse(places)
	return places, false
}

func (s *scope) bearsOn(cluster api.Key, job *wire.Job) bool {
	return s.change != 0 && job.Change == s.change || s.named[job.Profile] || s.uses[job.Revision] ||
		s.summaries && s.named[catalog.SummaryKey(job.Profile, cluster)]
}
