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

// judge classifies the clusters of one draft.
type judge struct {
	draft *change.Draft
	facts change.Facts
	// classifiers are as the draft would leave them, the oldest first.
	classifiers []*catalog.Classifier
	edited      map[api.Key]bool
	effects     *effects
}

func newJudge(d *change.Draft, fleet *state.Fleet, edited map[api.Key]bool) *judge {
	j := &judge{draft: d, facts: fleet, edited: edited}
	j.classifiers = slices.DeleteFunc(catalog.Classifiers(d.Stored()), func(c *catalog.Classifier) bool { return edited[c.Key] })
	for key := range edited {
		if entry := d.Current(key); entry != nil {
			j.classifiers = append(j.classifiers, catalog.NewClassifier(entry.Object))
		}
	}
	slices.SortFunc(j.classifiers, (*catalog.Classifier).Compare)
	j.effects = newEffects(d.Stored(), fleet, j.classifiers)
	return j
}

// find returns nil for any other key than a classifier's.
func (j *judge) find(key api.Key) *catalog.Classifier {
	if at := slices.IndexFunc(j.classifiers, func(c *catalog.Classifier) bool { return c.Key == key }); at >= 0 {
		return j.classifiers[at]
	}
	return nil
}

// classify brings the verdicts, owners and labels of an editable cluster up to date.
func (j *judge) classify(entry *catalog.Entry) {
	cluster, verdicts := entry.Object.(*api.Cluster), entry.Classified.Verdicts
	maps.DeleteFunc(verdicts, func(key api.Key, _ wire.Classification) bool { return j.edited[key] && j.find(key) == nil })

	// First the claims as they stand, so that the effect of each turn can be told.
	claims, answered := make([]claim, len(j.classifiers)), make([]*wire.Classification, len(j.classifiers))
	for i, classifier := range j.classifiers {
		verdict, has := verdicts[classifier.Key]
		if j.edited[classifier.Key] {
			verdict.Flap = wire.Flap{}
		}
		answer, known := answerOf(j.facts, classifier, entry)
		switch {
		case known && (verdict.Basis != classifier.Basis || j.edited[classifier.Key]):
			verdict = answer
		case known:
			answered[i] = &answer
		}
		if has || known {
			verdicts[classifier.Key] = verdict
		}
		claims[i] = claimOf(classifier, verdict, known)
	}

	before := labelling{labels: cluster.Labels, owners: entry.Classified.Owners, released: released(j.draft.Stored().Get(api.KeyOf(cluster)), entry)}
	for i, answer := range answered {
		if answer == nil {
			continue
		}
		classifier := j.classifiers[i]
		t := turn{match: answer.Match, now: j.draft.Time(), mayEndStop: len(j.draft.Learned()) > 0}
		verdict := verdicts[classifier.Key]
		if t.match != verdict.Match {
			turned := slices.Clone(claims)
			turned[i] = claimOf(classifier, *answer, true)
			t.removes = j.effects.removes(cluster, before.settle(claims).labels, before.settle(turned).labels, t.match)
		}
		verdict = t.follow(verdict)
		if !verdict.Flap.IsStopped() {
			verdict.Cause = answer.Cause
		}
		verdicts[classifier.Key], claims[i] = verdict, claimOf(classifier, verdict, true)
	}

	after := before.settle(claims)
	cluster.Labels, entry.Classified.Owners = after.labels, after.owners
	if len(verdicts) == 0 {
		entry.Classified.Verdicts = nil
	}
}

// released has the labels that the cluster's document has set so far, and sets no more. Stored may be nil.
func released(stored, next *catalog.Entry) (labels map[string]string) {
	if stored == nil {
		return nil
	}
	for _, label := range stored.AppliedLabels {
		value, had := stored.Object.GetLabels()[label]
		if _, has := next.Object.GetLabels()[label]; had && !has && !slices.Contains(next.AppliedLabels, label) {
			labels = copyOf(labels)
			labels[label] = value
		}
	}
	return labels
}

// answerOf returns the verdict that follows from what is known of a cluster now, with no regard to flapping.
func answerOf(facts change.Facts, classifier *catalog.Classifier, cluster *catalog.Entry) (answer wire.Classification, known bool) {
	answer.Basis = classifier.Basis
	answer.Match, known = classifier.AllowsVersion(cluster.Object.(*api.Cluster))
	if !answer.Match || classifier.Query == "" {
		return answer, known
	}
	key := api.KeyOf(cluster.Object)
	switch fact := facts.Known(classifier.Source(key), classifier.Key, classifier.Query); {
	case fact == nil:
		return wire.Classification{}, false
	case classifier.Key.Kind == api.KindClassifier:
		answer.Match = fact.Finding.Matching
	default:
		answer.Match, answer.Cause = fact.Finding.Names(key)
	}
	return answer, true
}
