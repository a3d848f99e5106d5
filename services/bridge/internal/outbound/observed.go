package outbound

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// observerField says which observer the reports of a kind are from.
type observerField struct {
	kind api.Kind
	// name is the field of the report's spec that has the observer's name.
	name string
}

var observerFields = map[api.Kind]observerField{
	api.KindEventReport:                {api.KindEventSource, "eventSourceName"},
	api.KindClassifierReport:           {api.KindClassifier, "classifierName"},
	api.KindManagementClassifierReport: {api.KindManagementClassifier, "classifierName"},
	api.KindHealthCheckReport:          {api.KindHealthCheck, "healthCheckName"},
}

func isObserverReport(kind api.Kind) bool {
	_, is := observerFields[kind]
	return is
}

// observerOf returns the observer of a report as the management cluster has it. That is nil unless it is the bridge's, and stays.
func (w *world) observerOf(key api.Key, report *management.Object) *management.Object {
	field := observerFields[key.Kind]
	observer := api.Key{Kind: field.kind, Name: report.Text("spec", field.name)}
	if live := w.lists.Get(observer); live != nil && !live.Deleting() && w.stored.Origin(observer) != nil {
		return live
	}
	return nil
}

// observerReportWrites lists the writes to the reports of EventSources, classifiers and HealthChecks. The bridge makes the
// observer their owner, which tells its own reports from those that Sveltos has left.
func (w *world) observerReportWrites() (writes []write) {
	// A live Sveltos acts on these reports.
	if w.scope.Shared() {
		return nil
	}
	add := func(next write) {
		if next, needed := next.trimmed(); needed {
			writes = append(writes, next)
		}
	}
	for key, listed := range w.status {
		if isObserverReport(key.Kind) {
			add(w.observerReportWrite(key, listed))
		}
	}
	for kind := range observerFields {
		for key, live := range w.lists[kind].Objects {
			observer := w.observerOf(key, live)
			switch {
			case live.Deleting():
				add(write{key: key, live: live, object: withoutFinalizers(live, isSveltos)})
			case w.status[key] == nil && observer != nil && isOwnedBy(live, observer):
				add(write{key: key, live: live, remove: true})
			}
		}
	}
	return writes
}

// observerReportWrite is empty if the report is not to be written.
func (w *world) observerReportWrite(key api.Key, listed *management.Object) write {
	list, observer := w.lists[key.Kind], w.observerOf(key, listed)
	if !list.Known || list.Home.ID == "" || list.Home.Deleting || observer == nil || !w.serves(listed) {
		return write{}
	}
	next := write{key: key, live: list.Objects[key], status: statusOf(listed)}
	switch {
	case next.live == nil:
		next.object = emptyReport(key, listed)
	case next.live.Deleting():
		return write{}
	case !isOwnedBy(next.live, observer) && listed.Text("status", "phase") != string(api.ReportProcessed):
		// Sveltos's report stands until Tender knows better.
		return write{}
	default:
		next.object = next.live.DeepCopy()
	}
	addLabels(next.object, listed)
	next.object.SetOwnerReferences([]metav1.OwnerReference{referenceTo(observer)})
	next.object.Object["spec"] = listed.Object["spec"]
	return next
}

func isOwnedBy(object metav1.Object, owner *management.Object) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(each metav1.OwnerReference) bool { return each.UID == owner.GetUID() })
}

func referenceTo(owner *management.Object) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()}
}
