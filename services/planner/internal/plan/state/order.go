package state

import (
	"cmp"
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
)

// rank is a cluster's place in one profile's rollout. Clusters of one rank go by name.
type rank struct {
	order int32
	// failed puts a cluster first among those of its order, since it has the most to gain.
	failed bool
}

func (r rank) compare(other rank) int {
	switch {
	case r.order != other.order:
		return cmp.Compare(r.order, other.order)
	case r.failed == other.failed:
		return 0
	case r.failed:
		return -1
	}
	return 1
}

func (f *Fleet) rankOf(profile, cluster api.Key) rank {
	report := f.Report(cluster)
	return rank{order: f.orders[cluster], failed: report != nil && slices.Contains(report.Failing, profile)}
}

// CompareTurns orders two clusters as a profile's slots go to them.
func (f *Fleet) CompareTurns(profile, a, b api.Key) int {
	return cmp.Or(f.rankOf(profile, a).compare(f.rankOf(profile, b)), a.Compare(b))
}

// SetOrder gives a cluster its place in all rollouts, those under way included. Until then it has 0.
func (f *Fleet) SetOrder(cluster api.Key, order int32) {
	if f.orders[cluster] == order {
		return
	}
	var waiting []api.Key
	for _, job := range cmp.Or(f.Plans[cluster], noPlan).Jobs {
		if f.dequeue(job.Profile, cluster) {
			waiting = append(waiting, job.Profile)
		}
	}
	f.orders[cluster] = order
	if order == 0 {
		delete(f.orders, cluster)
	}
	for _, profile := range waiting {
		f.enqueue(profile, f.Spreads[profile], cluster)
	}
}

// queues has a queue for each rank at which some cluster waits, in order.
type queues []rankedQueue

type rankedQueue struct {
	rank     rank
	clusters queue
}

func (all queues) find(r rank) (at int, found bool) {
	return slices.BinarySearchFunc(all, r, func(q rankedQueue, r rank) int { return q.rank.compare(r) })
}

func (all *queues) add(r rank, cluster api.Key) {
	at, found := all.find(r)
	if !found {
		*all = slices.Insert(*all, at, rankedQueue{rank: r})
	}
	(*all)[at].clusters.add(cluster)
}

func (all *queues) remove(r rank, cluster api.Key) bool {
	at, found := all.find(r)
	if !found || !(*all)[at].clusters.remove(cluster) {
		return false
	}
	if len((*all)[at].clusters) == 0 {
		*all = slices.Delete(*all, at, at+1)
	}
	return true
}
