package classifiers

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// Derive judges the clusters that a draft edits or has new facts of, and all clusters if it edits a classifier. It
// changes only the draft.
func (c *Classifiers) Derive(d *change.Draft) {
	touched := d.Touched()
	edited := editedClassifiers(d, touched)
	if len(edited)+c.stored.Count(api.KindClassifier)+c.stored.Count(api.KindManagementClassifier) == 0 {
		return
	}
	due := map[api.Key]bool{}
	for _, key := range touched {
		if key.Kind.IsCluster() {
			due[key] = true
		}
	}
	if len(edited) > 0 {
		for key := range c.stored.Clusters() {
			due[key] = true
		}
	}
	if len(due)+len(d.Learned()) == 0 {
		return
	}
	j := newJudge(d, c.fleet, edited)
	j.addLearned(due)
	managed := map[api.Key][]wire.ManagedLabels{}
	for _, each := range d.Managed() {
		managed[each.Cluster] = append(managed[each.Cluster], each)
	}
	var changed []*catalog.Entry
	for _, key := range state.Sorted(due) {
		current := d.Current(key)
		if current == nil {
			continue
		}
		next := editable(current)
		j.adopt(next, managed[key])
		j.classify(next)
		refuseRemovals(d, current, next)
		if differs(current, next) {
			changed = append(changed, next)
		}
	}
	d.PutClusters(changed)
}

// editedClassifiers has those that the draft makes, deletes or gives another spec.
func editedClassifiers(d *change.Draft, touched []api.Key) map[api.Key]bool {
	edited := map[api.Key]bool{}
	generation := func(entry *catalog.Entry) int64 {
		if entry == nil {
			return 0
		}
		return entry.Object.GetGeneration()
	}
	for _, key := range touched {
		if key.Kind.IsClassifier() && generation(d.Current(key)) != generation(d.Stored().Get(key)) {
			edited[key] = true
		}
	}
	return edited
}

// addLearned adds the clusters on which the draft's facts may change something.
func (j *judge) addLearned(due map[api.Key]bool) {
	for _, fact := range j.draft.Learned() {
		classifier := j.find(fact.Observer)
		if classifier == nil {
			continue
		}
		add := func(key api.Key, entry *catalog.Entry) {
			if entry != nil && !j.isSettled(classifier, entry) {
				due[key] = true
			}
		}
		if classifier.Key.Kind == api.KindManagementClassifier && fact.Cluster == api.ManagementCluster() {
			for key, entry := range j.draft.Stored().Clusters() {
				add(key, entry)
			}
		} else {
			add(fact.Cluster, j.draft.Stored().Get(fact.Cluster))
		}
	}
}

// isSettled reports whether a cluster's verdict and labels follow from the classifier's answer already.
func (j *judge) isSettled(classifier *catalog.Classifier, cluster *catalog.Entry) bool {
	verdict := cluster.Classified.Verdicts[classifier.Key]
	answer, _ := j.answer(classifier, cluster)
	follows := classifier.HasJudged(cluster) && verdict.Match == answer.Match && verdict.Cause == answer.Cause && verdict.NamedIn == answer.NamedIn
	waits := verdict.Flap.IsStopped() || !verdict.HandsOver.IsZero() || verdict.Orphaned
	return follows && !waits && !keepsInTrust(classifier, cluster)
}

// adopt gives classifiers the labels that their namesakes in Sveltos have put on an imported cluster.
func (j *judge) adopt(cluster *catalog.Entry, managed []wire.ManagedLabels) {
	for _, each := range managed {
		classifier := j.find(each.Classifier)
		if classifier == nil || cluster.Origin == nil {
			continue
		}
		for _, label := range each.Keys {
			value, lists := classifier.Value(label)
			at := slices.Index(cluster.AppliedLabels, label)
			if !lists || at < 0 || cluster.Object.GetLabels()[label] != value || api.IsKeptLabel(label) {
				continue
			}
			cluster.AppliedLabels = slices.Concat(cluster.AppliedLabels[:at], cluster.AppliedLabels[at+1:])
			cluster.InheritedLabels, cluster.Classified.Owners = copyOf(cluster.InheritedLabels), copyOf(cluster.Classified.Owners)
			cluster.InheritedLabels[label], cluster.Classified.Owners[label] = value, classifier.Key
			cluster.Classified.Verdicts[classifier.Key] = wire.Classification{Match: true}
		}
	}
}

// refuseRemovals refuses a person's removal of a classifier's label that would come straight back.
func refuseRemovals(d *change.Draft, current, next *catalog.Entry) {
	key := api.KeyOf(current.Object)
	stored := d.Stored().Get(key)
	if stored == nil || stored == current {
		return
	}
	for _, label := range slices.Sorted(maps.Keys(stored.Classified.Owners)) {
		_, stays := current.Object.GetLabels()[label]
		if owner, returns := next.Classified.Owners[label]; !stays && returns {
			by := owner.String()
			if d.Grant != nil {
				by = "a classifier" // A publisher may read nothing.
			}
			d.Refuse(key, "metadata.labels", "the label %s is set by %s; edit that, or give the label a value of your own", label, by)
		}
	}
}

func differs(a, b *catalog.Entry) bool {
	return !maps.Equal(a.Object.GetLabels(), b.Object.GetLabels()) ||
		!maps.Equal(a.Classified.Verdicts, b.Classified.Verdicts) || !maps.Equal(a.Classified.Owners, b.Classified.Owners)
}
