package inbound

import (
	"cmp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// classifierOfReport has the kind of classifier that each kind of report is from.
var classifierOfReport = map[api.Kind]api.Kind{
	api.KindClassifierReport:           api.KindClassifier,
	api.KindManagementClassifierReport: api.KindManagementClassifier,
}

// managedLabels lists what the reports say that classifiers have put on clusters, where the steps bring the cluster or
// the classifier into Tender. Later a report may be out of date, and the label a person's.
func (w *world) managedLabels(steps []step) (managed []wire.ManagedLabels) {
	arriving := map[api.Key]bool{}
	for _, s := range steps {
		if s.action == put && (s.key.Kind.IsCluster() || s.key.Kind.IsClassifier()) && w.stored.Entries[s.key] == nil {
			arriving[s.key] = true
		}
	}
	if len(arriving) == 0 {
		return nil
	}
	for reportKind, kind := range classifierOfReport {
		for _, report := range w.reports[reportKind].Objects {
			each := wire.ManagedLabels{Cluster: management.ClusterOf(report), Classifier: api.Key{Kind: kind, Name: report.Text("spec", "classifierName")}}
			each.Keys, _, _ = unstructured.NestedStringSlice(report.Object, "status", "managedLabels")
			if len(each.Keys) > 0 && (arriving[each.Cluster] || arriving[each.Classifier]) {
				managed = append(managed, each)
			}
		}
	}
	slices.SortFunc(managed, func(a, b wire.ManagedLabels) int {
		return cmp.Or(a.Cluster.Compare(b.Cluster), a.Classifier.Compare(b.Classifier))
	})
	return managed
}

// awaitsReports holds a new cluster or classifier back while the classifiers' reports cannot be read, or their labels
// would be taken for a person's. What may not be read is no outage, and does not hold it back for good.
func (w *world) awaitsReports(key api.Key) bool {
	if !key.Kind.IsCluster() && !key.Kind.IsClassifier() || w.stored.Entries[key] != nil {
		return false
	}
	for reportKind, kind := range classifierOfReport {
		reports := w.reports[reportKind]
		if len(w.lists[kind].Objects) > 0 && reports.Err != nil && !apierrors.IsForbidden(reports.Err) {
			return true
		}
	}
	return false
}

// lacksClassifier reports whether a new classifier is held back. It may take over the labels of a deleted one, or be
// what an edited profile selects by.
func (w *world) lacksClassifier() bool {
	for _, kind := range classifierOfReport {
		for key, object := range w.lists[kind].Objects {
			if _, noted := w.stored.Notes[key]; !noted && !object.Deleting() && w.awaitsReports(key) {
				return true
			}
		}
	}
	return false
}
