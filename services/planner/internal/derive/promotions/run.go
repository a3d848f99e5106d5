// Package promotions decides the steps of a ClusterPromotion's runs, and which profiles a run calls for. It does no I/O
// and keeps no state: each function takes a run and returns the next, and time is an input.
package promotions

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

// mostRuns is how many runs the history keeps.
const mostRuns = 20

// Run is how far a promotion has come.
type Run = api.PromotionRunSpec

// Origin is what has led to a run.
type Origin struct {
	Cause, Author string
	Change        api.ChangeNumber
	Trace         string
}

// machine edits its own copy of a run.
type machine struct {
	Run
	now time.Time
}

func edit(run Run, now time.Time) *machine {
	run.Stages, run.Retired, run.History = slices.Clone(run.Stages), slices.Clone(run.Retired), slices.Clone(run.History)
	return &machine{Run: run, now: now.UTC()}
}

// done returns the run, with its entry in the history brought up to date.
func (m *machine) done() Run {
	if len(m.History) == 0 {
		return m.Run
	}
	last := &m.History[len(m.History)-1]
	switch {
	case m.Phase == api.RunProgressing || m.Phase == api.RunRollingBack:
		last.Ended = metav1.Time{}
	case m.Phase != last.Phase:
		last.Ended = shown(m.now)
	}
	last.Phase, last.Stage = m.Phase, m.Stage
	return m.Run
}

// shown is a time as a stored object has it.
func shown(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

func indexOf(stages []api.StageRun, name string) int {
	return slices.IndexFunc(stages, func(s api.StageRun) bool { return s.Name == name })
}

// Current is the index of the stage whose clusters the run waits for, or -1 if it waits for none.
func Current(run Run) int {
	if run.Phase == api.RunRollingBack {
		return slices.IndexFunc(run.Stages, func(s api.StageRun) bool { return s.Step == api.StageRollingBack })
	}
	if run.Phase == api.RunProgressing && run.Revision != 0 {
		return indexOf(run.Stages, run.Stage)
	}
	return -1
}

func (m *machine) moveTo(s *api.StageRun, step api.StageStep) {
	if s.Step != step {
		s.Step, s.Since, s.ExactSince, s.Until = step, shown(m.now), m.now, metav1.Time{}
	}
}

// reset leaves a stage its revisions, and nothing else of the run.
func reset(s *api.StageRun) {
	*s = api.StageRun{
		Name: s.Name, Step: api.StageWaiting, Revision: s.Revision, GoodRevision: s.GoodRevision, Fallback: s.Fallback,
		Entered: s.Entered, ApprovedRevision: s.ApprovedRevision, ApprovedBy: s.ApprovedBy, SaysApproved: s.SaysApproved,
	}
}

// enter gives a stage the run's revision.
func (m *machine) enter(index int) {
	s := &m.Stages[index]
	reset(s)
	s.Revision, s.Entered = m.Revision, shown(m.now)
	m.moveTo(s, api.StageDeploying)
	m.Phase, m.Stage, m.Message = api.RunProgressing, s.Name, waitsForClusters(s)
}

func waitsForClusters(s *api.StageRun) string {
	return fmt.Sprintf("waits for the clusters of stage %s to be ready with revision %d", s.Name, s.Revision)
}

// begin ends the last run, and opens the history's entry for the next. No stage is entered yet.
func (m *machine) begin(revision api.RevisionNumber, origin Origin) {
	if m.Phase == api.RunRollingBack {
		// The new run may never reach the stages that still have the bad revision.
		for i := range m.Stages {
			if s := &m.Stages[i]; needsRollback(s) {
				s.Revision, s.GoodRevision = s.Fallback, s.Fallback
			}
		}
		m.Phase = api.RunRolledBack
	}
	if m.Phase == api.RunProgressing {
		m.Phase = api.RunSuperseded
	}
	m.done()
	for i := range m.Stages {
		s := &m.Stages[i]
		reset(s)
		s.Fallback = cmp.Or(m.GoodRevision, s.GoodRevision)
		s.ApprovedRevision, s.ApprovedBy = 0, ""
	}
	m.Revision, m.Trace, m.Stage = revision, origin.Trace, m.Stages[0].Name
	past := api.PastRun{Revision: revision, Cause: origin.Cause, Author: origin.Author, Change: origin.Change, Started: shown(m.now)}
	m.History = append(m.History[max(0, len(m.History)-mostRuns+1):], past)
}

// Start begins a run at the first stage. Later stages keep what they have until their turn.
func Start(run Run, revision api.RevisionNumber, origin Origin, now time.Time) Run {
	m := edit(run, now)
	m.begin(revision, origin)
	m.enter(0)
	return m.done()
}

// Skip stands in for Start if the revision deploys the same as an earlier one that was rolled back. No stage gets it.
func Skip(run Run, revision, sameAs api.RevisionNumber, origin Origin, now time.Time) Run {
	m := edit(run, now)
	m.begin(revision, origin)
	m.Stages[0].Failure = fmt.Sprintf("it is the same as revision %d, which was rolled back; `tender retry` tries it again", sameAs)
	m.rollBackNext()
	return m.done()
}

// Arrange brings the run's stages in line with the spec's. If their names or their order have changed, a run that has not
// failed begins again.
func Arrange(run Run, spec *api.ClusterPromotionSpec, origin Origin, now time.Time) Run {
	if slices.EqualFunc(run.Stages, spec.Stages, func(s api.StageRun, stage api.Stage) bool { return s.Name == stage.Name }) {
		return run
	}
	m := edit(run, now)
	known := slices.Concat(m.Retired, m.Stages)
	m.Stages = nil
	for _, stage := range spec.Stages {
		s := api.StageRun{Name: stage.Name, Step: api.StageWaiting, SaysApproved: saysApproved(&stage)}
		if at := indexOf(known, stage.Name); at >= 0 {
			s = known[at]
			known = slices.Delete(known, at, at+1)
		}
		m.Stages = append(m.Stages, s)
	}
	m.Retired = slices.DeleteFunc(known, func(s api.StageRun) bool { return s.Revision == 0 })
	for i := range m.Retired {
		reset(&m.Retired[i])
	}
	switch {
	case m.Revision == 0:
		m.Phase = api.RunProgressing
	case m.Phase == api.RunProgressing || m.Phase == api.RunCompleted:
		origin.Cause = "stages changed"
		m.begin(m.Revision, origin)
		m.enter(0)
	case m.Phase == api.RunRollingBack && Current(m.Run) < 0:
		m.rollBackNext()
	}
	return m.done()
}

// Kept lists the revisions that some stage has or may go back to, some of them more than once.
func Kept(run Run) []api.RevisionNumber {
	kept := []api.RevisionNumber{run.Revision, run.GoodRevision}
	for _, s := range slices.Concat(run.Stages, run.Retired) {
		kept = append(kept, s.Revision, s.GoodRevision, s.Fallback)
	}
	return kept
}
