package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

type pair struct{ profile, cluster api.Key }

// spread is where one profile stands across the fleet. It is derived from the plans.
type spread struct {
	// concerned holds the clusters that have a job of the profile, or one that depends on it.
	concerned map[api.Key]int
	held      map[api.Key]bool
	live      int
	slots     int
}

// slotsOf is how many of a profile's clusters may update at once, or 0 for any number. A string is a percentage.
func slotsOf(spec *api.ProfileSpec, clusters int) int {
	switch limit := spec.MaxUpdate; {
	case limit == nil:
		return 0
	case limit.Type == intstr.Int:
		return int(limit.IntVal)
	default:
		percent, _ := strconv.Atoi(strings.TrimSuffix(limit.StrVal, "%"))
		return (clusters*percent + 99) / 100
	}
}

// count adds a plan to the spreads, or with a sign of -1 takes it out.
func (f *Fleet) count(plan *wire.Plan, sign int) {
	concern := func(profile api.Key) *spread {
		s := f.spreads[profile]
		if s == nil {
			s = &spread{concerned: map[api.Key]int{}, held: map[api.Key]bool{}}
			f.spreads[profile] = s
		}
		s.concerned[plan.Cluster] += sign
		if s.concerned[plan.Cluster] == 0 {
			delete(s.concerned, plan.Cluster)
		}
		if len(s.concerned) == 0 {
			delete(f.spreads, profile)
		}
		return s
	}
	for _, job := range plan.Jobs {
		s := concern(job.Profile)
		if !job.IsLeaving() {
			s.live += sign
		}
		if job.Phase == wire.HasSlot {
			s.slots += sign
		}
		delete(s.held, plan.Cluster)
		if job.AwaitsSlot() && sign > 0 {
			s.held[plan.Cluster] = true
		}
		for _, prerequisite := range job.DependsOn {
			concern(prerequisite)
		}
	}
}

// grantSlots hands free slots to held jobs, and marks their clusters to be planned again.
func (f *Fleet) grantSlots() {
	for key, s := range f.spreads {
		p := f.profiles[key]
		if len(s.held) == 0 || p == nil {
			continue
		}
		free := slotsOf(p.Spec, s.live) - s.slots
		if free <= 0 {
			continue
		}
		// A cluster on which the profile has failed has the most to gain.
		var failed, others []api.Key
		for _, cluster := range slices.SortedFunc(maps.Keys(s.held), api.Key.Compare) {
			if f.fails(pair{key, cluster}) {
				failed = append(failed, cluster)
			} else {
				others = append(others, cluster)
			}
		}
		for _, cluster := range append(failed, others...) {
			if at := (pair{key, cluster}); free > 0 && !f.granted[at] && f.canStart(at) {
				f.granted[at], f.dirty[cluster] = true, true
				free--
			}
		}
	}
}

// Serve takes in which shards have a worker. Until it is called, all count as served.
func (f *Fleet) Serve(shards map[api.Shard]bool) {
	f.served = shards
	for cluster, plan := range f.plans {
		if !shards[plan.Shard] && slices.ContainsFunc(plan.Jobs, func(job wire.Job) bool { return job.Phase == wire.HasSlot }) {
			f.dirty[cluster] = true
		}
	}
}

func (f *Fleet) isServed(shard api.Shard) bool { return f.served == nil || f.served[shard] }

// canStart keeps a slot from a job that could only sit on it.
func (f *Fleet) canStart(at pair) bool {
	plan, report := f.plans[at.cluster], f.report(at.cluster)
	if plan.Paused != "" || !f.isServed(plan.Shard) || !plan.Probed || plan.Access.Problem != "" || report == nil || !report.Connection.Reachable {
		return false
	}
	heldUp := map[api.Key]bool{}
	for _, job := range plan.Jobs {
		behind := slices.ContainsFunc(job.DependsOn, func(key api.Key) bool { return heldUp[key] })
		if job.Profile == at.profile {
			return !behind && job.Paused == ""
		}
		heldUp[job.Profile] = behind || job.AwaitsSlot()
	}
	return false
}
