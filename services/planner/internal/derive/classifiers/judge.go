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
	*answers
	draft *change.Draft
	// classifiers are as the draft would leave them, the oldest first.
	classifiers []*catalog.Classifier
	edited      map[api.Key]bool
	effects     *effects
}

func newJudge(d *change.Draft, fleet *state.Fleet, edited map[api.Key]bool) *judge {
	j := &judge{answers: newAnswers(fleet), draft: d, edited: edited}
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
	claims, answered := make([]claim, len(j.classifiers)), make([]*bool, len(j.classifiers))
	for i, classifier := range j.classifiers {
		verdict, has := verdicts[classifier.Key]
		if j.edited[classifier.Key] {
			verdict.Flap = wire.Flap{}
		}
		match, known := j.answer(classifier, entry)
		switch {
		case known && (verdict.Basis != classifier.Basis || j.edited[classifier.Key]):
			verdict = wire.Classification{Basis: classifier.Basis, Match: match}
		case known:
			answered[i] = &match
		}
		if has || known {
			verdicts[classifier.Key] = verdict
		}
		claims[i] = claimOf(classifier, verdict, known)
	}

	before := labelling{labels: cluster.Labels, owners: entry.Classified.Owners, released: released(j.draft.Stored().Get(api.KeyOf(cluster)), entry)}
	for i, match := range answered {
		if match == nil {
			continue
		}
		classifier := j.classifiers[i]
		t := turn{match: *match, now: j.draft.Time(), mayEndStop: len(j.draft.Learned()) > 0}
		verdict := verdicts[classifier.Key]
		if t.match != verdict.Match {
			turned := slices.Clone(claims)
			turned[i] = claimOf(classifier, wire.Classification{Basis: verdict.Basis, Match: t.match}, true)
			t.removes = j.effects.removes(cluster, before.settle(claims).labels, before.settle(turned).labels, t.match)
		}
		verdicts[classifier.Key] = t.follow(verdict)
		claims[i] = claimOf(classifier, verdicts[classifier.Key], true)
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

// answers reads the facts of classifiers.
type answers struct {
	facts change.Facts
	// named has the clusters of each management classifier's finding.
	named map[*wire.Finding]map[api.Key]bool
}

func newAnswers(facts change.Facts) *answers {
	return &answers{facts: facts, named: map[*wire.Finding]map[api.Key]bool{}}
}

// answer says whether a cluster matches now.
func (a *answers) answer(classifier *catalog.Classifier, cluster *catalog.Entry) (match, known bool) {
	match, known = classifier.AllowsVersion(cluster.Object.(*api.Cluster))
	if !match || classifier.Query == "" {
		return match, known
	}
	key := api.KeyOf(cluster.Object)
	fact := a.facts.Known(classifier.Source(key), classifier.Key, classifier.Query)
	switch {
	case fact == nil:
		return false, false
	case classifier.Key.Kind == api.KindClassifier:
		return fact.Finding.Matching, true
	case a.named[fact.Finding] == nil:
		a.named[fact.Finding] = fact.Finding.Named()
	}
	return a.named[fact.Finding][key], true
}
