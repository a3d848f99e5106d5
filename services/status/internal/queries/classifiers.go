package queries

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// labelCauses says what each classifier makes of those labels of a cluster for which asked is true.
func labelCauses(f fold.View, c *fold.Cluster, asked func(label string) bool) (causes []contract.LabelCause) {
	owners := f.Desired.Catalog.Get(c.Key).Classified.Owners
	for _, classifier := range f.Desired.Classifiers {
		k := f.Classification(classifier, c)
		var keys []string
		for _, label := range classifier.Labels {
			keys = append(keys, label.Key)
		}
		for label, owner := range owners {
			if owner == classifier.Key {
				keys = append(keys, label)
			}
		}
		slices.Sort(keys)
		for _, label := range slices.Compact(keys) {
			if asked(label) {
				causes = append(causes, labelCause(f, c, k, label))
			}
		}
	}
	return causes
}

func labelCause(f fold.View, c *fold.Cluster, k fold.Classification, label string) contract.LabelCause {
	cause := contract.LabelCause{Classifier: k.Classifier.Key, Owns: k.Owns(label)}
	value, _ := k.Classifier.Value(label)
	if cause.Owns {
		value = c.Object.Labels[label]
	}
	cause.Label = label + "=" + value
	switch {
	case k.Stop() != "":
		cause.Summary = "it is stopped: " + k.Stop()
	case !k.Judged():
		cause.Summary = "it has no verdict yet: " + k.Unknown
	case k.Match:
		cause.Objects = causingObjects(f, c, k)
		cause.Summary = whyItMatches(c, k.Classifier, cause.Objects)
	default:
		cause.Summary = whyItDoesNotMatch(c, k.Classifier)
	}
	if cause.Objects != nil {
		cause.FoundIn = k.Classifier.Source(c.Key)
	}
	if k.Judged() && k.Unknown != "" {
		cause.Summary += "; that is the last verdict, and the present one is not known: " + k.Unknown
	}
	if conflict := k.Conflict(label); conflict != "" {
		cause.Summary += "; but " + conflict
	}
	return cause
}

func causingObjects(f fold.View, c *fold.Cluster, k fold.Classification) (objects []api.ObjectID) {
	if k.Cause != (api.ObjectID{}) {
		return []api.ObjectID{k.Cause}
	}
	if finding := f.Answer(c, k.Classifier.Key).Finding; finding != nil && k.Classifier.Key.Kind == api.KindClassifier {
		for _, found := range finding.Objects {
			objects = append(objects, found.ID())
		}
	}
	return objects
}

func whyItMatches(c *fold.Cluster, classifier *catalog.Classifier, objects []api.ObjectID) string {
	var reasons, names []string
	for _, object := range objects {
		names = append(names, object.String())
	}
	if classifier.NeedsVersion() {
		reasons = append(reasons, "the version "+c.Object.Status.Version+" meets its constraints")
	}
	source := classifier.Source(c.Key).Path()
	switch isManagement := classifier.Key.Kind == api.KindManagementClassifier; {
	case isManagement && names != nil:
		reasons = append(reasons, fmt.Sprintf("its script names the cluster, which %s in %s mentions", names[0], source))
	case isManagement:
		reasons = append(reasons, "its script names the cluster, from the objects that it selects in "+source)
	case names != nil:
		reasons = append(reasons, fmt.Sprintf("it has found %s in %s", strings.Join(names, ", "), source))
	case classifier.Query != "":
		reasons = append(reasons, "its script says that "+source+" matches")
	case reasons == nil:
		return "it has no constraint, so every cluster matches"
	}
	return strings.Join(reasons, ", and ")
}

func whyItDoesNotMatch(c *fold.Cluster, classifier *catalog.Classifier) string {
	if allowed, known := classifier.AllowsVersion(c.Object); known && !allowed {
		return "the version " + c.Object.Status.Version + " fails its constraints"
	}
	if classifier.Key.Kind == api.KindManagementClassifier {
		return "its script does not name the cluster"
	}
	return "the objects in " + c.Key.Path() + " do not meet its deployedResourceConstraint"
}

// addClassified names the profiles that select on a label of a named classifier.
func (s *scope) addClassified() {
	for _, classifier := range s.fleet.Desired.Classifiers {
		if !s.named[classifier.Key] {
			continue
		}
		s.classifiers = true
		for key, entry := range s.fleet.Desired.Catalog.All(api.KindClusterProfile, api.KindProfile) {
			if classifier.Reads(catalog.NewProfile(entry).Selector) {
				s.named[key] = true
			}
		}
	}
}

// unclassified names a verdict that is waited for on a cluster, since its labels may bring work that is asked about.
// A named classifier that has never had a verdict there is waited for even if the cluster does not answer. If it has
// failed there, that is returned instead.
func (s *scope) unclassified(c *fold.Cluster) (awaited, failure string) {
	for _, classifier := range s.fleet.Desired.Classifiers {
		named := s.named[classifier.Key]
		if !named && !s.covers(c) {
			continue
		}
		k := s.fleet.Classification(classifier, c)
		message := func() string { return fmt.Sprintf("%s has no verdict: %s", classifier.Key, k.Unknown) }
		switch {
		case k.Awaited():
			awaited = message()
		case !named || k.Judged():
		case classifier.Key.Kind == api.KindClassifier && c.Obstacle() != "":
			awaited = message()
		default:
			return "", message()
		}
	}
	return awaited, ""
}
