package queries

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// scope is the work that a ProgressQuery asks about.
type scope struct {
	fleet fold.View
	// named is empty for the whole fleet.
	named  map[api.Key]bool
	change api.ChangeNumber
	// uses has the revisions that use a named object.
	uses map[api.Digest]bool
	// profiles are those of which some pair may be asked about.
	profiles []*fold.Profile
	// everyProfile says that all profiles are named, and summaries that some ClusterSummary is.
	everyProfile, summaries bool
	// classifiers says that some classifier is named.
	classifiers bool
	// promotions are those that are asked about. The failures of their tolerant profiles are not.
	promotions []*fold.Promotion
	tolerant   []api.Key
	// triggers are all that may watch resources. triggeredIn is the last change to a record of one that is asked about,
	// if that change is not planned yet.
	triggers    []*api.EventTrigger
	triggeredIn api.ChangeNumber
}

func newScope(f fold.View, query contract.ProgressQuery) *scope {
	s := &scope{fleet: f, named: make(map[api.Key]bool, len(query.Objects)), change: query.Change, uses: map[api.Digest]bool{}, everyProfile: true}
	for _, key := range query.Objects {
		s.named[key] = true
		s.summaries = s.summaries || key.Kind == api.KindClusterSummary
	}
	s.addSynced(query.Objects)
	s.addPromotions(query)
	s.addRoles(query.Objects)
	s.addClassified()
	s.addTriggered()
	if len(s.named) == 0 {
		return s
	}
	s.everyProfile = len(s.tolerant) == 0
	for key, profile := range f.Totals.Profiles {
		asked := s.named[key] || s.summaries || s.change != 0 && profile.Changes[s.change] > 0
		for digest := range profile.Revisions {
			if digest != "" && s.mayUseNamed(f.Revision(digest)) {
				s.uses[digest], asked = true, true
			}
		}
		s.everyProfile = s.everyProfile && s.named[key]
		if asked {
			s.profiles = append(s.profiles, profile)
		}
	}
	return s
}

// mayUseNamed is true for a revision that cannot be read, which may use anything.
func (s *scope) mayUseNamed(revision *wire.Revision) bool {
	return revision == nil || slices.ContainsFunc(revision.Uses, func(key api.Key) bool { return s.named[key] })
}

// reads reports whether the work that is asked about may change with a source.
func (s *scope) reads(source api.Key) bool {
	if len(s.named) == 0 || s.named[source] {
		return true
	}
	for _, profile := range s.profiles {
		for digest := range profile.Revisions {
			if revision := s.fleet.Revision(digest); revision != nil && slices.Contains(revision.Uses, source) {
				return true
			}
		}
	}
	return false
}

// settled reports whether the cluster's plan was made knowing its last change, and all that the probes have found.
func (s *scope) settled(c *fold.Cluster) bool {
	return s.fleet.Desired.Unplanned[c.Key] == 0 && c.Probed()
}

// clusters returns, in order, at least the clusters that are asked about or not settled. It returns just those if the
// query names only clusters, and the change reaches no others. Such a change then costs the same in a fleet of any size.
func (s *scope) clusters() []*fold.Cluster {
	all := &s.fleet.Clusters
	if len(s.named) == 0 || len(s.uses) > 0 || s.everyProfile || s.classifiers {
		return all.Sorted()
	}
	jobsElsewhere := 0
	for _, profile := range s.profiles {
		jobsElsewhere += profile.Changes[s.change]
	}
	found := maps.Clone(all.Unprobed)
	for key := range s.named {
		if key.Kind.IsCluster() && !s.fleet.Partitions.Has(key) {
			continue
		}
		c := all.Get(key)
		if c == nil {
			return all.Sorted()
		}
		found[c] = struct{}{}
		for i := range c.Cells {
			if c.Cells[i].Job.Change == s.change {
				jobsElsewhere--
			}
		}
	}
	if jobsElsewhere != 0 {
		return all.Sorted()
	}
	for key := range s.fleet.Desired.Unplanned {
		if c := all.Get(key); c != nil {
			found[c] = struct{}{}
		}
	}
	return slices.SortedFunc(maps.Keys(found), (*fold.Cluster).Compare)
}

// covers reports whether the cluster itself is asked about.
func (s *scope) covers(c *fold.Cluster) bool {
	return len(s.named) == 0 || s.named[c.Key] || s.named[c.Object.KubeconfigSecret()]
}

// need is why a cell is asked about.
type need uint8

const (
	unneeded need = iota
	// neededIfLeaving is for a prerequisite of a profile that leaves. A withdrawal does not wait for prerequisites that stay.
	neededIfLeaving
	needed
)

// cells returns the positions of the cluster's cells that are asked about, with their prerequisites, unless all are.
func (s *scope) cells(c *fold.Cluster) (positions []int, all bool) {
	if s.everyProfile || s.covers(c) {
		return nil, true
	}
	var needs []need
	for _, profile := range s.profiles {
		if at, has := profile.Positions[c]; has && s.includes(c.Key, c.Cells[at].Job) && !s.tolerates(c, &c.Cells[at]) {
			if needs == nil {
				needs = make([]need, len(c.Cells))
			}
			needs[at] = needed
		}
	}
	// Dependents come later in a plan, so going backwards meets them first.
	for at := range slices.Backward(needs) {
		job := c.Cells[at].Job
		if needs[at] == unneeded || needs[at] == neededIfLeaving && !job.IsLeaving() {
			continue
		}
		positions = append(positions, at)
		passedOn := needed
		if job.IsLeaving() {
			passedOn = neededIfLeaving
		}
		for _, key := range job.DependsOn {
			if prerequisite, has := c.Position(key); has {
				needs[prerequisite] = max(needs[prerequisite], passedOn)
			}
		}
	}
	slices.Reverse(positions)
	return positions, false
}

func (s *scope) includes(cluster api.Key, job *wire.Job) bool {
	caused := s.change != 0 && job.Change == s.change
	if caused || s.named[job.Profile] || s.uses[job.Revision] {
		return true
	}
	return s.summaries && s.named[catalog.SummaryKey(job.Profile, cluster)]
}
