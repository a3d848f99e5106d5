package schedule_test

import (
	"testing"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

var unit = api.UnitID{Feature: api.FeatureResources, Name: "one"}

// resumed is a schedule that starts from a store in which one unit is deployed.
type resumed struct {
	*schedule.Cluster
	report  wire.Report
	outcome wire.Outcome
	// restored is a restore that the cluster has yet to be compared with.
	restored api.ChangeNumber
}

func newResumed() *resumed {
	return &resumed{
		report:  wire.Report{Incarnation: "one"},
		outcome: wire.Outcome{Incarnation: "one", Profile: api.Key{Name: "web"}, Unit: unit, Inputs: wire.Inputs{Unit: "same"}, State: api.StateProvisioned},
	}
}

// due adopts a plan with the unit's job, and counts the units that are due then.
func (r *resumed) due(version wire.PlanVersion, job wire.Job) int {
	if r.Cluster == nil {
		outcomes := progress.Outcomes{}
		outcomes.Record(&r.outcome)
		r.Cluster = schedule.New(api.Key{}, schedule.Settings{}, &r.report)
		r.Load(nil, outcomes)
	}
	job.Profile = r.outcome.Profile
	revision := &wire.Revision{Units: []wire.Unit{{ID: unit, Digest: "same", Manifests: &wire.Manifests{}}}}
	r.Adopt(schedule.Plan{
		Plan:      &wire.Plan{Incarnation: "one", Version: version, Probed: true, Restored: max(r.restored, r.report.Compared), Jobs: []wire.Job{job}},
		Revisions: map[api.Digest]*wire.Revision{"old": revision, "new": revision},
	})
	r.Connection.Answered(schedule.Answer{})
	alarm := r.BeginPass(false)
	if round := r.BeginComparison(alarm); round != nil {
		r.Comparison.Conclude(round)
	}
	defer r.EndPass(alarm)
	return len(r.Due(alarm, nil))
}

func TestARequestThatOutlivesItsObjectsIsLookedAtAgain(t *testing.T) {
	for want, requests := range [][]contract.DeletionRequest{nil, {{Reason: contract.HoldMajor}}} {
		r := newResumed()
		r.outcome.Requests = requests
		if got := r.due(1, wire.Job{Revision: "old"}); got != want {
			t.Errorf("with the requests %v, %d units are due", requests, got)
		}
	}
}

func TestAUnitThatIsApprovedBeforeItsSlotIsWrittenInIt(t *testing.T) {
	r := newResumed()
	r.report.Compared = 5
	r.report.Diverged = []wire.Divergence{{Profile: r.outcome.Profile, Unit: unit, Reason: "changed", Inputs: r.outcome.Inputs, Paced: true}}
	if r.due(1, wire.Job{Phase: wire.AwaitsSlot, Revision: "old", Next: "new", Approved: 6}) != 0 || r.Pairs()[0].Diverged {
		t.Error("before its slot the unit is due, or still waits for approval")
	}
	if r.due(2, wire.Job{Phase: wire.HasSlot, Revision: "new", Approved: 6}) != 1 {
		t.Error("the unit is not written in its slot")
	}
}

func TestAWaitingUnitThatIsWithdrawnAndWantedAgainIsWritten(t *testing.T) {
	r := newResumed()
	r.report.Compared = 5
	r.outcome.Objects = []wire.OwnedObject{{}}
	r.report.Diverged = []wire.Divergence{{Profile: r.outcome.Profile, Unit: unit, Reason: "removed", Inputs: r.outcome.Inputs}}
	r.due(1, wire.Job{Phase: wire.Leaving, Revision: "old", Asked: 6})
	if r.due(2, wire.Job{Revision: "old", Asked: 7}) != 1 {
		t.Error("the record of the backup passes for true")
	}
}

func TestARestoreForgetsWhatAUnitInDryRunHadApplied(t *testing.T) {
	r := newResumed()
	r.restored = 5
	r.outcome.Applied = "before the backup"
	r.due(1, wire.Job{Revision: "old", DryRun: true})
	if got := r.Outcome(ledger.Key{Profile: r.outcome.Profile, Unit: unit}).Applied; got != "" {
		t.Errorf("the record says that %q is applied", got)
	}
}
