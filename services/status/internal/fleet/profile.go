package fleet

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

// reach is one profile over all the clusters that have a job for it.
type reach struct {
	key api.Key
	sum
	// positions has the place of the profile among each cluster's cells.
	positions map[*member]int
	// open has the clusters on which it is not Provisioned.
	open map[standing]set
	// changes and revisions are those of its jobs.
	changes   multiset[api.ChangeNumber]
	revisions multiset[api.Digest]
	since     latest
}

type standing struct {
	state     api.State
	previewed bool
}

func newReach(key api.Key) *reach {
	return &reach{
		key: key, positions: map[*member]int{}, open: map[standing]set{},
		changes: multiset[api.ChangeNumber]{}, revisions: multiset[api.Digest]{},
	}
}

func (f *Fleet) reach(key api.Key) *reach {
	r := f.profiles[key]
	if r == nil {
		r = newReach(key)
		f.profiles[key] = r
	}
	return r
}

// reachOrNone is for queries, which may ask about a profile that no cluster has.
func (f *Fleet) reachOrNone(key api.Key) *reach {
	if r := f.profiles[key]; r != nil {
		return r
	}
	return &reach{key: key}
}

func (r *reach) count(m *member, at, sign int) {
	c := &m.cells[at]
	r.sum.count(m, c.share, sign)
	r.changes.count(c.job.Change, sign)
	r.revisions.count(c.job.Revision, sign)
	r.since.count(c.since, sign)
	if sign > 0 {
		r.positions[m] = at
	} else {
		delete(r.positions, m)
	}
	if c.state == api.StateProvisioned || c.state == api.StateRemoved {
		return
	}
	key := standing{c.state, c.previewed}
	if r.open[key] == nil {
		r.open[key] = set{}
	}
	r.open[key].count(m, sign)
	if len(r.open[key]) == 0 {
		delete(r.open, key)
	}
}

// worst speaks for the first of the clusters that are worst off.
func (f *Fleet) worst(r *reach) verdict {
	state := r.tally.worst()
	if state == "" {
		return verdict{state: api.StateProvisioned, reason: reasonNoClusters, message: "no cluster matches"}
	}
	v := verdict{state: state, reason: string(state)}
	v.since = over(&r.since, r.positions, func(m *member, at int) second { return m.cells[at].since })
	clusters := r.open[standing{state, false}]
	if previewed := r.open[standing{state, true}]; clusters == nil && previewed != nil {
		clusters, v.reason = previewed, reasonDryRun
	}
	for _, m := range first(f, 1, clusters) {
		if message := m.cells[r.positions[m]].message; message != "" {
			v.message = m.key.Path() + ": " + message
		}
	}
	return v
}

func (f *Fleet) profileStatus(profile *api.Profile, brief bool) api.ProfileStatus {
	key := api.KeyOf(profile)
	r := f.reachOrNone(key)
	status := api.ProfileStatus{ObservedGeneration: f.observedGeneration(key, profile.Generation), Clusters: r.tally.counts(pairsIn)}
	if !brief {
		for _, m := range first(f, len(r.positions), r.positions) {
			if !m.cells[r.positions[m]].job.IsLeaving() {
				status.MatchingClusters = append(status.MatchingClusters, corev1.ObjectReference{
					APIVersion: m.key.Kind.APIVersion(), Kind: string(m.key.Kind), Namespace: m.key.Namespace, Name: m.key.Name,
				})
			}
		}
	}
	if _, paused := profile.Annotations[api.AnnotationProfilePaused]; paused {
		status.ReconciliationSuspended, status.SuspensionReason = true, string(key.Kind)+" is paused"
	}
	status.Conditions = f.orUnplanned(f.worst(r), key).conditions(status.ObservedGeneration, profile.CreationTimestamp)
	return status
}
