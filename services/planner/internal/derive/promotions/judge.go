package promotions

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/pkg/api"
)

// What a stage gets after an outage of Tender's own.
const (
	// longestGrace comes before its time can run out.
	longestGrace = 2 * time.Minute
	// secondLook comes before it can pass, so that a new worker can report what has become of its clusters.
	secondLook = 5 * time.Second
)

// Facts is what is known of the clusters of the Current stage. Those that are neither Ready nor Failed are not known yet.
type Facts struct {
	Clusters, Ready, Failed int
	// FailedInSlots counts the failed clusters that hold a slot of maxUpdate.
	FailedInSlots int
	// WatchedSince is since when the planner has heard of all the clusters. It is zero while some have no worker.
	WatchedSince time.Time
	// Attended reports whether the clusters' workers are there now. It is called only before the stage passes or times out.
	Attended func() bool
	// Obstacle says why the stage cannot have its profiles.
	Obstacle string
	// Failure names a failed cluster and its fault, and Laggard a cluster that is not known yet. They are called only
	// when the stage fails, so they may take their time.
	Failure, Laggard func() string
	// Lapses is called only when the stage becomes ready.
	Lapses func() []api.EarlierLapses
}

func (f Facts) settled() bool { return f.Ready+f.Failed == f.Clusters }

// judgement is one look at the Current stage.
type judgement struct {
	*machine
	facts Facts
	spec  *api.ClusterPromotionSpec
	index int
	stage *api.Stage
	state *api.StageRun
	due   time.Time
}

// Judge takes the run as far as the facts of its Current stage allow. It also returns when to judge again with no
// other cause, or zero. A run that has changed must be judged again with new facts.
func Judge(run Run, spec *api.ClusterPromotionSpec, facts Facts, now time.Time) (next Run, due time.Time) {
	index := Current(run)
	if index < 0 {
		return run, time.Time{}
	}
	j := &judgement{machine: edit(run, now), facts: facts, spec: spec, index: index, stage: &spec.Stages[index]}
	j.state = &j.Stages[index]
	j.state.SpareSlots = facts.FailedInSlots
	if run.Phase == api.RunRollingBack {
		j.judgeRollback()
	} else {
		j.judgeProgress()
	}
	return j.done(), j.due
}

func (j *judgement) judgeProgress() {
	allowed := tolerance(j.stage.MaxFailures, j.facts.Clusters)
	switch {
	case j.facts.Obstacle != "":
		j.fail(j.facts.Obstacle)
	case j.facts.Failed > allowed && allowed == 0:
		j.fail(j.facts.Failure())
	case j.facts.Failed > allowed && j.facts.Failed == j.facts.Clusters:
		j.fail("all its clusters have failed; " + j.facts.Failure())
	case j.facts.Failed > allowed:
		j.fail(fmt.Sprintf("%d clusters have failed, and maxFailures allows %d; %s", j.facts.Failed, allowed, j.facts.Failure()))
	case j.isReady() && j.hasSoaked() && j.isVerified() && j.gateIsOpen() && j.isStillHealthy():
		j.pass()
	}
}

// tolerance rounds a percentage down. A stage never passes with all its clusters failed.
func tolerance(maxFailures *intstr.IntOrString, clusters int) int {
	allowed, _ := intstr.GetScaledValueFromIntOrPercent(maxFailures, clusters, false) // None, like one that admission refuses, allows 0.
	return max(0, min(allowed, clusters-1))
}

// wait leaves the stage at a step. Until may be zero.
func (j *judgement) wait(step api.StageStep, until time.Time, message string) {
	j.moveTo(j.state, step)
	j.Message, j.due = message, until
	if at := shown(until); !at.Equal(&j.state.Until) {
		j.state.Until = at
	}
}

// outwait waits at a step for as long as the stage's timeout allows, counted from a time. It reports whether that is over.
func (j *judgement) outwait(step api.StageStep, from time.Time, message string) (over bool) {
	if j.stage.Timeout == nil || j.stage.Timeout.Duration <= 0 {
		j.wait(step, time.Time{}, message)
		return false
	}
	timeout := j.stage.Timeout.Duration
	j.wait(step, from.Add(timeout), message)
	// What has not been seen is not the revision's fault.
	if j.facts.WatchedSince.IsZero() {
		j.due = time.Time{}
		return false
	}
	if earliest := j.facts.WatchedSince.Add(min(timeout, longestGrace)); earliest.After(j.due) {
		j.due = earliest
	}
	if j.now.Before(j.due) {
		return false
	}
	j.due = j.now.Add(secondLook)
	return j.facts.Attended()
}

// await is outwait for a step whose timeout fails the stage.
func (j *judgement) await(step api.StageStep, from time.Time, message string) {
	if j.outwait(step, from, message) {
		j.fail(fmt.Sprintf("the timeout of %s has run out; %s", j.stage.Timeout.Duration, j.facts.Laggard()))
	}
}

func (j *judgement) isReady() bool {
	s := j.state
	if !s.ExactReady.IsZero() {
		return true
	}
	if !j.facts.settled() {
		j.await(api.StageDeploying, s.ExactSince, waitsForClusters(s))
		return false
	}
	s.Ready, s.ExactReady, s.Lapses = shown(j.now), j.now, j.facts.Lapses()
	return true
}

// hasSoaked is true at once for a stage with no clusters, which has nothing to watch.
func (j *judgement) hasSoaked() bool {
	s, end := j.state, j.state.ExactReady
	if delay := j.stage.Soak().Delay; delay != nil {
		end = end.Add(delay.Duration)
	}
	switch {
	case j.facts.Clusters == 0 || s.Verifies:
		return true
	case j.now.Before(end):
		j.wait(api.StageSoaking, end, fmt.Sprintf("stage %s soaks with revision %d", s.Name, s.Revision))
		return false
	case s.Step == api.StageSoaking && !j.facts.settled():
		j.await(api.StageSoaking, slices.MaxFunc([]time.Time{end, s.ExactSince}, time.Time.Compare), waitsForClusters(s))
		return false
	}
	return true
}

func hasVerification(stage *api.Stage) bool {
	soak := stage.Soak()
	return len(soak.PreHealthCheckDeployment)+len(soak.PostDelayHealthChecks) > 0
}

func (j *judgement) isVerified() bool {
	s, had := j.state, j.state.Verifies
	s.Verifies = hasVerification(j.stage) && j.facts.Clusters > 0
	// The facts say nothing yet of a profile that is only now called for.
	if !s.Verifies || had && (s.Step != api.StageVerifying || j.facts.settled()) {
		return true
	}
	j.moveTo(s, api.StageVerifying)
	j.await(api.StageVerifying, s.ExactSince, fmt.Sprintf("waits for stage %s to pass its checks with revision %d", s.Name, s.Revision))
	return false
}

func (j *judgement) gateIsOpen() bool {
	s, trigger := j.state, j.stage.Trigger
	switch {
	case trigger == nil || j.index == len(j.Stages)-1:
	case trigger.Manual != nil && s.ApprovedRevision != j.Revision:
		j.wait(api.StageAwaitingApproval, time.Time{}, fmt.Sprintf("revision %d waits for approval to leave stage %s", s.Revision, s.Name))
		return false
	case trigger.Auto != nil && trigger.Auto.PromotionWindow != nil:
		window := trigger.Auto.PromotionWindow
		if open, edge := clock.WindowAt(window.From, window.To, window.TimeZone, j.now); !open {
			j.wait(api.StageAwaitingWindow, edge, fmt.Sprintf("revision %d waits for the window in which it may leave stage %s", s.Revision, s.Name))
			return false
		}
	}
	return true
}

// isStillHealthy is the last look before a stage passes.
func (j *judgement) isStillHealthy() bool {
	s, watchedSince := j.state, j.facts.WatchedSince
	message, due := "waits until workers have looked at the clusters of stage "+s.Name, watchedSince.Add(secondLook)
	switch {
	case j.facts.Clusters == 0:
		return true
	case !j.facts.settled():
		message, due = waitsForClusters(s), time.Time{}
	case watchedSince.After(s.ExactReady) && j.now.Before(due):
	case j.facts.Attended():
		return true
	default:
		due = j.now.Add(secondLook)
	}
	// The gate is no longer what holds the run, and whoever waits for it must not be told so.
	step := api.StageSoaking
	if s.Verifies {
		step = api.StageVerifying
	}
	j.wait(step, time.Time{}, message)
	j.due = due
	return false
}

func (j *judgement) pass() {
	s := j.state
	j.moveTo(s, api.StagePassed)
	s.GoodRevision, s.Verifies, s.Lapses = j.Revision, false, nil
	if j.index < len(j.Stages)-1 {
		j.enter(j.index + 1)
		return
	}
	j.Phase, j.GoodRevision, j.Retired = api.RunCompleted, j.Revision, nil
	j.Message = fmt.Sprintf("revision %d has passed every stage", j.Revision)
}

func (j *judgement) fail(why string) {
	j.due = time.Time{}
	j.halt(j.state, why)
	switch {
	case j.spec.OnFailure != api.OnFailureRollback:
	case j.canRollBack():
		j.rollBackNext()
	default:
		j.Message += noWayBack
	}
}

// halt keeps the stage's verification profile, whose objects show what has gone wrong.
func (m *machine) halt(s *api.StageRun, why string) {
	m.moveTo(s, api.StageFailed)
	s.Failure, s.Lapses, s.SpareSlots = why, nil, 0
	m.Phase, m.Message = api.RunHalted, fmt.Sprintf("revision %d has failed in stage %s: %s", m.Revision, s.Name, why)
}
