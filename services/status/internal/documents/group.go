package documents

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// How many clusters, bundles and objects Rancher's Fleet names in a group's status, and how many objects in its condition.
const (
	mostNamed       = 10
	mostInCondition = 4
)

// groupPart is one fold's part of a group's status.
type groupPart struct {
	Object            *api.ClusterGroup
	Problem           string
	Tally             fold.Tally
	Members, NonReady int
	Since             metav1.Time
	// Named has the first few of the clusters that are not ready.
	Named []nonReadyCluster
}

type nonReadyCluster struct {
	Key     api.Key
	Bundles []api.NonReadyBundle
}

func partOfGroup(f fold.View, object *api.ClusterGroup) *groupPart {
	g := f.Totals.Groups[api.KeyOf(object)]
	part := &groupPart{Object: object, Tally: g.Tally, Members: len(g.Members), NonReady: len(g.NonReady), Since: g.Since()}
	if g.Problem != nil {
		part.Problem = g.Problem.Error()
	}
	for _, c := range fold.First(&f.Clusters, mostNamed, g.NonReady) {
		part.Named = append(part.Named, nonReadyCluster{c.Key, nonReadyBundles(c)})
	}
	return part
}

func mergeGroup(parts []*item) *api.ClusterGroup {
	sum := parts[0].Group
	for _, it := range parts[1:] {
		sum.Tally.Add(&it.Group.Tally, +1)
		sum.Members += it.Group.Members
		sum.NonReady += it.Group.NonReady
		sum.Since, sum.Named = later(sum.Since, it.Group.Since), append(sum.Named, it.Group.Named...)
	}
	slices.SortFunc(sum.Named, func(a, b nonReadyCluster) int { return a.Key.Compare(b.Key) })
	group := *sum.Object
	group.Status = groupStatus(sum, &group)
	return &group
}

func groupStatus(g *groupPart, object *api.ClusterGroup) api.ClusterGroupStatus {
	t := &g.Tally
	in := func(state api.BundleState) int { return t.Get(fold.BundlesIn(state)) }
	status := api.ClusterGroupStatus{
		ObservedGeneration: object.Generation, ClusterCount: g.Members, NonReadyClusterCount: g.NonReady, ResourceCounts: t.Work().Objects,
		Summary: api.BundleSummary{
			DesiredReady: t.Get(fold.Bundles), Ready: t.Get(fold.Bundles) - t.NonReadyBundles(), ErrApplied: in(api.BundleErrApplied),
			WaitApplied: in(api.BundleWaitApplied), OutOfSync: in(api.BundleOutOfSync), Pending: in(api.BundlePending), NotReady: in(api.BundleNotReady),
		},
	}
	for _, c := range g.Named[:min(len(g.Named), mostNamed)] {
		status.NonReadyClusters = append(status.NonReadyClusters, c.Key.Name)
		if listed := &status.Summary.NonReadyResources; len(*listed) < mostNamed {
			*listed = append(*listed, c.Bundles...)
		}
	}
	status.Display = displayOf(&status)

	ready, reason, parts := metav1.ConditionTrue, "Ready", []string(nil)
	for _, state := range slices.Backward(fold.BundleStates[:]) {
		if in(state) > 0 {
			ready, reason = metav1.ConditionFalse, string(state)
			parts = append(parts, describeState(state, in(state), status.Summary.NonReadyResources)...)
		}
	}
	if ready == metav1.ConditionTrue && g.NonReady > 0 {
		ready, reason, parts = metav1.ConditionUnknown, "NoWorker", []string{"some of its clusters have no worker"}
	}
	slices.Sort(parts)
	since := later(object.CreationTimestamp, g.Since)
	processed := metav1.Condition{
		Type: api.ConditionProcessed, Status: metav1.ConditionTrue, Reason: api.ConditionProcessed,
		ObservedGeneration: object.Generation, LastTransitionTime: object.CreationTimestamp,
	}
	if g.Problem != "" {
		processed.Status, processed.Reason, processed.Message = metav1.ConditionFalse, "BadSelector", g.Problem
	}
	status.Conditions = append(readyCondition(ready, reason, strings.Join(parts, "; "), object.Generation, since), processed)
	return status
}

func nonReadyBundles(c *fold.Cluster) (listed []api.NonReadyBundle) {
	for at, cell := range c.Present() {
		for _, state := range fold.BundleStates {
			if cell.Tally[fold.BundlesIn(state)] == 0 || len(listed) == mostNamed {
				continue
			}
			bundle := api.NonReadyBundle{Name: cell.Job.Profile.Name, BundleState: state, Message: cell.Message}
			if state == api.BundleNotReady {
				listUnready(&bundle, c.Pair(at))
			}
			listed = append(listed, bundle)
		}
	}
	return listed
}

func listUnready(bundle *api.NonReadyBundle, pair *progress.Pair) {
	for i := range pair.Units {
		u := &pair.Units[i]
		if !fold.NotReady(u) {
			continue
		}
		for _, o := range u.Status.Health.Unready {
			id := api.ObjectID{Group: o.Group, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
			version := schema.GroupVersion{Group: o.Group}
			if at := slices.IndexFunc(u.Outcome.Objects, func(owned wire.OwnedObject) bool { return owned.ObjectID == id }); at >= 0 {
				version.Version = u.Outcome.Objects[at].Version
			}
			object := api.BundleObject{APIVersion: version.String(), Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
			switch {
			case o.State == api.HealthMissing && len(bundle.ModifiedStatus) < mostNamed:
				bundle.ModifiedStatus = append(bundle.ModifiedStatus, api.ModifiedObject{BundleObject: object, Missing: true})
			case o.State == api.HealthNotReady && len(bundle.NonReadyStatus) < mostNamed:
				summary := api.ObjectSummary{State: "progressing", Transitioning: true, Message: []string{o.Message}}
				bundle.NonReadyStatus = append(bundle.NonReadyStatus, api.NonReadyObject{BundleObject: object, Summary: summary})
			}
		}
	}
}

func displayOf(status *api.ClusterGroupStatus) api.GroupDisplay {
	display := api.GroupDisplay{
		ReadyBundles:  fmt.Sprintf("%d/%d", status.Summary.Ready, status.Summary.DesiredReady),
		ReadyClusters: fmt.Sprintf("%d/%d", status.ClusterCount-status.NonReadyClusterCount, status.ClusterCount),
	}
	if len(status.NonReadyClusters) > 0 {
		display.ReadyClusters += " (" + strings.Join(status.NonReadyClusters, ",") + ")"
	}
	for _, state := range slices.Backward(fold.BundleStates[:]) {
		if firstIn(state, status.Summary.NonReadyResources) != nil {
			display.State = state
		}
	}
	return display
}

func firstIn(state api.BundleState, listed []api.NonReadyBundle) *api.NonReadyBundle {
	if at := slices.IndexFunc(listed, func(b api.NonReadyBundle) bool { return b.BundleState == state }); at >= 0 {
		return &listed[at]
	}
	return nil
}

// describeState returns a state's parts of the Ready condition.
func describeState(state api.BundleState, count int, listed []api.NonReadyBundle) []string {
	parts := []string{fmt.Sprintf("%s(%d)", state, count)}
	bundle := firstIn(state, listed)
	if bundle == nil {
		return parts
	}
	parts[0] += " [Bundle " + strings.TrimSuffix(bundle.Name+": "+bundle.Message, ": ") + "]"
	for _, o := range bundle.ModifiedStatus[:min(len(bundle.ModifiedStatus), mostInCondition)] {
		parts = append(parts, describeObject(o.BundleObject)+" missing")
	}
	for _, o := range bundle.NonReadyStatus[:min(len(bundle.NonReadyStatus), mostInCondition)] {
		parts = append(parts, strings.TrimSpace(describeObject(o.BundleObject)+" ["+o.Summary.State+"] "+strings.Join(o.Summary.Message, ", ")))
	}
	return parts
}

// describeObject is such as "deployment.apps web/api". The core group goes by its version.
func describeObject(o api.BundleObject) string {
	group, _, _ := strings.Cut(o.APIVersion, "/")
	return strings.ToLower(o.Kind) + "." + group + " " + api.Key{Namespace: o.Namespace, Name: o.Name}.Path()
}
