package documents_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
)

func promotionStatus(w *fleettest.World) api.ClusterPromotionStatus {
	return fleettest.Get[*api.ClusterPromotion](w, api.KindClusterPromotion, "web").Status
}

func TestAPromotionSpeaksAsSveltosDoes(t *testing.T) {
	for _, c := range []struct {
		phase              api.RunPhase
		step               api.StageStep
		ready, description string
	}{
		{api.RunProgressing, api.StageDeploying, "False Deploying revision 2 is Deploying", "Clusters are being provisioned"},
		{api.RunProgressing, api.StageSoaking, "False Soaking revision 2 is Soaking", "Delayed: Waiting for Time Window: 2026-03-04T13:00:00Z"},
		{api.RunProgressing, api.StageVerifying, "False Verifying revision 2 is Verifying", "Awaiting Health Checks to Pass"},
		{api.RunProgressing, api.StageAwaitingWindow, "False AwaitingWindow revision 2 is AwaitingWindow", "Window Closed: Waiting for Next Schedule (2026-03-04T13:00:00Z)."},
		{api.RunProgressing, api.StageAwaitingApproval, "False AwaitingApproval revision 2 is AwaitingApproval", "Paused: Awaiting Manual Approval"},
		{api.RunCompleted, api.StagePassed, "True Completed revision 2 is Passed", "Successfully provisioned"},
		{api.RunHalted, api.StageFailed, "False Halted revision 2 is Failed", "Failed"},
		{api.RunRolledBack, api.StageRolledBack, "False RolledBack revision 2 is RolledBack", "Rolled back"},
	} {
		t.Run(string(c.step), func(t *testing.T) {
			w, run := fleettest.New(t), fleettest.RunOf(c.phase, c.step)
			run.Spec.Stages[0].Until = metav1.NewTime(fleettest.Now.Add(time.Hour))
			w.Put(fleettest.Promotion(), run)
			status := promotionStatus(w)
			fleettest.Same(t, fleettest.Ready(status.Conditions), c.ready)
			fleettest.Same(t, status.Stages[0].CurrentStatusDescription, c.description+" (2026-03-04T12:00:00Z)")
		})
	}
}

func TestAPromotionCountsEachStageAndKnowsWhenItIsBehind(t *testing.T) {
	w := fleettest.New(t)
	w.AddPromotion()
	fleettest.Same(t, promotionStatus(w).Conditions[0].Status, metav1.ConditionUnknown)

	run := fleettest.RunOf(api.RunCompleted, api.StagePassed)
	w.Put(run)
	w.Fail("riga", "web-lab", "w", "no room")
	status := promotionStatus(w)
	fleettest.Same(t, []any{status.CurrentStageName, status.LastPromotionTime, status.ObservedGeneration}, []any{"lab", fleettest.Now, 1})
	fleettest.Same(t, status.Stages[0].Clusters, api.Counts{Total: 2, Provisioned: 1, Failed: 1})
	fleettest.Same(t, status.Stages[1], api.StageStatus{
		Name: "prod", Step: api.StageWaiting, Revision: 1, GoodRevision: 1, Clusters: api.Counts{Total: 1, Provisioned: 1}, CurrentStatusDescription: "Not reached yet",
	})

	w.Store(fleettest.Promotion())
	status = promotionStatus(w)
	fleettest.Same(t, []any{status.Conditions[0].Status, status.ObservedGeneration}, []any{metav1.ConditionUnknown, 0})
	run.Spec.Fetching = true
	w.Put(run)
	fleettest.Same(t, fleettest.Ready(promotionStatus(w).Conditions), "False Fetching the content of the next revision is being fetched")
}
