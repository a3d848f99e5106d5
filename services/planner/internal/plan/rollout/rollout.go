// Package rollout carries out maxUpdate: only so many of a profile's clusters have a slot, in which to update, at one time.
package rollout

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/plan/match"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// Limit is how many of a profile's clusters may update at once, or 0 for any number. A string is a percentage.
func Limit(spec *api.ProfileSpec, clusters int) int {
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

// Slots hands out the free slots during one round of planning.
type Slots struct {
	fleet    *state.Fleet
	profiles *match.Profiles
	granted  map[api.Scope]bool
}

// New starts a round, in which nothing is granted yet.
func New(fleet *state.Fleet, profiles *match.Profiles) *Slots {
	return &Slots{fleet: fleet, profiles: profiles, granted: map[api.Scope]bool{}}
}

// Granted reports whether this round has given a job a slot.
func (s *Slots) Granted(profile, cluster api.Key) bool {
	return s.granted[api.Scope{Profile: profile, Cluster: cluster}]
}

// Grant gives the free slots to jobs that await one. It returns their clusters, which must be planned again.
func (s *Slots) Grant() (clusters []api.Key) {
	for profile, spread := range s.fleet.Queued {
		if s.profiles.Get(profile) == nil {
			continue
		}
		free := Limit(s.profiles.Get(profile).Spec, spread.Staying) + s.profiles.SpareSlots(profile) - spread.Slots
		for cluster := range spread.Queue() {
			// A new planner reads the reports in no order, and must not pass over a cluster whose report is yet to come.
			unread := s.fleet.Report(cluster) == nil && s.fleet.CanWork(cluster)
			if free <= 0 || unread {
				break
			}
			if !s.Granted(profile, cluster) && s.canStart(profile, cluster) {
				s.granted[api.Scope{Profile: profile, Cluster: cluster}] = true
				clusters = append(clusters, cluster)
				free--
			}
		}
	}
	return clusters
}

// canStart is false for a job that could not use a slot, and would only keep it from other clusters.
func (s *Slots) canStart(profile, cluster api.Key) bool {
	plan := s.fleet.Plans[cluster]
	if s.fleet.Report(cluster) == nil || !s.fleet.CanWork(cluster) || plan.Access.Problem != "" {
		return false
	}
	waits := map[api.Key]bool{}
	for i := range plan.Jobs {
		job := &plan.Jobs[i]
		prerequisiteWaits := slices.ContainsFunc(job.DependsOn, func(key api.Key) bool { return waits[key] })
		if job.Profile == profile {
			return !prerequisiteWaits && job.Paused == ""
		}
		if prerequisiteWaits || job.AwaitsSlot() {
			waits[job.Profile] = true
		}
	}
	return false
}
