package documents

import (
	"iter"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// classifierPart is one fold's part of the status of a classifier. One of the two objects is set.
type classifierPart struct {
	Object     *api.Classifier           `json:",omitempty"`
	Management *api.ManagementClassifier `json:",omitempty"`
	Answer     fold.ManagementAnswer
	Matching   int
	// Awaited has the clusters whose verdict is on its way, and Unknown those where something keeps it back.
	Stopped, Unknown, Conflicts, Awaited troubled
	Since                                metav1.Time
}

// troubled counts some clusters, and has the trouble of the first.
type troubled struct {
	Count   int
	Cluster api.Key `json:",omitzero"`
	Message string
}

func (t *troubled) add(other troubled) {
	if other.Count > 0 && (t.Count == 0 || other.Cluster.Compare(t.Cluster) < 0) {
		t.Cluster, t.Message = other.Cluster, other.Message
	}
	t.Count += other.Count
}

func (t *troubled) describe(state string) string {
	if t.Count == 1 {
		return state + " on " + t.Cluster.Path() + ": " + t.Message
	}
	return state + " on " + wording.OneOrMany(t.Count, "", "clusters") + ", such as " + t.Cluster.Path() + ": " + t.Message
}

func partOfClassifier(f fold.View, object api.Object) *classifierPart {
	classifier := f.Desired.Classifier(api.KeyOf(object))
	part := &classifierPart{Answer: f.Common.Management[classifier.Key], Since: object.GetCreationTimestamp()}
	part.Object, _ = object.(*api.Classifier)
	part.Management, _ = object.(*api.ManagementClassifier)
	for _, c := range f.Clusters.Sorted() {
		k := f.Classification(classifier, c)
		if k.Match {
			part.Matching++
		}
		if k.Awaited() {
			part.Awaited.add(troubled{1, c.Key, k.Unknown})
		} else if k.Unknown != "" {
			part.Unknown.add(troubled{1, c.Key, k.Unknown})
		}
		if stop := k.Stop(); stop != "" {
			part.Stopped.add(troubled{1, c.Key, stop})
			part.Since = later(part.Since, metav1.NewTime(k.Flap.Stopped))
		}
		if lost := unmanagedLabels(k); lost != nil {
			part.Conflicts.add(troubled{1, c.Key, lost[0].Key + ": " + lost[0].FailureMessage})
		}
	}
	return part
}

func mergeClassifier(parts []*item) api.Object {
	sum := parts[0].Classifier
	for _, it := range parts[1:] {
		sum.Matching += it.Classifier.Matching
		sum.Stopped.add(it.Classifier.Stopped)
		sum.Unknown.add(it.Classifier.Unknown)
		sum.Conflicts.add(it.Classifier.Conflicts)
		sum.Awaited.add(it.Classifier.Awaited)
		sum.Since = later(sum.Since, it.Classifier.Since)
	}
	if sum.Management != nil {
		classifier := *sum.Management
		classifier.Status = sum.status(classifier.Generation)
		return &classifier
	}
	classifier := *sum.Object
	classifier.Status = sum.status(classifier.Generation)
	return &classifier
}

func (p *classifierPart) status(generation int64) api.ClassifierStatus {
	status := api.ClassifierStatus{
		ObservedGeneration: generation, Matching: p.Matching, Conflicts: p.Conflicts.Count,
		Unknown: p.Unknown.Count + p.Awaited.Count, Stopped: p.Stopped.Count,
	}
	ready := metav1.ConditionFalse
	var reason string
	switch {
	case p.Stopped.Count > 0:
		reason, status.FailureMessage = api.ReasonFlapping, p.Stopped.describe("stopped")
	case p.Answer.Unknown != "" && p.Answer.Unknown != fold.NotAnsweredYet:
		reason, status.FailureMessage = api.ReasonVerdictUnknown, p.Answer.Unknown
	case p.Unknown.Count > 0:
		reason, status.FailureMessage = api.ReasonVerdictUnknown, p.Unknown.describe("not known")
	case p.Conflicts.Count > 0:
		reason, status.FailureMessage = api.ReasonLabelConflict, p.Conflicts.describe("in conflict")
	case p.Answer.Skipped != "":
		reason, status.FailureMessage = api.ReasonEntriesSkipped, p.Answer.Skipped
	case p.Awaited.Count > 0:
		status.Conditions = readyCondition(metav1.ConditionUnknown, api.ReasonClassifying, p.Awaited.describe("waiting"), generation, p.Since)
		return status
	default:
		ready, reason = metav1.ConditionTrue, api.ReasonClassified
	}
	status.Conditions = readyCondition(ready, reason, status.FailureMessage, generation, p.Since)
	return status
}

func unmanagedLabels(k fold.Classification) (lost []api.UnmanagedLabel) {
	for _, label := range k.Classifier.Labels {
		if conflict := k.Conflict(label.Key); conflict != "" {
			lost = append(lost, api.UnmanagedLabel{Key: label.Key, FailureMessage: conflict})
		}
	}
	return lost
}

// classifiersOf yields every Classifier, since each judges every cluster.
func classifiersOf(f fold.View, _ *fold.Cluster) iter.Seq[api.Key] {
	return func(yield func(api.Key) bool) {
		for key := range f.Desired.Catalog.All(api.KindClassifier) {
			if !yield(key) {
				return
			}
		}
	}
}

// managementClassifiersOf yields those that match a cluster, or keep a label of it.
func managementClassifiersOf(f fold.View, c *fold.Cluster) iter.Seq[api.Key] {
	return func(yield func(api.Key) bool) {
		classified := f.Desired.Catalog.Get(c.Key).Classified
		for key := range f.Desired.Catalog.All(api.KindManagementClassifier) {
			reported := classified.Verdicts[key].Match || slices.Contains(slices.Collect(maps.Values(classified.Owners)), key)
			if reported && !yield(key) {
				return
			}
		}
	}
}

// managementReportName is Sveltos's name.
func managementReportName(classifier, cluster api.Key) string {
	const length = 32
	return string(wire.Sum([]byte(strings.ToLower(catalog.ClusterType(cluster)) + ":" + classifier.Name + ":" + cluster.Name))[:length])
}

func classifierReport(f fold.View, o observed) api.Object {
	k := f.Classification(f.Desired.Classifier(o.observer), o.cluster)
	report := &api.ClassifierReport{
		TypeMeta: o.typeMeta, ObjectMeta: o.head,
		Spec:   api.ClassifierReportSpec{ReportedCluster: o.reportedCluster(), ClassifierName: o.observer.Name, Match: k.Match},
		Status: api.ClassifierReportStatus{ReportStatus: reportStatus(fold.Answer{Unknown: k.Unknown}), UnmanagedLabels: unmanagedLabels(k)},
	}
	if k.Unknown == "" {
		report.Status.FailureMessage = k.Stop()
	}
	for _, label := range slices.Sorted(maps.Keys(o.cluster.Object.Labels)) {
		if k.Owns(label) {
			report.Status.ManagedLabels = append(report.Status.ManagedLabels, label)
		}
	}
	return report
}
