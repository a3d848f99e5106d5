package plan_test

import (
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

func TestAnApprovalCoversOnlyWhatWasFoundToDiverge(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a", "b", "unseen")
	w.apply(profile("web", "clusterSelector: {matchLabels: {env: prod}}"), profile("db", "clusterSelector: {matchLabels: {env: prod}}"))
	restored, web := w.stored.Number(), w.job("a", "web").Profile
	for cluster, p := range w.plans {
		p.Restored = restored
		w.reports[cluster].Compared, w.reports[cluster].Diverged = restored, []wire.Divergence{{Profile: web, Reason: "moved"}}
	}
	// What its report says is left from the restore before.
	w.reports[clusterKey("unseen")].Compared--
	w.restart()
	approve := func(approval contract.Approval) {
		w.change(func(d *change.Draft) { d.Steer(wire.Steering{Approval: &approval}, []contract.Result{{}}) })
	}
	want := func(clusters int, approved ...string) {
		t.Helper()
		if got := w.fleet.Guard.Removals(contract.Approval{}); got.Clusters != clusters || got.Uncompared != 1 || clusters > 0 && got.Items[0].Reason != "moved" {
			t.Errorf("got %+v, want %d clusters to wait and one to be compared", got, clusters)
		}
		count := 0
		for _, p := range w.plans {
			for _, job := range p.Jobs {
				if job.Approved > restored {
					count++
				}
			}
		}
		for _, cluster := range approved {
			if w.job(cluster, "web").Approved <= restored {
				t.Errorf("web is not approved on %s", cluster)
			}
		}
		if count != len(approved) {
			t.Errorf("%d jobs are approved, want web on %v", count, approved)
		}
	}
	want(2)
	approve(contract.Approval{Through: restored - 1})
	want(2)
	approve(contract.Approval{Scope: api.Scope{Cluster: clusterKey("a")}})
	want(1, "a")
	approve(contract.Approval{})
	w.restart()
	want(0, "a", "b")
}
