package sets

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// Derive makes the choice of each set that the draft edits, or whose candidates it edits. It changes only the draft.
func (s *Sets) Derive(d *change.Draft) {
	due := map[api.Key]bool{}
	for _, result := range d.Verdict.Results {
		if result.Object.Kind.IsSet() {
			due[result.Object] = true
		}
	}
	var clusters []api.Key
	if len(due)+s.stored.Count(api.KindClusterSet)+s.stored.Count(api.KindSet) > 0 {
		clusters = touchedClusters(d)
	}
	for _, cluster := range clusters {
		for _, t := range s.reaching(cluster) {
			_, was := t.members[cluster]
			if t.heeds(cluster) && (was || t.chosen[cluster] || t.candidates.Has(cluster, d.Current(cluster))) {
				due[api.KeyOf(t.set)] = true
			}
		}
	}
	for _, key := range state.Sorted(due) {
		if d.Current(key) != nil {
			s.derive(d, key, clusters)
		}
	}
	warnOfMissingSets(d)
}

func touchedClusters(d *change.Draft) []api.Key {
	return slices.DeleteFunc(d.Touched(), func(key api.Key) bool { return !key.Kind.IsCluster() })
}

// derive brings one set up to date. Touched has the clusters that the draft edits.
func (s *Sets) derive(d *change.Draft, key api.Key, touched []api.Key) {
	entry := d.Current(key)
	if isFollowed(entry) {
		followed := metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionTrue, Reason: api.ReasonChosen, Message: "Sveltos makes the choice"}
		store(d, key, entry.Object.(*api.Set).Chosen(), followed)
		return
	}
	f := s.fieldOf(d, key, touched).resized()
	set, condition := entry.Object.(*api.Set), f.condition()
	if last := readiness(set); f.mayYetConfirm(last.Reason) && slices.Equal(keysOf(f.chosen), set.Chosen()) {
		condition = last
	}
	store(d, key, keysOf(f.chosen), condition)
}

// fieldOf reads a set and its candidates as the draft would leave them.
func (s *Sets) fieldOf(d *change.Draft, key api.Key, touched []api.Key) field {
	set, t := d.Current(key).Object.(*api.Set), s.get(key)
	candidates := catalog.CandidatesOf(set)
	edited := t != nil && t.set.Generation != set.Generation
	members := slices.Clone(touched)
	if t == nil || edited {
		members = append(members, candidates.In(s.stored)...)
	} else {
		members = slices.AppendSeq(members, maps.Keys(t.members))
	}
	slices.SortFunc(members, candidates.Compare)

	f, isChosen := field{want: set.Spec.MaxReplicas}, map[api.Key]bool{}
	for _, cluster := range set.Chosen() {
		entry := d.Current(cluster)
		// A takeover may bring a set before its clusters. Only an edit of the set gives such a cluster up.
		awaited := entry == nil && s.stored.Get(cluster) == nil && !edited
		if awaited || candidates.Has(cluster, entry) {
			f.chosen, isChosen[cluster] = append(f.chosen, s.look(cluster, entry)), true
		}
	}
	var settled map[api.Key]bool
	if t == nil {
		settled = s.settledOn(d, key)
	}
	for _, cluster := range slices.Compact(members) {
		if entry := d.Current(cluster); !isChosen[cluster] && candidates.Has(cluster, entry) {
			c := s.look(cluster, entry)
			c.settled = settled[cluster]
			f.others = append(f.others, c)
		}
	}
	return f
}

func readiness(set *api.Set) metav1.Condition {
	return *cmp.Or(meta.FindStatusCondition(set.Status.Conditions, api.ConditionReady), &metav1.Condition{})
}

// store puts a set's status in the draft, if it is new. The condition's time is that of its reason.
func store(d *change.Draft, key api.Key, chosen []api.Key, condition metav1.Condition) {
	set := d.Current(key).Object.(*api.Set)
	last := readiness(set)
	condition.LastTransitionTime = last.LastTransitionTime
	if condition.Reason != last.Reason {
		condition.LastTransitionTime = metav1.NewTime(d.Time())
	}
	if condition != last || !slices.Equal(chosen, set.Chosen()) {
		d.PutSetStatus(key, api.SetStatus{SelectedClusterRefs: api.ClusterReferences(chosen), Conditions: []metav1.Condition{condition}})
	}
}
