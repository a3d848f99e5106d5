package fleet

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/api"
)

// reach is one profile over all its clusters.
type reach struct {
	matching []corev1.ObjectReference
	counts   api.Counts
	// worst speaks for the first of the clusters that are worst off.
	worst verdict
}

func (f *Fleet) reaches() map[api.Key]*reach {
	reaches := map[api.Key]*reach{}
	for _, m := range f.sortedMembers("") {
		for pair := range m.present() {
			if reaches[pair.Job.Profile] == nil {
				reaches[pair.Job.Profile] = &reach{}
			}
			reaches[pair.Job.Profile].add(m.key, pair)
		}
	}
	return reaches
}

func (r *reach) add(cluster api.Key, pair *progress.Pair) {
	if !pair.Job.Leaving {
		r.matching = append(r.matching, corev1.ObjectReference{
			APIVersion: cluster.Kind.APIVersion(), Kind: string(cluster.Kind), Namespace: cluster.Namespace, Name: cluster.Name,
		})
	}
	countPair(&r.counts, pair.State)
	v := judge(pair)
	since := later(v.since, r.worst.since)
	if progress.Worse(r.worst.state, v.state) != r.worst.state || r.worst.reason == reasonDryRun && v.reason != reasonDryRun && v.state == r.worst.state {
		if r.worst = v; v.message != "" {
			r.worst.message = cluster.Path() + ": " + v.message
		}
	}
	r.worst.since = since
}

func (f *Fleet) profileStatus(profile *api.Profile, r *reach) api.ProfileStatus {
	key := api.KeyOf(profile)
	status := api.ProfileStatus{
		ObservedGeneration: f.observedGeneration(key, profile.Generation), MatchingClusters: r.matching, Clusters: r.counts,
	}
	if _, paused := profile.Annotations[api.AnnotationProfilePaused]; paused {
		status.ReconciliationSuspended, status.SuspensionReason = true, string(key.Kind)+" is paused"
	}
	v := r.worst
	if r.counts.Total == 0 {
		v = verdict{state: api.StateProvisioned, reason: reasonNoClusters, message: "no cluster matches"}
	}
	status.Conditions = f.orUnplanned(v, key).conditions(status.ObservedGeneration, profile.CreationTimestamp)
	return status
}
