package fleet

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/api"
)

// mostNamed is how many clusters and bundles Fleet names in a group's status.
const mostNamed = 10

var worstBundleFirst = []api.BundleState{api.BundleErrApplied, api.BundleWaitApplied, api.BundleOutOfSync, api.BundlePending}

func (f *Fleet) groupStatus(group *api.ClusterGroup) api.ClusterGroupStatus {
	status := api.ClusterGroupStatus{ObservedGeneration: group.Generation}
	selector, err := metav1.LabelSelectorAsSelector(group.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // Admission refuses it.
	}
	counts, since := map[api.BundleState]int{}, group.CreationTimestamp
	for _, m := range f.sortedMembers(group.Namespace) {
		if !selector.Matches(labels.Set(m.object.Labels)) {
			continue
		}
		var nonReady []api.NonReadyBundle
		for pair := range m.present() {
			if pair.Job.DryRun {
				continue
			}
			countObjects(&status.ResourceCounts, pair)
			v := judge(pair)
			if since = later(since, v.since); pair.Done {
				status.Summary.Ready++
			} else {
				nonReady = append(nonReady, api.NonReadyBundle{Name: pair.Job.Profile.Name, BundleState: bundleState(pair), Message: v.message})
				counts[bundleState(pair)]++
			}
			status.Summary.DesiredReady++
		}
		addMember(&status, m.key.Name, nonReady)
	}
	summary := &status.Summary
	summary.ErrApplied, summary.WaitApplied = counts[api.BundleErrApplied], counts[api.BundleWaitApplied]
	summary.OutOfSync, summary.Pending = counts[api.BundleOutOfSync], counts[api.BundlePending]
	describeGroup(&status, counts, since)
	return status
}

func bundleState(pair *progress.Pair) api.BundleState {
	switch {
	case pair.State == api.StateFailed || pair.State == api.StateConflict:
		return api.BundleErrApplied
	case pair.State == api.StateProvisioning || pair.State == api.StateRemoving:
		return api.BundleWaitApplied
	case pair.Job.Held:
		return api.BundleOutOfSync
	}
	return api.BundlePending
}

func countObjects(counts *api.ResourceCounts, pair *progress.Pair) {
	for i := range pair.Units {
		u := &pair.Units[i]
		if u.Outcome == nil || u.Inputs.Leaving {
			continue
		}
		for _, h := range u.Outcome.Objects {
			if h.Stale || h.IsRelease() {
				continue
			}
			if counts.DesiredReady++; u.Done {
				counts.Ready++
			} else {
				counts.WaitApplied++
			}
		}
	}
}

func addMember(status *api.ClusterGroupStatus, name string, nonReady []api.NonReadyBundle) {
	if status.ClusterCount++; len(nonReady) == 0 {
		return
	}
	if status.NonReadyClusterCount++; len(status.NonReadyClusters) < mostNamed {
		status.NonReadyClusters = append(status.NonReadyClusters, name)
	}
	if listed := &status.Summary.NonReadyResources; len(*listed) < mostNamed {
		*listed = append(*listed, nonReady[:min(len(nonReady), mostNamed)]...)
	}
}

func describeGroup(status *api.ClusterGroupStatus, counts map[api.BundleState]int, since metav1.Time) {
	display := &status.Display
	display.ReadyBundles = fmt.Sprintf("%d/%d", status.Summary.Ready, status.Summary.DesiredReady)
	display.ReadyClusters = fmt.Sprintf("%d/%d", status.ClusterCount-status.NonReadyClusterCount, status.ClusterCount)
	if len(status.NonReadyClusters) > 0 {
		display.ReadyClusters += " (" + strings.Join(status.NonReadyClusters, ",") + ")"
	}
	var parts []string
	for _, state := range slices.Backward(worstBundleFirst) {
		if counts[state] == 0 {
			continue
		}
		part := fmt.Sprintf("%s(%d)", state, counts[state])
		if at := slices.IndexFunc(status.Summary.NonReadyResources, func(b api.NonReadyBundle) bool { return b.BundleState == state }); at >= 0 {
			first := status.Summary.NonReadyResources[at]
			part += " [Bundle " + strings.TrimSuffix(first.Name+": "+first.Message, ": ") + "]"
		}
		display.State, parts = state, append(parts, part)
	}
	slices.Sort(parts)
	ready, reason := metav1.ConditionTrue, "Ready"
	if len(parts) > 0 {
		ready, reason = metav1.ConditionFalse, string(display.State)
	}
	status.Conditions = readyCondition(ready, reason, strings.Join(parts, "; "), status.ObservedGeneration, since)
}
