package fold

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// NewPart returns an empty fleet that has all the stored objects, but only the clusters of some partitions. It must
// get no plan, outcome, report or claim of any other cluster.
func NewPart(partitions wire.PartitionSet) *Fleet {
	f := New()
	f.Partitions = partitions
	return f
}

// Whole reports whether the fold has every partition.
func (f *Fleet) Whole() bool { return f.Partitions == wire.AllPartitions() }

// First is true for exactly one of the folds that divide a fleet. That fold answers for what they all hold.
func (f *Fleet) First() bool { return f.Partitions[0] }

// View is what a part of an answer is made from.
type View struct {
	*Fleet
	Common Common
	Now    time.Time
}

// Common is the little that a fold must know of the whole fleet to answer for its own clusters.
type Common struct {
	// Deleted has the deleted profiles for which some cluster still has a job, in order.
	Deleted []api.Key           `json:"deleted,omitempty"`
	Twins   map[types.UID]Twins `json:"twins,omitempty"`
	// Management has the answer of each ManagementClusterClassifier.
	Management map[api.Key]ManagementAnswer `json:"management,omitempty"`
}

// Twins are the clusters that are one API server.
type Twins struct {
	Count int `json:"count"`
	// First has two at most, so that each twin can name another.
	First []api.Key `json:"first"`
}

// Common returns what this fold adds to the fleet's Common.
func (f *Fleet) Common() Common {
	common := Common{Twins: map[types.UID]Twins{}, Management: f.managementAnswers()}
	for key := range f.Totals.Profiles {
		if f.Desired.Catalog.Get(key) == nil {
			common.Deleted = append(common.Deleted, key)
		}
	}
	for server, clusters := range f.Clusters.twins {
		twins := Twins{Count: len(clusters)}
		for _, c := range First(&f.Clusters, 2, clusters) {
			twins.First = append(twins.First, c.Key)
		}
		common.Twins[server] = twins
	}
	return common
}

// MergeCommon adds up what each fold of a fleet has returned.
func MergeCommon(parts []Common) Common {
	all := Common{Twins: map[types.UID]Twins{}}
	for _, part := range parts {
		all.Deleted = append(all.Deleted, part.Deleted...)
		if part.Management != nil {
			all.Management = part.Management
		}
		for server, twins := range part.Twins {
			first := SortedKeys(all.Twins[server].First, twins.First)
			all.Twins[server] = Twins{Count: all.Twins[server].Count + twins.Count, First: first[:min(len(first), 2)]}
		}
	}
	all.Deleted = SortedKeys(all.Deleted)
	return all
}

// SortedKeys returns each key of some lists once, in order.
func SortedKeys(lists ...[]api.Key) []api.Key {
	keys := slices.Concat(lists...)
	slices.SortFunc(keys, api.Key.Compare)
	return slices.Compact(keys)
}

// MergeHeadlines makes a profile's headline of those that it has in each fold. The state is the worst in the fleet.
func MergeHeadlines(state api.State, parts []Headline) Headline {
	var worst *Headline
	since := parts[0].Since
	for i := range parts {
		h := &parts[i]
		if h.Since.After(since.Time) {
			since = h.Since
		}
		if h.State == state && h.Reason != reasonNoClusters && (worst == nil || h.precedes(worst)) {
			worst = h
		}
	}
	if worst == nil {
		return parts[0]
	}
	merged := *worst
	merged.Since = since
	return merged
}

// precedes is for headlines of one state. A dry run that is done is the last thing to speak of.
func (h *Headline) precedes(other *Headline) bool {
	if h.Reason != other.Reason {
		return other.Reason == reasonDryRun
	}
	return h.Cluster.Compare(other.Cluster) < 0
}

// Earlier is the position that two folds have both reached.
func Earlier(a, b contract.Position) contract.Position {
	return contract.Position{Desired: min(a.Desired, b.Desired), Outcomes: min(a.Outcomes, b.Outcomes)}
}
