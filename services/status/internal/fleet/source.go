package fleet

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// sourceStatus goes by the last fetch, since an edited repository has one source for each of its specs for a while.
func (f *Fleet) sourceStatus(repository api.Object) api.SourceStatus {
	key := api.KeyOf(repository)
	var last *wire.Source
	for _, source := range f.sources {
		if source.Owner == key && (last == nil || cmp.Or(source.Time.Compare(last.Time), cmp.Compare(source.ID, last.ID)) > 0) {
			last = source
		}
	}
	observed := f.observedGeneration(key, repository.GetGeneration())
	if last == nil {
		const message = "not fetched yet; Tender fetches a source once a profile needs it on a cluster"
		return api.SourceStatus{Conditions: readyCondition(metav1.ConditionUnknown, "NotFetched", message, observed, repository.GetCreationTimestamp())}
	}
	ready, reason := metav1.ConditionTrue, "Succeeded"
	if last.Failure != "" {
		ready, reason = metav1.ConditionFalse, "FetchFailed"
	}
	return api.SourceStatus{Revision: last.Revision, Conditions: readyCondition(ready, reason, last.Failure, observed, metav1.NewTime(last.Time))}
}
