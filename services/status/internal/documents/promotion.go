package documents

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// promotionPart is one fold's part of a promotion's status.
type promotionPart struct {
	fold.Promotion
	// Tallies has the total of each stage's profile, by the stage's name.
	Tallies map[string]fold.Tally
}

func partOfPromotion(f fold.View, object *api.ClusterPromotion) *promotionPart {
	part := &promotionPart{Promotion: *f.Desired.Promotion(object.Name), Tallies: map[string]fold.Tally{}}
	part.Run.Milestones, part.Run.Reads = nil, nil // The status has no use for them, and a part may travel.
	for _, stage := range object.Spec.Stages {
		part.Tallies[stage.Name] = f.Totals.Profile(api.StageProfile(object.Name, stage.Name)).Tally
	}
	return part
}

func mergePromotion(parts []*item) *api.ClusterPromotion {
	p := parts[0].Promotion.Promotion
	for _, it := range parts {
		p.Unplanned = p.Unplanned || it.Promotion.Unplanned || it.Promotion.Object.ResourceVersion != p.Object.ResourceVersion
	}
	promotion, run, current := *p.Object, &p.Run, p.Run.StageNamed(p.Run.Stage)
	promotion.Status = api.ClusterPromotionStatus{
		CurrentStageName: run.Stage, LastPromotionTime: unlessZero(current.Entered), Phase: run.Phase, Revision: run.Revision,
		Message: p.Describe(), Warnings: run.Warnings, Conditions: promotionCondition(&p),
	}
	promotion.Status.ObservedGeneration = promotion.Status.Conditions[0].ObservedGeneration
	for _, stage := range promotion.Spec.Stages {
		var sum fold.Tally
		for _, it := range parts {
			sum.Add(new(it.Promotion.Tallies[stage.Name]), +1)
		}
		promotion.Status.Stages = append(promotion.Status.Stages, stageStatus(run.StageNamed(stage.Name), sum.Pairs()))
	}
	return &promotion
}

// promotionCondition is true once the run has completed. Until then its reason is the step or the phase.
func promotionCondition(p *fold.Promotion) []metav1.Condition {
	ready, reason, observed := metav1.ConditionFalse, string(p.Run.Phase), p.Object.Generation
	switch {
	case p.Unplanned:
		ready, reason, observed = metav1.ConditionUnknown, "Unplanned", 0
	case p.Run.Revision == 0:
		// The bridge writes no Unknown status, so Sveltos's stays until the first run has taken over from it.
		ready, reason = metav1.ConditionUnknown, "Fetching"
	case p.Run.Fetching:
		reason = "Fetching"
	case p.Run.Phase == api.RunCompleted:
		ready = metav1.ConditionTrue
	case p.Run.Phase == api.RunProgressing:
		reason = string(p.Run.StageNamed(p.Run.Stage).Step)
	}
	since := p.Object.CreationTimestamp
	for _, stage := range p.Run.Stages {
		since = later(since, stage.Since)
	}
	return readyCondition(ready, reason, p.Describe(), observed, since)
}

func stageStatus(stage api.StageRun, clusters api.Counts) api.StageStatus {
	status := api.StageStatus{
		Name: stage.Name, Step: stage.Step, Revision: stage.Revision, GoodRevision: stage.GoodRevision, Clusters: clusters,
		LastUpdateReconciledTime: unlessZero(stage.Entered), LastStatusCheckTime: unlessZero(stage.Since), LastSuccessfulAppliedTime: unlessZero(stage.Ready),
		FailureMessage: stage.Failure, CurrentStatusDescription: describeStage(stage),
	}
	if !stage.Since.IsZero() {
		status.CurrentStatusDescription += " (" + inUTC(stage.Since) + ")"
	}
	return status
}

// describeStage has Sveltos's words for the steps that Sveltos has too, since scripts match them.
func describeStage(stage api.StageRun) string {
	switch stage.Step {
	case api.StageDeploying:
		return "Clusters are being provisioned"
	case api.StageSoaking:
		return "Delayed: Waiting for Time Window: " + inUTC(stage.Until)
	case api.StageVerifying:
		return "Awaiting Health Checks to Pass"
	case api.StageAwaitingWindow:
		return "Window Closed: Waiting for Next Schedule (" + inUTC(stage.Until) + ")."
	case api.StageAwaitingApproval:
		return "Paused: Awaiting Manual Approval"
	case api.StagePassed:
		return "Successfully provisioned"
	case api.StageFailed:
		return "Failed"
	case api.StageRollingBack:
		return "Rolling back"
	case api.StageRolledBack:
		return "Rolled back"
	case api.StageWaiting:
	}
	return "Not reached yet"
}

func inUTC(t metav1.Time) string { return t.UTC().Format(time.RFC3339) }

func unlessZero(t metav1.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}
