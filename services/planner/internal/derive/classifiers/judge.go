package classifiers

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// judge classifies the clusters of one draft.
type judge struct {
	draft *change.Draft
	fleet *state.Fleet
	// classifiers are as the draft would leave them, the oldest first.
	classifiers []*catalog.Classifier
	edited      map[api.Key]bool
	effects     *effects
}

func newJudge(d *change.Draft, fleet *state.Fleet, edited map[api.Key]bool) *judge {
	j := &judge{draft: d, fleet: fleet, edited: edited}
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
	before := labelling{labels: cluster.Labels, owners: entry.Classified.Owners, released: released(j.draft.Stored().Get(api.KeyOf(cluster)), entry)}
	claims, answers := j.readClaims(entry)
	// Those that match go first, since one of them may take the labels of one that matches no more.
	for _, match := range []bool{true, false} {
		for i, answer := range answers {
			if answer != nil && answer.Match == match {
				classifier := j.classifiers[i]
				verdicts[classifier.Key] = j.follow(cluster, before, claims, i, verdicts[classifier.Key], *answer)
				claims[i] = claimOf(classifier, verdicts[classifier.Key], true)
			}
		}
	}
	after := before.settle(claims)
	cluster.Labels, entry.Classified.Owners = after.labels, after.owners
	if len(verdicts) == 0 {
		entry.Classified.Verdicts = nil
	}
}

// readClaims gives the claim of each classifier by its last verdict, and its answer if that is known. The first answer
// after an edit is no turn, so it becomes the verdict at once.
func (j *judge) readClaims(entry *catalog.Entry) (claims []claim, answers []*wire.Classification) {
	verdicts := entry.Classified.Verdicts
	claims, answers = make([]claim, len(j.classifiers)), make([]*wire.Classification, len(j.classifiers))
	for i, classifier := range j.classifiers {
		verdict, has := verdicts[classifier.Key]
		if j.edited[classifier.Key] {
			verdict.Flap, verdict.HandsOver = wire.Flap{}, time.Time{}
		}
		answer, known := j.answer(classifier, entry)
		switch {
		case known && (verdict.Basis != classifier.Basis || j.edited[classifier.Key]):
			verdict = answer
		case known && !answer.Match && verdict.NamedIn != "" && verdict.NamedIn != j.managementIdentity():
			// Its objects may be yet to be restored, while the clusters that they named are as they were.
			verdict.Orphaned, verdict.HandsOver, verdict.Flap = true, time.Time{}, wire.Flap{}
		case known:
			answers[i] = &answer
		}
		if has || known {
			verdicts[classifier.Key] = verdict
		}
		claims[i] = claimOf(classifier, verdict, known)
	}
	return claims, answers
}

// handOverTime is how long a label waits for another classifier. One edit of an object may turn two answers, which
// can come in two reports.
const handOverTime = 5 * time.Second

// follow returns the verdict that comes after the last, for the classifier of one of the claims.
func (j *judge) follow(cluster *api.Cluster, before labelling, claims []claim, at int, last, answer wire.Classification) wire.Classification {
	t := turn{match: answer.Match, now: j.draft.Time(), mayEndWait: len(j.draft.Learned()) > 0}
	if t.match != last.Match {
		turned := slices.Clone(claims)
		turned[at] = claimOf(claims[at].Classifier, answer, true)
		from, to := before.settle(claims), before.settle(turned)
		if !t.match && !last.Flap.IsStopped() && !t.ends(last.HandsOver) && from.mayPassOn(to, claims) {
			last.HandsOver = cmp.Or(last.HandsOver, t.now.Add(handOverTime))
			return last
		}
		t.removes = j.effects.removes(cluster, from.labels, to.labels, t.match)
	}
	next := t.follow(last)
	next.HandsOver, next.Orphaned = time.Time{}, false
	if !next.Flap.IsStopped() {
		next.Cause, next.NamedIn = answer.Cause, answer.NamedIn
	}
	return next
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

// answer is answerOf, and notes which management cluster has named the cluster.
func (j *judge) answer(classifier *catalog.Classifier, cluster *catalog.Entry) (answer wire.Classification, known bool) {
	answer, known = answerOf(j.fleet, classifier, cluster)
	if answer.Match && classifier.Key.Kind == api.KindManagementClassifier {
		answer.NamedIn = j.managementIdentity()
	}
	return answer, known
}

func (j *judge) managementIdentity() types.UID {
	if report := j.fleet.ComparedReport(api.ManagementCluster()); report != nil {
		return report.Connection.Identity
	}
	return ""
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
