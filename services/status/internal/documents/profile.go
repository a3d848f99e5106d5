package documents

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

func profileStatus(f *fold.Fleet, profile *api.Profile, brief bool) api.ProfileStatus {
	key := api.KeyOf(profile)
	total := f.Totals.Profile(key)
	status := api.ProfileStatus{ObservedGeneration: observedGeneration(&f.Desired, key, profile.Generation), Clusters: total.Tally.Pairs()}
	if !brief {
		for _, c := range fold.First(&f.Clusters, len(total.Positions), total.Positions) {
			if !c.Cells[total.Positions[c]].Job.IsLeaving() {
				status.MatchingClusters = append(status.MatchingClusters, referenceTo(c.Key))
			}
		}
	}
	if _, paused := profile.Annotations[api.AnnotationProfilePaused]; paused {
		status.ReconciliationSuspended, status.SuspensionReason = true, string(key.Kind)+" is paused"
	}
	status.Conditions = profileCondition(&f.Desired, key, total.Headline(&f.Clusters), &profile.ObjectMeta)
	return status
}

// profileCondition is the Ready condition of a profile, or of one of its summaries. Head is that object's metadata.
func profileCondition(d *fold.Desired, profile api.Key, h fold.Headline, head *metav1.ObjectMeta) []metav1.Condition {
	ready := metav1.ConditionFalse
	switch {
	case d.Unplanned[profile] != 0: // The headline is of the time before the profile changed.
		ready, h.Reason, h.Message = metav1.ConditionUnknown, "Unplanned", "no planner has taken the last change up yet"
	case h.State == api.StateProvisioned:
		ready = metav1.ConditionTrue
	}
	return readyCondition(ready, h.Reason, h.Message, observedGeneration(d, profile, head.Generation), later(h.Since, head.CreationTimestamp))
}

// sourceStatus goes by the last fetch, since an edited repository has one source for each of its specs for a while.
func sourceStatus(d *fold.Desired, repository api.Object) api.SourceStatus {
	key := api.KeyOf(repository)
	var last *wire.Source
	for _, source := range d.Sources {
		if source.Owner == key && (last == nil || cmp.Or(source.Time.Compare(last.Time), cmp.Compare(source.ID, last.ID)) > 0) {
			last = source
		}
	}
	observed := observedGeneration(d, key, repository.GetGeneration())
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
