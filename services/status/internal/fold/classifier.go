package fold

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Reasons for which a verdict is on its way, beside NotAnsweredYet.
const (
	notTakenIn  = "no planner has taken in the answer yet"
	handingOver = "it matches no more, and keeps its labels for a few seconds in case another classifier takes them"
)

const orphaned = "the management cluster has been rebuilt, and has not named this cluster since, so its labels stay; " +
	"restore the objects there, or run `tender retry` to remove the labels"

// Classification is how one classifier stands to one cluster.
type Classification struct {
	// Classification is the last verdict, which the labels follow.
	wire.Classification
	Classifier *catalog.Classifier
	// Unknown says why the verdict may be out of date.
	Unknown string

	cluster *catalog.Entry
}

// Classifier returns nil for any other key than a stored classifier's.
func (d *Desired) Classifier(key api.Key) *catalog.Classifier {
	if at := slices.IndexFunc(d.Classifiers, func(c *catalog.Classifier) bool { return c.Key == key }); at >= 0 {
		return d.Classifiers[at]
	}
	return nil
}

// Classification is for a stored cluster.
func (f View) Classification(classifier *catalog.Classifier, c *Cluster) Classification {
	entry := f.Desired.Catalog.Get(c.Key)
	k := Classification{Classification: entry.Classified.Verdicts[classifier.Key], Classifier: classifier, cluster: entry}
	allowed, versionKnown := classifier.AllowsVersion(c.Object)
	switch {
	case !versionKnown && c.Object.Status.Version != "":
		k.Unknown = fmt.Sprintf("the cluster's version %.64q cannot be read", c.Object.Status.Version)
	case !versionKnown:
		k.Unknown = cmp.Or(c.Unobserved(), NotAnsweredYet)
	case !allowed || classifier.Query == "":
	case classifier.Key.Kind == api.KindManagementClassifier:
		k.Unknown = f.Common.Management[classifier.Key].Unknown
	default:
		answer := f.Answer(c, classifier.Key)
		k.Unknown = answer.Unknown
		if answer.Known() && answer.Finding.Matching != k.Match && !k.Flap.IsStopped() {
			k.Unknown = notTakenIn
		}
	}
	if (k.Unknown == "" || k.Unknown == notTakenIn) && !k.HandsOver.IsZero() {
		k.Unknown = handingOver
	}
	if k.Unknown == "" && k.Orphaned {
		k.Unknown = orphaned
	}
	if k.Unknown == "" && !classifier.HasJudged(entry) {
		k.Unknown = notTakenIn
	}
	return k
}

// Awaited reports whether the verdict is on its way, with nothing wrong.
func (k Classification) Awaited() bool {
	return k.Unknown == NotAnsweredYet || k.Unknown == notTakenIn || k.Unknown == handingOver
}

// Judged reports whether there has been a verdict on the classifier's present constraints.
func (k Classification) Judged() bool { return k.Classifier.HasJudged(k.cluster) }

// Owns reports whether the cluster has a label from the classifier. Tender's own labels count if they are as it wants them.
func (k Classification) Owns(label string) bool {
	if !api.IsKeptLabel(label) {
		return k.cluster.Classified.Owners[label] == k.Classifier.Key
	}
	wanted, lists := k.Classifier.Value(label)
	return k.Match && lists && k.cluster.Object.GetLabels()[label] == wanted
}

// Conflict says why a classifier that matches does not have one of its labels, or is empty.
func (k Classification) Conflict(label string) string {
	if !k.Match || k.Owns(label) {
		return ""
	}
	owner, owned := k.cluster.Classified.Owners[label]
	value, isSet := k.cluster.Object.GetLabels()[label]
	switch {
	case api.IsKeptLabel(label):
		return "Tender keeps this label itself"
	case owned:
		return fmt.Sprintf("%s has this label, with the value %q", owner, value)
	case isSet:
		return fmt.Sprintf("the cluster has this label of its own, with the value %q", value)
	}
	return "" // The label is new in an edit whose verdict is not known yet.
}

// Stop says why the classifier does not follow the cluster's answer, or is empty.
func (k Classification) Stop() string {
	if !k.Flap.IsStopped() {
		return ""
	}
	why := "its answer keeps turning soon after its labels change, as when its own add-on turns it, so the labels stay as they are"
	if k.Flap.Until.IsZero() {
		return why + "; edit the classifier, or run `tender retry`"
	}
	return why + "; it is tried once more at " + k.Flap.Until.UTC().Format(time.RFC3339) + ", or after an edit or `tender retry`"
}

// ManagementAnswer is what all folds must know of a ManagementClusterClassifier's answer.
type ManagementAnswer struct {
	Unknown string `json:"unknown,omitempty"`
	Skipped string `json:"skipped,omitempty"`
}

// managementAnswers is nil unless the fold is the one for the management cluster.
func (f *Fleet) managementAnswers() map[api.Key]ManagementAnswer {
	key := api.ManagementCluster()
	if f.Desired.Catalog.Count(api.KindManagementClassifier) == 0 || !f.Partitions.Has(key) {
		return nil
	}
	answers := map[api.Key]ManagementAnswer{}
	for classifier := range f.Desired.Catalog.All(api.KindManagementClassifier) {
		c := f.Clusters.Get(key)
		if c == nil || c.Object == nil {
			answers[classifier] = ManagementAnswer{Unknown: "the management cluster is not registered as " + key.Path()}
			continue
		}
		switch answer := f.Answer(c, classifier); {
		case answer.Known():
			answers[classifier] = ManagementAnswer{Skipped: answer.Finding.Skipped}
		case answer.Unknown == NotAnsweredYet:
			answers[classifier] = ManagementAnswer{Unknown: NotAnsweredYet}
		default:
			answers[classifier] = ManagementAnswer{Unknown: "in " + key.Path() + ": " + answer.Unknown}
		}
	}
	return answers
}
