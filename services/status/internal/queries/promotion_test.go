package queries_test

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

func promoting(t *testing.T, phase api.RunPhase, step api.StageStep) *fleettest.World {
	w := fleettest.New(t)
	w.AddPromotion()
	w.Put(fleettest.RunOf(phase, step))
	return w
}

func endOf(p contract.Progress) string {
	switch {
	case p.Done:
		return "done"
	case p.Stuck:
		return "stuck"
	}
	return "goes on"
}

func failForGood(w *fleettest.World, cluster, profile string) {
	o := fleettest.OutcomeOf(cluster, profile, "w", api.StateFailed)
	o.NextRetry = time.Time{}
	w.Outcome(o)
}

func TestAWaitFollowsTheRun(t *testing.T) {
	for _, c := range []struct {
		phase         api.RunPhase
		step          api.StageStep
		want, aborted string
	}{
		{api.RunProgressing, api.StageDeploying, "goes on", "goes on"},
		{api.RunProgressing, api.StageSoaking, "goes on", "goes on"},
		{api.RunProgressing, api.StageAwaitingApproval, "done", "done"},
		{api.RunProgressing, api.StageAwaitingWindow, "done", "done"},
		{api.RunCompleted, api.StagePassed, "done", "done"},
		{api.RunHalted, api.StageFailed, "stuck", "stuck"},
		{api.RunRollingBack, api.StageRollingBack, "goes on", "goes on"},
		{api.RunRolledBack, api.StageRolledBack, "stuck", "done"},
	} {
		t.Run(string(c.step), func(t *testing.T) {
			w := promoting(t, c.phase, c.step)
			for _, query := range []contract.ProgressQuery{{}, about(fleettest.PromotionKey), about(fleettest.PromotedContent)} {
				progress := w.Progress(query)
				fleettest.Same(t, []any{endOf(progress), progress.Units, progress.Promotions[0].Step}, []any{c.want, 3, c.step})
			}
			abort := contract.Verdict{Results: []contract.Result{{Object: fleettest.PromotionKey, Effect: contract.Aborted}}}
			fleettest.Same(t, endOf(w.Progress(abort.Work())), c.aborted)
			for _, query := range []contract.ProgressQuery{about(fleettest.ClusterKey("oslo")), {ClusterSelector: "name=rome"}} {
				fleettest.Same(t, endOf(w.Progress(query)), "done")
			}
		})
	}
}

func TestAWaitLeavesFailuresToTheRun(t *testing.T) {
	w := promoting(t, api.RunProgressing, api.StageDeploying)
	want := func(end string) {
		t.Helper()
		fleettest.Same(t, endOf(w.Progress(about(fleettest.PromotionKey))), end)
	}
	failForGood(w, "riga", "web-lab")
	failForGood(w, "rome", "web-prod")
	want("goes on")

	run := fleettest.RunOf(api.RunProgressing, api.StageAwaitingApproval)
	w.Put(run)
	want("stuck")
	tolerant := fleettest.Promotion()
	tolerant.Spec.Stages[0].MaxFailures = new(intstr.FromString("50%"))
	w.Put(tolerant)
	want("done")
	w.Outcome(fleettest.OutcomeOf("oslo", "web-lab", "w", api.StateProvisioning))
	want("goes on")

	run = fleettest.RunOf(api.RunHalted, api.StageFailed)
	w.Put(run)
	want("stuck")
	run.Spec.Fetching = true
	w.Put(run)
	want("goes on")
}

func TestAWaitCoversTheWithdrawalOfADeletedPromotion(t *testing.T) {
	w := promoting(t, api.RunHalted, api.StageFailed)
	w.Remove(fleettest.PromotionKey)
	fleettest.Same(t, endOf(w.Progress(about(fleettest.PromotionKey))), "done")
	w.Remove(fleettest.ProfileKey("web-prod"))
	w.Plan(fleettest.PlanOf("rome", fleettest.Leaving(w.Job("web-prod", "w"))))
	fleettest.Same(t, endOf(w.Progress(about(fleettest.PromotionKey))), "goes on")
}

func TestARunThatNeedsSomebodyIsAFinding(t *testing.T) {
	findings := func(w *fleettest.World, of api.Key) (lines []string) {
		for _, f := range w.Overview(of).Findings {
			lines = append(lines, fmt.Sprint(f.Kind, " ", f.ClusterCount, " ", f.Message))
		}
		return lines
	}
	fleettest.Same(t, findings(promoting(t, api.RunProgressing, api.StageSoaking), api.Key{}), nil)
	fleettest.Same(t, findings(promoting(t, api.RunHalted, api.StageFailed), api.Key{}), []string{"PromotionFailed 2 ClusterPromotion web: revision 2 is Failed"})
	w := promoting(t, api.RunProgressing, api.StageAwaitingApproval)
	const message = " ClusterPromotion web: revision 2 is AwaitingApproval"
	fleettest.Same(t, findings(w, fleettest.ProfileKey("web-lab")), []string{"AwaitsPromotion 2" + message})
	fleettest.Same(t, findings(w, fleettest.ClusterKey("riga")), []string{"AwaitsPromotion 1" + message})
	fleettest.Same(t, findings(w, fleettest.ClusterKey("rome")), nil)
	fleettest.Same(t, findings(w, fleettest.ProfileKey("web-prod")), nil)
}

func TestAStageIsExplainedAndItsPromotionFoundByName(t *testing.T) {
	folds := settled(promoting(t, api.RunProgressing, api.StageAwaitingApproval))
	e, err := fleettest.Ask(queries.Explain, contract.ExplanationQuery{Profile: fleettest.ProfileKey("web-prod"), Cluster: fleettest.ClusterKey("riga")}, folds...)
	if err != nil {
		t.Fatal(err)
	}
	fleettest.Same(t, e.Stage.Summary, "the stage prod of ClusterPromotion web has revision 1; revision 2 is AwaitingApproval")
	fleettest.Same(t, e.Match.Reason, "the cluster belongs to the stage lab, which is the first that selects it")
	names, _ := fleettest.Ask(queries.Names, contract.NamesQuery{Kinds: []api.Kind{api.KindClusterPromotion}, Name: "we"}, folds...)
	fleettest.Same(t, names.Similar, []api.Key{fleettest.PromotionKey})
}

func TestAnyDivisionSaysTheSameOfAPromotion(t *testing.T) {
	for folds := 2; folds <= 4; folds++ {
		w, parts := fleettest.NewDivided(t, folds, func(partition int) int {
			if partition == wire.Partition(fleettest.ClusterKey("riga")) {
				return folds - 1
			}
			return partition % (folds - 1)
		})
		w.AddPromotion()
		failForGood(w, "riga", "web-lab")
		for phase, step := range map[api.RunPhase]api.StageStep{
			api.RunProgressing: api.StageAwaitingApproval, api.RunRollingBack: api.StageRollingBack, api.RunHalted: api.StageFailed, api.RunCompleted: api.StagePassed,
		} {
			w.Put(fleettest.RunOf(phase, step))
			wantSameAnswers(t, 0, w, parts)
		}
	}
}

func TestFoldsThatSeeDifferentStepsEndNoWait(t *testing.T) {
	w, parts := apart(t)
	w.AddPromotion()
	w.Put(fleettest.RunOf(api.RunCompleted, api.StagePassed))
	parts[1].Put(fleettest.RunOf(api.RunProgressing, api.StageDeploying))
	progress, err := fleettest.AskProgress(about(fleettest.PromotionKey), settled(parts...)...)
	w.OK(err)
	fleettest.Same(t, endOf(progress), "goes on")
}
