package status_test

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
)

func TestEachStepOfARunIsToldOnce(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	run := fleettest.RunOf(api.RunProgressing, api.StageDeploying)
	var change api.ChangeNumber
	step := func(revision api.RevisionNumber, kinds ...api.MilestoneKind) {
		for _, kind := range kinds {
			at := fleettest.Now.Add(time.Duration(len(run.Spec.Milestones)))
			run.Spec.Milestones = append(run.Spec.Milestones, api.Milestone{Kind: kind, Revision: revision, Stage: "lab", Time: at, Trace: traceparent})
		}
		change++
		write(s, wire.ChangeSubject(change), wire.TypeChange, fleettest.ChangeOf(change, fleettest.Promotion(), run))
		s.mark(change)
	}
	// With no record of notices, as after a restore, earlier runs are not told.
	step(1, api.MilestoneStarted, api.MilestoneFailed)
	step(2, api.MilestoneStarted, api.MilestoneAwaiting)
	stopFirst := s.startReplica()
	const second, third = "revision 2 of ClusterPromotion web ", "revision 3 of ClusterPromotion web "
	sent := []string{second + "has started", second + "waits in the stage lab for `tender promote web`"}
	s.wantNotices(sent...)

	stopSecond := s.startReplica()
	stopFirst()
	step(2, api.MilestonePassed)
	sent = append(sent, second+"has passed the stage lab")
	if m := s.wantNotices(sent...); m.Subject != "tender.notice.promotion.stage.passed" || m.Get("traceparent") != traceparent {
		t.Errorf("a notice on %s, in the trace %q", m.Subject, m.Get("traceparent"))
	}

	stopSecond()
	step(2, api.MilestoneCompleted)
	step(3, api.MilestoneStarted, api.MilestoneFailed, api.MilestoneRolledBack)
	s.startReplica()
	s.wantNotices(append(sent, second+"has passed every stage", third+"has started", third+"has failed in the stage lab", third+"is rolled back")...)
}
