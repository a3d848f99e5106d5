package fleet

import (
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// scope is the work that a ProgressQuery asks about.
type scope struct {
	// named is empty for the whole fleet.
	named  map[api.Key]bool
	change wire.ChangeNumber
	// uses remembers, for the revisions that many clusters share, whether they use a named object.
	uses map[wire.Digest]bool
}

func newScope(query wire.ProgressQuery) scope {
	s := scope{named: make(map[api.Key]bool, len(query.Objects)), change: query.Change, uses: map[wire.Digest]bool{}}
	for _, key := range query.Objects {
		s.named[key] = true
	}
	return s
}

// covers reports whether all of the cluster is asked about.
func (s scope) covers(m *member) bool {
	return len(s.named) == 0 || s.named[m.key] || s.named[m.object.KubeconfigSecret()]
}

// pairs returns the cluster's pairs that are asked about, with their prerequisites, in the plan's order.
func (s scope) pairs(m *member) (pairs []*progress.Pair) {
	whole := s.covers(m)
	// For each prerequisite, whether a dependent that stays needs it.
	needed := map[api.Key]bool{}
	// Dependents come later in a plan, so going backwards meets them first.
	for i := range slices.Backward(m.pairs) {
		pair := &m.pairs[i]
		// A prerequisite that stays is no concern of a dependent that leaves.
		forGood, pulled := needed[pair.Job.Profile]
		if !whole && !forGood && (!pulled || !pair.Job.Leaving) && !s.bearsOn(m.key, pair) {
			continue
		}
		pairs = append(pairs, pair)
		for _, prerequisite := range pair.Job.DependsOn {
			needed[prerequisite] = needed[prerequisite] || !pair.Job.Leaving
		}
	}
	slices.Reverse(pairs)
	return pairs
}

func (s scope) bearsOn(cluster api.Key, pair *progress.Pair) bool {
	job := pair.Job
	switch {
	case s.named[job.Profile], s.change != 0 && job.Change == s.change, s.named[catalog.SummaryKey(job.Profile, cluster)]:
		return true
	case pair.Revision == nil:
		// A revision that cannot be read may use anything.
		return job.Revision != ""
	}
	uses, known := s.uses[job.Revision]
	if !known {
		uses = slices.ContainsFunc(pair.Revision.Uses, func(key api.Key) bool { return s.named[key] })
		s.uses[job.Revision] = uses
	}
	return uses
}
