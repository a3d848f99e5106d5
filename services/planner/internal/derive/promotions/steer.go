package promotions

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/tenderfleet/tender/pkg/api"
)

// The errors of this file follow the name of the promotion.
var errNoRun = errors.New("has no revision yet")

func isManual(stage *api.Stage) bool { return stage.Trigger != nil && stage.Trigger.Manual != nil }

func saysApproved(stage *api.Stage) bool {
	return isManual(stage) && ptr.Deref(stage.Trigger.Manual.Approved, false)
}

// Promote opens a stage's manual gate for one revision. The stage must still soak and pass its checks.
func Promote(run Run, spec *api.ClusterPromotionSpec, stage string, revision api.RevisionNumber, by string) (Run, error) {
	at := indexOf(run.Stages, stage)
	switch {
	case run.Revision == 0:
		return run, errNoRun
	case at < 0:
		return run, fmt.Errorf("has no stage %q", stage)
	case revision != run.Revision:
		return run, fmt.Errorf("is at revision %d, and the approval is for revision %d; look again", run.Revision, revision)
	case run.Phase != api.RunProgressing:
		return run, fmt.Errorf("waits at no gate, since its run is %s", run.Phase)
	case run.Stage != stage:
		return run, fmt.Errorf("is at stage %s, and the approval is for stage %s", run.Stage, stage)
	case at == len(run.Stages)-1:
		return run, fmt.Errorf("is at its last stage, %s, which has no gate", stage)
	case !isManual(&spec.Stages[at]):
		return run, fmt.Errorf("has no manual trigger on stage %s", stage)
	}
	if run.Stages[at].ApprovedRevision != revision {
		run.Stages = slices.Clone(run.Stages)
		run.Stages[at].ApprovedRevision, run.Stages[at].ApprovedBy = revision, by
	}
	return run, nil
}

// ReadApprovals notes each trigger's field approved. One that has turned true opens the gate of the stage that the run is
// at, unless the same edit has revised the promotion: whoever approved has then not seen what would go through.
func ReadApprovals(run Run, spec *api.ClusterPromotionSpec, revised bool, by string) Run {
	for i := range spec.Stages {
		stage := &spec.Stages[i]
		says := saysApproved(stage)
		if says == run.Stages[i].SaysApproved {
			continue
		}
		run.Stages = slices.Clone(run.Stages)
		run.Stages[i].SaysApproved = says
		if says && !revised {
			run, _ = Promote(run, spec, stage.Name, run.Revision, by) // At another stage it approves nothing.
		}
	}
	return run
}

// Abort rolls the run back. One under way that has nothing to go back to only halts. The revision may be zero for any.
func Abort(run Run, revision api.RevisionNumber, by string, now time.Time) (Run, error) {
	m := edit(run, now)
	switch {
	case run.Revision == 0:
		return run, errNoRun
	case revision != 0 && revision != run.Revision:
		return run, fmt.Errorf("is at revision %d, and the request is for revision %d; look again", run.Revision, revision)
	case run.Phase == api.RunRollingBack || run.Phase == api.RunRolledBack:
		return run, nil
	case run.Phase != api.RunProgressing && !m.canRollBack():
		return run, fmt.Errorf("has no good revision before revision %d to go back to", run.Revision)
	}
	if run.Phase != api.RunHalted {
		s := &m.Stages[indexOf(m.Stages, m.Stage)]
		m.halt(s, "aborted by "+by)
		if run.Phase == api.RunCompleted {
			m.GoodRevision = s.Fallback
		}
	}
	if m.canRollBack() {
		m.rollBackNext()
	} else {
		m.Message += noWayBack
	}
	return m.done(), nil
}

// Retry has a halted run go on at the stage that failed, and one that was rolled back begin again. It leaves any other as it is.
func Retry(run Run, origin Origin, now time.Time) (next Run, retried bool) {
	origin.Cause = "retried"
	switch at := indexOf(run.Stages, run.Stage); {
	case run.Phase == api.RunHalted && at >= 0 && hasPassed(run.Stages[:at]):
		m := edit(run, now)
		m.enter(at)
		for i := range m.Stages[at+1:] {
			reset(&m.Stages[at+1+i]) // The stages may have changed their order while the run stood still.
		}
		return m.done(), true
	case run.Phase == api.RunHalted || run.Phase == api.RunRolledBack:
		return Start(run, run.Revision, origin, now), true
	}
	return run, false
}

func hasPassed(stages []api.StageRun) bool {
	return !slices.ContainsFunc(stages, func(s api.StageRun) bool { return s.Step != api.StagePassed })
}
