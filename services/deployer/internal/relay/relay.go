package relay

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// returnSilences is how many times the usual silence an agent gets to come back after the hub has been away.
const returnSilences = 3

// Relay serves one cluster. Its exported methods are those of an engine.
type Relay struct {
	shared  *Shared
	cluster api.Key
	log     *slog.Logger
	record  *record
	// line is that of the first plan. Another incarnation gets another relay.
	line wire.AgentLine
	// up and down limit the bytes of all the agent's sessions together.
	up, down *rate.Limiter

	// offered is the newest plan, until it is adopted.
	offered  atomic.Pointer[offered]
	woken    chan struct{}
	draining chan struct{}
	// session is nil while the relay has no agent.
	session    atomic.Pointer[session]
	background sync.WaitGroup

	// Only the goroutine of Run uses the rest.
	plan      *wire.Plan
	planTrace trace.SpanContext
	// sent is the last plan that may have reached an agent.
	sent     wire.PlanVersion
	presence presence
	// reconnects is the count of the worker's own connection when the agent was last judged.
	reconnects uint64
	// handover is set once the cluster is to go back to push mode.
	handover *handover
}

type offered struct {
	*state.Offer
	trace trace.SpanContext
}

// New returns a relay that takes up where a stored record leaves off.
func New(shared *Shared, cluster api.Key, stored state.Stored) *Relay {
	return &Relay{
		shared: shared, cluster: cluster, log: shared.Log.With("cluster", cluster.Path()), record: newRecord(cluster, stored, shared.Hub),
		up:    rate.NewLimiter(limits.AgentUnpackedPerSecond, limits.AgentMessageBytes),
		down:  rate.NewLimiter(limits.AgentContentPerSecond, 2*limits.TreeBytes),
		woken: make(chan struct{}, 1), draining: make(chan struct{}),
	}
}

// Offer hands over the JSON of the cluster's newest plan, and the span that sent it.
func (r *Relay) Offer(plan []byte, from trace.SpanContext) {
	r.offered.Store(&offered{state.NewOffer(plan, from), from})
	r.wake()
}

func (r *Relay) wake() {
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

// Drain has Run return at once, since the agent works on by itself. Call it once at most.
func (r *Relay) Drain() { close(r.draining) }

// Run serves until ctx ends or the relay is drained. It also returns when the cluster is deleted and so forgotten, and when
// it needs an engine or a new relay.
func (r *Relay) Run(ctx context.Context) (forgotten bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer r.background.Wait()
	defer cancel()
	r.background.Go(func() {
		select {
		case <-r.draining:
			cancel()
		case <-ctx.Done():
		}
	})
	select {
	case <-r.woken:
	case <-ctx.Done():
		return false
	}
	if !r.adoptOffer(ctx) {
		return r.forgotten()
	}

	frames := make(chan *nats.Msg, agentlink.InboxSize)
	subscription, err := r.shared.Conn.ChanSubscribe(r.line.Up, frames)
	if err != nil {
		r.pauseAfter(ctx, err)
		return false
	}
	defer func() { _ = subscription.Unsubscribe() }() // It fails only on a closed connection.
	defer r.endSession()
	r.publish(agentlink.Reset(agentlink.AnySession))
	r.serve(ctx, frames)
	return r.forgotten()
}

func (r *Relay) forgotten() bool { return r.plan != nil && r.plan.Gone }

func (r *Relay) serve(ctx context.Context, frames <-chan *nats.Msg) {
	r.reconnects, r.presence.due = r.shared.Conn.Stats().Reconnects, time.Now().Add(returnSilences*r.shared.Silence)
	// It fires early rather than being set for each frame.
	silence := time.NewTimer(r.shared.Silence)
	defer silence.Stop()
	trust := time.After(r.shared.Trust)
	for {
		select {
		case <-ctx.Done():
			return
		case m := <-frames:
			r.takeFrame(ctx, m.Data)
		case <-r.woken:
			if !r.adoptOffer(ctx) {
				return
			}
		case <-trust:
			r.endTrust()
		case <-silence.C:
			silence.Reset(r.judgeSilence(len(frames) > 0))
		case err := <-r.handover.results():
			if r.concludeHandover(err) {
				return
			}
		}
	}
}

func (r *Relay) publish(frame []byte) {
	_ = r.shared.Conn.Publish(r.line.Down, frame) // The agent sees the gap.
}

// adoptOffer puts the newest plan in force, and reports whether this relay is to go on.
func (r *Relay) adoptOffer(ctx context.Context) bool {
	var plan *wire.Plan
	var next *offered
	err := clock.Retry(ctx, r.log, "fetch a plan's revisions", func() (err error) {
		if next = r.offered.Load(); next == nil {
			return nil
		}
		plan, err = next.Plan(func(list api.Digest) (*wire.JobList, error) { return r.shared.lists.Get(ctx, list) })
		if err == nil {
			_, err = r.shared.named(ctx, plan, nil)
		}
		return err
	})
	if err != nil || next == nil {
		return err == nil
	}
	r.offered.CompareAndSwap(next, nil)
	last := r.plan
	r.plan, r.planTrace = plan, next.trace

	switch {
	case plan.Gone:
		r.log.Info("the cluster is forgotten")
		r.dismiss(agentlink.Deleted)
		r.record.forget()
		return false
	case last == nil:
		r.line = wire.AgentLineOf(r.cluster, plan.Incarnation)
		if err := r.record.open(plan); err != nil {
			r.pauseAfter(ctx, err)
			return false
		}
		r.presence = presenceIn(r.record.report(), time.Now())
	case last.Incarnation != plan.Incarnation:
		r.dismiss(agentlink.Deleted)
		return false
	case last.Restored != plan.Restored, plan.Access.Pull && r.handover != nil:
		return false
	}
	if !plan.Access.Pull {
		return r.beginHandover(ctx)
	}
	r.offerPlan(ctx)
	if r.presence.away {
		r.reportAway()
	}
	return true
}

// pauseAfter waits a while, since the cluster is claimed again as soon as its relay has ended.
func (r *Relay) pauseAfter(ctx context.Context, err error) {
	r.log.Error("the cluster cannot be served", "error", err)
	_ = clock.Sleep(ctx, r.shared.Silence)
}

// judgeSilence returns when to look again.
func (r *Relay) judgeSilence(framesWait bool) time.Duration {
	now, silence := time.Now(), r.shared.Silence
	// It is not the agent's fault if the worker itself has been cut off or frozen.
	if reconnects := r.shared.Conn.Stats().Reconnects; reconnects != r.reconnects || !r.shared.Conn.IsConnected() || !r.shared.Lease.Fresh() {
		r.reconnects, r.presence.due = reconnects, now.Add(returnSilences*silence)
	}
	if left := r.presence.due.Sub(now); left > 0 || framesWait {
		return min(max(left, silence/100), silence)
	}
	wasAway := r.presence.away
	if r.handover == nil && r.presence.lapse(now, r.shared.Absence) {
		if !wasAway {
			r.log.Warn("the agent is away")
		}
		r.endSession()
		r.reportAway()
	}
	return silence / 4
}

// endTrust shows an agent that has not come back yet as away. It keeps its place, and its time to come back.
func (r *Relay) endTrust() {
	if s := r.session.Load(); s != nil && s.synced || r.presence.away || r.handover != nil {
		return
	}
	r.presence.away, r.presence.admitted = true, r.presence.due
	r.reportAway()
}

func (r *Relay) reportAway() {
	r.record.putReport(r.presence.awayReport(r.record.report(), r.plan, r.sent, time.Now()), r.planTrace)
}
