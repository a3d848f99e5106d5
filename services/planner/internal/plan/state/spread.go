package state

import (
	"iter"
	"slices"
	"unique"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Spread is where one profile stands across the fleet.
type Spread struct {
	// Staying counts the profile's jobs that are not leaving, and Slots the jobs that have a slot.
	Staying, Slots int

	// clusters counts, for each cluster, the jobs that are the profile's or depend on it. There is an entry for each
	// job of the fleet, and a handle is a sixth of a key.
	clusters map[unique.Handle[api.Key]]int
	// waiting has the clusters on which the profile's job waits for a slot.
	waiting queues
}

// Clusters yields those on which the profile has a job or a dependent, in no order.
func (s *Spread) Clusters() iter.Seq[api.Key] {
	return func(yield func(api.Key) bool) {
		for cluster := range s.clusters {
			if !yield(cluster.Value()) {
				return
			}
		}
	}
}

// Queue yields the clusters that wait for a slot, in the order of their turns.
func (s *Spread) Queue() iter.Seq[api.Key] {
	return func(yield func(api.Key) bool) {
		for _, q := range s.waiting {
			for _, cluster := range q.clusters {
				if !yield(cluster) {
					return
				}
			}
		}
	}
}

// queue is a sorted list that is cheap to add to at its end, and to take from near its start.
type queue []api.Key

func (q *queue) add(cluster api.Key) {
	at, _ := slices.BinarySearchFunc(*q, cluster, api.Key.Compare)
	*q = slices.Insert(*q, at, cluster)
}

func (q *queue) remove(cluster api.Key) bool {
	at, found := slices.BinarySearchFunc(*q, cluster, api.Key.Compare)
	switch {
	case !found:
	case len(*q) == 1:
		*q = nil
	case at < len(*q)/2:
		copy((*q)[1:], (*q)[:at])
		*q = (*q)[1:]
	default:
		*q = slices.Delete(*q, at, at+1)
	}
	return found
}

// recount brings the spreads from a cluster's old jobs to its new ones. It passes over the jobs that count as before.
func (f *Fleet) recount(cluster api.Key, old, jobs []wire.Job) {
	handle := unique.Make(cluster)
	count := func(these, others []wire.Job, sign int) {
		for i := range these {
			job := &these[i]
			if i >= len(others) || job.Profile != others[i].Profile || job.Phase != others[i].Phase || !slices.Equal(job.DependsOn, others[i].DependsOn) {
				f.count(handle, job, sign)
			}
		}
	}
	count(old, jobs, -1)
	count(jobs, old, 1)
}

// count adds a job to the spreads, or with a sign of -1 takes it out.
func (f *Fleet) count(cluster unique.Handle[api.Key], job *wire.Job, sign int) {
	s := f.countCluster(job.Profile, cluster, sign)
	if !job.IsLeaving() {
		s.Staying += sign
	}
	if job.Phase == wire.HasSlot {
		s.Slots += sign
	}
	switch {
	case job.AwaitsSlot() && sign > 0:
		f.enqueue(job.Profile, s, cluster.Value())
	case job.AwaitsSlot():
		f.dequeue(job.Profile, cluster.Value())
	}
	for _, prerequisite := range job.DependsOn {
		f.countCluster(prerequisite, cluster, sign)
	}
}

func (f *Fleet) countCluster(profile api.Key, cluster unique.Handle[api.Key], sign int) *Spread {
	s := f.Spreads[profile]
	if s == nil {
		s = &Spread{clusters: map[unique.Handle[api.Key]]int{}}
		f.Spreads[profile] = s
	}
	s.clusters[cluster] += sign
	if sign < 0 && s.clusters[cluster] == 0 {
		delete(s.clusters, cluster)
	}
	if len(s.clusters) == 0 {
		delete(f.Spreads, profile)
	}
	return s
}

func (f *Fleet) enqueue(profile api.Key, s *Spread, cluster api.Key) {
	f.Queued[profile] = s
	s.waiting.add(f.rankOf(profile, cluster), cluster)
}

// dequeue reports whether the cluster was waiting.
func (f *Fleet) dequeue(profile, cluster api.Key) bool {
	s := f.Queued[profile]
	if s == nil {
		return false
	}
	order := f.orders[cluster]
	waited := s.waiting.remove(rank{order: order, failed: true}, cluster) || s.waiting.remove(rank{order: order}, cluster)
	if len(s.waiting) == 0 {
		delete(f.Queued, profile)
	}
	return waited
}

// requeue moves a cluster to where it now belongs in the queues of some profiles.
func (f *Fleet) requeue(cluster api.Key, profiles []api.Key) {
	for _, profile := range profiles {
		if f.dequeue(profile, cluster) {
			f.enqueue(profile, f.Spreads[profile], cluster)
		}
	}
}
