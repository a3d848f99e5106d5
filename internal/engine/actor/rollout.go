package actor

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tenderfleet/tender/internal/engine/ledger"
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
	// cause is the span of the change, and detailed the same unless the trace has had enough clusters.
	cause, detailed context.Context
	since           time.Time
	attempts        map[api.UnitID]int
	// worked says that the job was not done already when it came, spanned that it has had a span, and overdue that
	// it gets no other.
	worked, spanned, overdue bool

	// ctx is set while the job has a span, which lasts for as long as it moves by itself.
	ctx    context.Context
	span   telemetry.Span
	opened time.Time
	// awaited is the prerequisite that the job has waited for since blocked.
	awaited api.Key
	blocked time.Time
}

// noteRollouts begins a rollout for each job that has other work than in the last plan.
func (a *Actor) noteRollouts(ctx context.Context, last *wire.Plan) {
	before := map[api.Key]*wire.Job{}
	if last != nil && last.Incarnation == a.plan.Incarnation {
		for i := range last.Jobs {
			before[last.Jobs[i].Profile] = &last.Jobs[i]
		}
	}
	ended := a.rollouts
	a.rollouts = map[api.Key]*rollout{}
	for _, job := range a.plan.Jobs {
		old, going := before[job.Profile], ended[job.Profile]
		switch sameCause := old != nil && old.Trace == job.Trace && old.Since.Equal(job.Since); {
		case sameCause && going != nil:
			// One change may take several plans, as when a chart is fetched or a slot of maxUpdate comes free.
			a.rollouts[job.Profile] = going
			delete(ended, job.Profile)
		case !sameCause || old.Generation != job.Generation:
			a.rollouts[job.Profile] = &rollout{cause: telemetry.Continue(ctx, telemetry.Parse(job.Trace, "")), since: job.Since}
		}
	}
	for _, r := range ended {
		r.close(time.Now(), nil, messageKey.String("a later plan has replaced the job"))
	}
}

// tendRollouts opens and closes the jobs' spans, and times the jobs that are done.
func (a *Actor) tendRollouts(al *alarm) {
	a.traced = false
	if len(a.rollouts) == 0 {
		return
	}
	// A job waits for earlier ones, and a withdrawal for later ones.
	pairs := a.attended()
	for _, pair := range pairs {
		if !pair.Job.IsLeaving() {
			a.tendRollout(pair, al)
		}
	}
	for _, pair := range slices.Backward(pairs) {
		if pair.Job.IsLeaving() {
			a.tendRollout(pair, al)
		}
	}
	if len(a.rollouts) == 0 {
		a.rollouts = nil
	}
}

func (a *Actor) tendRollout(pair *progress.Pair, al *alarm) {
	job := pair.Job
	r := a.rollouts[job.Profile]
	if r == nil {
		return
	}
	if pair.Done {
		r.close(al.now, nil, stateKey.String(string(pair.State)))
		delete(a.rollouts, job.Profile)
		if r.worked && !job.IsLeaving() && !job.DryRun && !r.since.IsZero() {
			a.meters.rolloutSeconds.WithLabelValues().Observe(max(0, al.now.Sub(r.since).Seconds()))
		}
		return
	}
	r.worked = true
	firstProbe := !a.verified && a.failures == 0
	awaited := a.rollouts[pair.WaitsFor]
	moves := firstProbe || awaited != nil && awaited.ctx != nil || a.moves(pair, r)
	if r.ctx == nil && job.Trace != "" && (moves || !r.spanned) && !r.overdue && al.now.Sub(r.since) < traceLife {
		r.open(a.key, job, al.now)
	}
	if r.ctx == nil {
		return
	}
	r.await(pair.WaitsFor, al.now)
	if moves && telemetry.Sampled(r.ctx) && al.due(r.opened.Add(longestSpan)) {
		moves, r.overdue = false, true
		a.abandonSpans(job.Profile)
	}
	a.traced = a.traced || moves && telemetry.Sampled(r.ctx)
	if !moves {
		message, failure := verdictOn(pair)
		r.close(al.now, failure, stateKey.String(string(pair.State)), messageKey.String(message))
	}
}

// moves reports whether a unit of the job is at, or about to make, an attempt that belongs to the change.
func (a *Actor) moves(pair *progress.Pair, r *rollout) bool {
	for i := range pair.Units {
		u := &pair.Units[i]
		running := a.runs[ledger.Key{Profile: pair.Job.Profile, Unit: u.ID}]
		fetching := u.Spec != nil && u.Spec.Hold != nil && u.Spec.Hold.State == api.StatePending
		if fetching || running != nil && running.rollout == r || u.Turn && !u.Lasting && !stuck(u) && r.takes(u) {
			return true
		}
	}
	return false
}

// stuck tells a conflict or a held removal, which is looked at with every plan and ends only through some other change.
func stuck(u *progress.Unit) bool {
	return u.Current() && (u.Outcome.State == api.StateConflict || u.Outcome.State == api.StateBlocked)
}

// takes reports whether the unit's next attempt belongs to the change.
func (r *rollout) takes(u *progress.Unit) bool {
	made, counted := r.attempts[u.ID]
	if !counted && u.Current() && u.Outcome.Time.After(r.since) {
		made = u.Outcome.Attempts // They were another worker's.
	}
	return !u.Done && made < tracedAttempts
}

func (r *rollout) count(unit api.UnitID) {
	if r.attempts == nil {
		r.attempts = map[api.UnitID]int{}
	}
	r.attempts[unit]++
}

// verdictOn says why a job has stopped short.
func verdictOn(pair *progress.Pair) (message string, failure error) {
	message = pair.Message
	if at := slices.IndexFunc(pair.Units, func(u progress.Unit) bool { return u.Status.State == pair.State }); at >= 0 && message == "" {
		message = pair.Units[at].Status.Message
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
	r.opened, r.spanned = now, true
	r.ctx, r.span = telemetry.Step(r.detailed, "job",
		telemetry.Cluster.String(cluster.Path()), telemetry.Profile.String(job.Profile.Path()), telemetry.Change.Int64(int64(job.Change)))
}

// await records the wait for a prerequisite once it is over.
func (r *rollout) await(prerequisite api.Key, now time.Time) {
	if r.awaited == prerequisite {
		return
	}
	if r.awaited != (api.Key{}) {
		telemetry.Elapsed(r.ctx, "wait", r.blocked, attribute.String("tender.awaited", r.awaited.Path()))
	}
	r.awaited, r.blocked = prerequisite, now
}

func (r *rollout) close(now time.Time, failure error, attributes ...attribute.KeyValue) {
	if r.ctx != nil {
		r.await(api.Key{}, now)
		r.span.SetAttributes(attributes...)
		r.span.End(failure)
		r.ctx = nil
	}
}

// closeRollouts ends the spans of a worker that lets the cluster go.
func (a *Actor) closeRollouts() {
	for _, r := range a.rollouts {
		r.close(time.Now(), nil, messageKey.String("the worker serves the cluster no more"))
	}
}
