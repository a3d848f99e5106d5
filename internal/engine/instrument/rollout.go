package instrument

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// tracedAttempts is how many attempts at a unit belong to the trace of the change.
	tracedAttempts = 3
	// traceLife is how long after a change its trace takes new work.
	traceLife = time.Hour
	// longestSpan ends the span of work that may wait for ever, since only a span that has ended is exported.
	longestSpan = 15 * time.Minute

	stateKey   attribute.Key = "tender.state"
	messageKey attribute.Key = "tender.message"
)

// rollout follows a job from the plan that gave it work until it is done.
type rollout struct {
	// cause is the span of the change. detailed is the same, unless the trace has had enough clusters.
	cause, detailed context.Context
	since           time.Time
	// units has those that have had an attempt.
	units []unitAttempts
	// hadWork says that the job was not done already when it came.
	hadWork bool
	// hadSpan says that the job has had a span, and overdue that it gets no other.
	hadSpan, overdue bool

	// ctx is set while the job has a span, which lasts for as long as the job gets further by itself.
	ctx    context.Context
	span   telemetry.Span
	opened time.Time
	// awaited is the prerequisite that the job has waited for since awaitedSince.
	awaited      api.Key
	awaitedSince time.Time
}

// unitAttempts counts one unit's attempts, and has the one that is under way, if any.
type unitAttempts struct {
	id      api.UnitID
	made    int
	running *Span
}

// attemptsOf returns nil for a unit that has had none.
func (r *rollout) attemptsOf(id api.UnitID) *unitAttempts {
	for i := range r.units {
		if r.units[i].id == id {
			return &r.units[i]
		}
	}
	return nil
}

// Adopt begins a rollout for each job that has other work than in the last plan, which may be nil.
func (c *Cluster) Adopt(ctx context.Context, last, plan *wire.Plan) {
	var before []wire.Job
	if last != nil && last.Incarnation == plan.Incarnation {
		before = last.Jobs
	}
	jobBefore := jobFinder(before)
	// Most jobs have the cause of the one before them.
	cause, traceparent := telemetry.Continue(ctx, trace.SpanContext{}), ""
	replaced := c.rollouts
	c.rollouts = map[api.Key]*rollout{}
	for i := range plan.Jobs {
		job := &plan.Jobs[i]
		old, going := jobBefore(i, job.Profile), replaced[job.Profile]
		sameCause := old != nil && old.Trace == job.Trace && old.Since.Equal(job.Since)
		switch {
		case sameCause && going != nil:
			// One change may take several plans, as when a chart is fetched or a slot of maxUpdate comes free.
			c.rollouts[job.Profile] = going
			delete(replaced, job.Profile)
		case !sameCause || old.Generation != job.Generation:
			if job.Trace != traceparent {
				cause, traceparent = telemetry.Continue(ctx, telemetry.Parse(job.Trace, "")), job.Trace
			}
			c.rollouts[job.Profile] = &rollout{cause: cause, since: job.Since}
		}
	}
	for _, r := range replaced {
		r.close(time.Now(), nil, messageKey.String("a later plan has replaced the job"))
	}
}

// jobFinder returns a function that finds a profile's job, or nil. It first looks at the position that it is given.
func jobFinder(jobs []wire.Job) func(at int, profile api.Key) *wire.Job {
	var byProfile map[api.Key]*wire.Job
	return func(at int, profile api.Key) *wire.Job {
		if at < len(jobs) && jobs[at].Profile == profile {
			return &jobs[at]
		}
		if byProfile == nil {
			byProfile = make(map[api.Key]*wire.Job, len(jobs))
			for i := range jobs {
				byProfile[jobs[i].Profile] = &jobs[i]
			}
		}
		return byProfile[profile]
	}
}

// Update opens and closes the spans of some jobs, and times those that are done. awaitsFirstProbe says that the cluster
// has not been probed with its kubeconfig yet.
func (c *Cluster) Update(pairs []*progress.Pair, awaitsFirstProbe bool, alarm *schedule.Alarm) {
	c.Tracing = false
	// A job waits for earlier ones, and a withdrawal for later ones.
	for _, pair := range pairs {
		if !pair.Job.IsLeaving() {
			c.update(pair, awaitsFirstProbe, alarm)
		}
	}
	for _, pair := range slices.Backward(pairs) {
		if pair.Job.IsLeaving() {
			c.update(pair, awaitsFirstProbe, alarm)
		}
	}
	if len(c.rollouts) == 0 {
		c.rollouts = nil
	}
}

func (c *Cluster) update(pair *progress.Pair, awaitsFirstProbe bool, alarm *schedule.Alarm) {
	job, now := pair.Job, alarm.Now
	r := c.rollouts[job.Profile]
	if r == nil {
		return
	}
	if pair.Done {
		r.close(now, nil, stateKey.String(string(pair.State)))
		delete(c.rollouts, job.Profile)
		if r.hadWork && !job.IsLeaving() && !job.DryRun && !r.since.IsZero() {
			c.meters.rolloutSeconds.WithLabelValues().Observe(max(0, now.Sub(r.since).Seconds()))
		}
		return
	}
	r.hadWork = true
	awaited := c.rollouts[pair.WaitsFor]
	advances := awaitsFirstProbe || awaited != nil && awaited.ctx != nil || r.advances(pair)
	mayOpen := job.Trace != "" && !r.overdue && now.Sub(r.since) < traceLife
	if r.ctx == nil && mayOpen && (advances || !r.hadSpan) {
		r.open(c.key, job, now)
	}
	if r.ctx == nil {
		return
	}
	r.await(pair.WaitsFor, now)
	recorded := telemetry.Sampled(r.ctx)
	if advances && recorded && alarm.Due(r.opened.Add(longestSpan)) {
		advances, r.overdue = false, true
		for _, unit := range r.units {
			if unit.running != nil {
				unit.running.abandon("the work goes on, unrecorded")
			}
		}
	}
	if advances {
		c.Tracing = c.Tracing || recorded
		return
	}
	message, failure := whyStopped(pair)
	r.close(now, failure, stateKey.String(string(pair.State)), messageKey.String(message))
}

// advances reports whether a unit of the job is at, or about to make, an attempt that belongs to the change.
func (r *rollout) advances(pair *progress.Pair) bool {
	for i := range pair.Units {
		u := &pair.Units[i]
		fetching := u.Spec != nil && u.Spec.Hold != nil && u.Spec.Hold.State == api.StatePending
		starting := u.Turn && !u.Lasting && !isBlocked(u) && r.includes(u)
		if attempts := r.attemptsOf(u.ID); fetching || starting || attempts != nil && attempts.running != nil {
			return true
		}
	}
	return false
}

// isBlocked tells a conflict or a held removal, which is tried with every plan and ends only through some other change.
func isBlocked(u *progress.Unit) bool {
	return u.Current() && (u.Outcome.State == api.StateConflict || u.Outcome.State == api.StateBlocked)
}

// includes reports whether the unit's next attempt belongs to the change.
func (r *rollout) includes(u *progress.Unit) bool {
	made := 0
	if attempts := r.attemptsOf(u.ID); attempts != nil {
		made = attempts.made
	} else if u.Current() && u.Outcome.Time.After(r.since) {
		made = u.Outcome.Attempts // They were another worker's.
	}
	return !u.Done && made < tracedAttempts
}

func (r *rollout) add(a *Span) {
	if r.attemptsOf(a.attempt.Unit) == nil {
		r.units = append(r.units, unitAttempts{id: a.attempt.Unit})
	}
	attempts := r.attemptsOf(a.attempt.Unit)
	attempts.made++
	attempts.running = a
}

// whyStopped says why a job gets no further.
func whyStopped(pair *progress.Pair) (message string, failure error) {
	message = pair.Message
	worst := slices.IndexFunc(pair.Units, func(u progress.Unit) bool { return u.Status.State == pair.State })
	if worst >= 0 && message == "" {
		message = pair.Units[worst].Status.Message
	}
	if pair.State == api.StateFailed || pair.State == api.StateConflict {
		failure = errors.New(message)
	}
	return message, failure
}

func (r *rollout) open(cluster api.Key, job *wire.Job, now time.Time) {
	if r.detailed == nil {
		r.detailed = telemetry.ForCluster(r.cause, cluster.Path())
	}
	r.opened, r.hadSpan = now, true
	r.ctx, r.span = telemetry.Step(r.detailed, "job",
		telemetry.Cluster.String(cluster.Path()), telemetry.Profile.String(job.Profile.Path()), telemetry.Change.Int64(int64(job.Change)))
}

// await records the wait for a prerequisite once it is over.
func (r *rollout) await(prerequisite api.Key, now time.Time) {
	if r.awaited == prerequisite {
		return
	}
	if r.awaited != (api.Key{}) {
		telemetry.Elapsed(r.ctx, "wait", r.awaitedSince, attribute.String("tender.awaited", r.awaited.Path()))
	}
	r.awaited, r.awaitedSince = prerequisite, now
}

func (r *rollout) close(now time.Time, failure error, attributes ...attribute.KeyValue) {
	if r.ctx != nil {
		r.await(api.Key{}, now)
		r.span.SetAttributes(attributes...)
		r.span.End(failure)
		r.ctx = nil
	}
}
