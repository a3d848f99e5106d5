package documents

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// profilePart is one fold's part of a profile's status.
type profilePart struct {
	Object    *api.Profile
	Unplanned bool
	Tally     fold.Tally
	Headline  fold.Headline
	Matching  []api.Key
	// MissingSet tells of a set that the profile names and that does not exist.
	MissingSet string
	// Ungranted counts the clusters that a tenant's profile matches, and does not get for lack of a RoleRequest.
	Ungranted int
}

func partOfProfile(f fold.View, profile *api.Profile, brief bool) *profilePart {
	key := api.KeyOf(profile)
	total := f.Totals.Profile(key)
	part := &profilePart{Object: profile, Unplanned: f.Desired.Unplanned[key] != 0, Tally: total.Tally, Headline: total.Headline(&f.Clusters)}
	if tenant := api.TenantOf(profile); !tenant.IsZero() && part.Tally.Worst() == "" {
		part.Headline.Message += ", of those that a RoleRequest gives to tenant " + tenant.String()
	}
	part.MissingSet = catalog.ChoiceFor(profile, f.Desired.Catalog.Get).Warning()
	part.Ungranted = countUngranted(f, profile, total)
	if !brief {
		for _, c := range fold.First(&f.Clusters, len(total.Positions), total.Positions) {
			if !c.Cells[total.Positions[c]].Job.IsLeaving() {
				part.Matching = append(part.Matching, c.Key)
			}
		}
	}
	return part
}

func countUngranted(f fold.View, profile *api.Profile, total *fold.Profile) (count int) {
	stored := &f.Desired.Catalog
	if api.TenantOf(profile).IsZero() {
		return 0
	}
	p := catalog.NewProfile(stored.Get(api.KeyOf(profile))).WithSets(stored)
	share := tenancy.ShareOf(stored, p.Tenant)
	for _, c := range f.Clusters.Sorted() {
		if _, has := total.Positions[c]; !has && p.Matches(c.Key, c.Object) && !share.Reaches(c.Object) {
			count++
		}
	}
	return count
}

func mergeProfile(parts []*item) *api.Profile {
	profile := *parts[0].Profile.Object
	var sum profilePart
	var headlines []fold.Headline
	for _, it := range parts {
		part := it.Profile
		// If the profile was edited between two parts, one of them knows nothing of the edit's plans.
		sum.Unplanned = sum.Unplanned || part.Unplanned || part.Object.ResourceVersion != profile.ResourceVersion
		sum.Tally.Add(&part.Tally, +1)
		sum.Ungranted += part.Ungranted
		sum.Matching, headlines = append(sum.Matching, part.Matching...), append(headlines, part.Headline)
	}
	conditions := profileCondition(sum.Unplanned, fold.MergeHeadlines(sum.Tally.Worst(), headlines), &profile.ObjectMeta)
	if ready, missing := &conditions[0], parts[0].Profile.MissingSet; missing != "" && ready.Status == metav1.ConditionTrue {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, api.ReasonSetMissing, missing
	}
	status := api.ProfileStatus{ObservedGeneration: conditions[0].ObservedGeneration, Clusters: sum.Tally.Pairs(), Conditions: conditions}
	if ready := &conditions[0]; sum.Ungranted > 0 && ready.Status == metav1.ConditionTrue {
		note := fmt.Sprintf("waits for a RoleRequest of the tenant %s on %s", api.TenantOf(&profile), wording.OneOrMany(sum.Ungranted, "1 more cluster", "more clusters"))
		ready.Message = strings.TrimPrefix(ready.Message+"; "+note, "; ")
	}
	for _, cluster := range fold.SortedKeys(sum.Matching) {
		status.MatchingClusters = append(status.MatchingClusters, referenceTo(cluster))
	}
	if _, paused := profile.Annotations[api.AnnotationProfilePaused]; paused {
		status.ReconciliationSuspended, status.SuspensionReason = true, profile.Kind+" is paused"
	}
	profile.Status = status
	return &profile
}

// profileCondition is the Ready condition of a profile, or of one of its summaries. Head is that object's metadata.
func profileCondition(unplanned bool, h fold.Headline, head *metav1.ObjectMeta) []metav1.Condition {
	ready, observed := metav1.ConditionFalse, head.Generation
	switch {
	case unplanned: // The headline is of the time before the profile changed.
		ready, observed, h.Reason, h.Message = metav1.ConditionUnknown, 0, "Unplanned", "no planner has taken the last change up yet"
	case h.State == api.StateProvisioned:
		ready = metav1.ConditionTrue
	}
	return readyCondition(ready, h.Reason, h.Message, observed, later(h.Since, head.CreationTimestamp))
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
