package promotions

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

const noWayBack = "; there is no good revision to go back to"

// needsRollback is true of a stage that the run has reached, and of one that an earlier run has left with a revision
// which it never passed.
func needsRollback(s *api.StageRun) bool {
	doubtful := s.Step != api.StageWaiting || s.Revision != s.GoodRevision
	return doubtful && s.Revision != 0 && s.Fallback != 0 && s.Revision != s.Fallback
}

// canRollBack is false if the stage that the run is at would have to keep the revision.
func (m *machine) canRollBack() bool {
	if at := indexOf(m.Stages, m.Stage); at >= 0 {
		return needsRollback(&m.Stages[at])
	}
	return slices.ContainsFunc(m.Stages, func(s api.StageRun) bool { return needsRollback(&s) })
}

// rollBackNext gives the last stage that needs it its fallback. If none does, the rollback is over.
func (m *machine) rollBackNext() {
	why := ""
	for i := range m.Stages {
		m.Stages[i].Verifies = false
		if failure := m.Stages[i].Failure; failure != "" {
			why = fmt.Sprintf("; stage %s: %s", m.Stages[i].Name, failure)
		}
	}
	for i := range slices.Backward(m.Stages) {
		s := &m.Stages[i]
		if !needsRollback(s) {
			continue
		}
		s.Revision, s.GoodRevision, s.Entered = s.Fallback, s.Fallback, shown(m.now)
		s.Ready, s.ExactReady, s.Lapses = metav1.Time{}, time.Time{}, nil
		m.moveTo(s, api.StageRollingBack)
		m.Phase, m.Message = api.RunRollingBack, fmt.Sprintf("stage %s goes back to revision %d%s", s.Name, s.Revision, why)
		return
	}
	m.Phase, m.Message = api.RunRolledBack, fmt.Sprintf("revision %d is rolled back%s", m.Revision, why)
}

// judgeRollback goes on whatever has become of the stage's clusters, since there is nothing else to go back to.
func (j *judgement) judgeRollback() {
	if j.facts.settled() || j.facts.Obstacle != "" || j.outwait(api.StageRollingBack, j.state.ExactSince, j.Message) {
		j.due = time.Time{}
		j.moveTo(j.state, api.StageRolledBack)
		j.rollBackNext()
	}
}
