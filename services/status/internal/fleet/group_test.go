package fleet_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestAGroupSumsUpItsClusters(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"oslo", "riga", "rome"} {
		w.add(name, w.job("dns", "a"), w.job("mesh", "a"))
		done := outcomeOf(name, "mesh", "a", api.StateProvisioned)
		done.Objects = []wire.OwnedObject{{ObjectID: api.ObjectID{Kind: "ConfigMap", Name: "mesh"}}}
		w.Outcome(done)
	}
	w.add("bare")
	w.done("rome", "dns", "a")
	w.Outcome(outcomeOf("riga", "dns", "a", api.StateFailed))
	status := func(namespace string, selector *metav1.LabelSelector) api.ClusterGroupStatus {
		group := object[*api.ClusterGroup](api.Key{Kind: api.KindClusterGroup, Namespace: namespace, Name: "in-" + namespace})
		group.Spec.Selector = selector
		w.put(group)
		return get[*api.ClusterGroup](w, api.KindClusterGroup, group.Name).Status
	}

	all := status("fleet", &metav1.LabelSelector{})
	same(t, all.Display, api.GroupDisplay{ReadyClusters: "2/4 (oslo,riga)", ReadyBundles: "4/6", State: api.BundleErrApplied})
	same(t, []int{all.Summary.ErrApplied, all.Summary.Pending, all.ResourceCounts.Ready}, []int{1, 1, 4})
	same(t, ready(all.Conditions), "False ErrApplied ErrApplied(1) [Bundle dns: a: fault of a]; Pending(1) [Bundle dns: a is Pending]")

	one := status("fleet", &metav1.LabelSelector{MatchLabels: map[string]string{"name": "rome"}})
	same(t, one.Display, api.GroupDisplay{ReadyClusters: "1/1", ReadyBundles: "2/2"})
	same(t, ready(one.Conditions), "True Ready ")
	same(t, status("fleet", nil).ClusterCount+status("elsewhere", &metav1.LabelSelector{}).ClusterCount, 0)
}
