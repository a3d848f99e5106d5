package documents_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
)

func TestAGroupSumsUpItsClusters(t *testing.T) {
	w := fleettest.New(t)
	for _, name := range []string{"oslo", "riga", "rome"} {
		w.Add(name, w.Job("dns", "a"), w.Job("mesh", "a"))
		done := fleettest.OutcomeOf(name, "mesh", "a", api.StateProvisioned)
		done.Objects = []wire.OwnedObject{{ObjectID: api.ObjectID{Kind: "ConfigMap", Name: "mesh"}}}
		w.Outcome(done)
	}
	w.Add("bare")
	w.Done("rome", "dns", "a")
	w.Outcome(fleettest.OutcomeOf("riga", "dns", "a", api.StateFailed))
	status := func(namespace string, selector *metav1.LabelSelector) api.ClusterGroupStatus {
		group := fleettest.Object[*api.ClusterGroup](api.Key{Kind: api.KindClusterGroup, Namespace: namespace, Name: "in-" + namespace})
		group.Spec.Selector = selector
		w.Put(group)
		return fleettest.Get[*api.ClusterGroup](w, api.KindClusterGroup, group.Name).Status
	}

	all := status("fleet", &metav1.LabelSelector{})
	fleettest.Same(t, all.Display, api.GroupDisplay{ReadyClusters: "2/4 (oslo,riga)", ReadyBundles: "4/6", State: api.BundleErrApplied})
	fleettest.Same(t, []int{all.Summary.ErrApplied, all.Summary.Pending, all.ResourceCounts.Ready}, []int{1, 1, 4})
	fleettest.Same(t, fleettest.Ready(all.Conditions), "False ErrApplied ErrApplied(1) [Bundle dns: a: fault of a]; Pending(1) [Bundle dns: a is Pending]")

	one := status("fleet", &metav1.LabelSelector{MatchLabels: map[string]string{"name": "rome"}})
	fleettest.Same(t, one.Display, api.GroupDisplay{ReadyClusters: "1/1", ReadyBundles: "2/2"})
	fleettest.Same(t, fleettest.Ready(one.Conditions), "True Ready ")
	fleettest.Same(t, status("fleet", nil).ClusterCount+status("elsewhere", &metav1.LabelSelector{}).ClusterCount, 0)
}

func TestLiveHealthFeedsAGroup(t *testing.T) {
	w := fleettest.New(t)
	w.Group("all", &metav1.LabelSelector{})
	w.Add("oslo", w.Job("app", "gone", "slow", "well"))
	w.SetHealth("oslo", "app", "gone", api.HealthMissing)
	w.SetHealth("oslo", "app", "slow", api.HealthNotReady)
	w.Done("oslo", "app", "well")
	status := func() api.ClusterGroupStatus {
		return fleettest.Get[*api.ClusterGroup](w, api.KindClusterGroup, "all").Status
	}
	fleettest.Same(t, status().ResourceCounts, api.ResourceCounts{DesiredReady: 3, Ready: 1, NotReady: 1, Missing: 1})
	fleettest.Same(t, status().Display, api.GroupDisplay{ReadyClusters: "0/1 (oslo)", ReadyBundles: "0/1", State: api.BundleNotReady})
	fleettest.Same(t, fleettest.Ready(status().Conditions), "False NotReady NotReady(1) [Bundle app]; deployment.apps ns/gone missing; deployment.apps ns/slow [progressing] 0/1")

	w.Report(fleettest.ReportOf("oslo", fleettest.Unreachable))
	fleettest.Same(t, status().ResourceCounts, api.ResourceCounts{DesiredReady: 3, Ready: 1, Unknown: 2})
	fleettest.Same(t, status().NonReadyClusterCount, 0)
}

func TestAGroupNamesItsFirstTenClusters(t *testing.T) {
	w := fleettest.New(t)
	w.Group("all", &metav1.LabelSelector{})
	for i := 199; i >= 0; i-- {
		w.Add(fmt.Sprintf("c%03d", i), w.Job("app", "a"))
	}
	w.Done("c000", "app", "a")
	w.Remove(fleettest.ClusterKey("c002"))
	status := fleettest.Get[*api.ClusterGroup](w, api.KindClusterGroup, "all").Status
	fleettest.Same(t, status.Display.ReadyClusters, "1/199 (c001,c003,c004,c005,c006,c007,c008,c009,c010,c011)")
}

func TestABadSelectorIsNotProcessed(t *testing.T) {
	w := fleettest.New(t)
	w.Add("oslo")
	w.Group("bad", &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Near"}}})
	status := fleettest.Get[*api.ClusterGroup](w, api.KindClusterGroup, "bad").Status
	fleettest.Same(t, status.ClusterCount, 0)
	fleettest.Same(t, fleettest.Ready(status.Conditions[1:]), `False BadSelector "Near" is not a valid label selector operator`)
}
