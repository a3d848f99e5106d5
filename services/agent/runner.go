package agent

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// runner starts and stops a term's engine, and gives it its plans. It is safe for concurrent use.
type runner struct {
	term *term
	// ctx bounds the engines, and closing the work on plans.
	ctx, closing context.Context
	beginClosing context.CancelFunc
	shared       *engine.Shared
	// running is nil while there is no engine. It changes only under mu.
	running atomic.Pointer[running]

	mu     sync.Mutex
	reader reader
	// taken is the digest of the plan in force, unless the engine has that without its consent.
	taken api.Digest
	// cautious is the plan in force without its consent. It is set while the engine has some.
	cautious *wire.Plan
}

type running struct {
	*engine.Engine
	stop  context.CancelFunc
	ended chan struct{}
}

func newRunner(ctx context.Context, t *term) *runner {
	settings := engine.Settings{ProbeInterval: t.ProbeInterval, RetryBase: t.RetryBase, Concurrency: t.Concurrency, Transport: t.api.transport}
	r := &runner{term: t, ctx: ctx, reader: reader{blobs: t.content}}
	r.shared = engine.NewShared(ctx, settings, hub{content: t.content, record: t.record, term: t}, t.lease, t.Log)
	r.closing, r.beginClosing = context.WithCancel(ctx)
	return r
}

func (r *runner) isClosing() bool { return r.closing.Err() != nil }

// lock returns a context that also ends when the runner closes, so that a store which fails does not hold that up.
func (r *runner) lock(ctx context.Context) (_ context.Context, unlock func()) {
	r.mu.Lock()
	ctx, cancel := context.WithCancel(ctx)
	if r.isClosing() {
		cancel()
	}
	stop := context.AfterFunc(r.closing, cancel)
	return ctx, func() {
		stop()
		cancel()
		r.mu.Unlock()
	}
}

// resume goes on with the stored plan, unless there is an engine already.
func (r *runner) resume(ctx context.Context) {
	ctx, unlock := r.lock(ctx)
	defer unlock()
	t := r.term
	report := t.record.current().Report
	if r.running.Load() != nil || report == nil || ctx.Err() != nil {
		return
	}
	_ = clock.Retry(ctx, t.Log, "read the stored plan", func() error {
		offer, err := load[agentlink.Offer](ctx, t.Store, planName)
		if err != nil || offer == nil {
			return err
		}
		read, err := r.reader.read(ctx, offer)
		if errors.Is(err, errContentLost) {
			return nil
		}
		if plan := read.plan; err == nil && plan != nil && plan.Incarnation == report.Incarnation && plan.Version >= report.Plan {
			t.Log.Info("the agent goes on with the plan that it has stored", "plan", plan.Version)
			r.adopt(offer, read, false)
		}
		return err
	})
}

// takeUp puts a plan in force whose content is all stored.
func (r *runner) takeUp(ctx context.Context, offer *agentlink.Offer) (understood bool, err error) {
	ctx, unlock := r.lock(ctx)
	defer unlock()
	if r.isClosing() {
		return true, nil
	}
	t := r.term
	read, err := r.reader.read(ctx, offer)
	if err != nil {
		return false, err
	}
	if read.plan == nil {
		t.Log.Error("the plan cannot be taken up", "error", describeLacks(read.lacks))
		t.status.setLacks(read.lacks, true)
		r.withholdConsent()
		return false, nil
	}
	// The plan is on disk before the engine has it. After a kill, an older plan would delete what this one has deployed.
	if wire.Sum(offer.Plan) != r.taken {
		if err := t.persist(ctx, func() error { return save(ctx, t.Store, planName, offer) }); err != nil {
			return false, err
		}
	}
	r.adopt(offer, read, true)
	return true, nil
}

// adopt is told whether the plan is known to be the hub's latest.
func (r *runner) adopt(offer *agentlink.Offer, read reading, latest bool) {
	t := r.term
	t.status.setLacks(read.lacks, false)
	if wire.Sum(offer.Plan) == r.taken {
		return
	}
	r.taken = wire.Sum(offer.Plan)
	t.content.keepInForce(offer.Blobs)
	e := r.running.Load()
	if e == nil {
		current := t.record.current()
		ctx, stop := context.WithCancel(r.ctx)
		e = &running{engine.New(r.shared, t.Cluster, current.stored()), stop, make(chan struct{})}
		r.running.Store(e)
		go func() {
			defer close(e.ended)
			e.Run(ctx)
		}()
	}
	read.plan.Access.Kubeconfig = wire.Sum(t.api.kubeconfig)
	if r.cautious = withoutConsent(*read.plan); r.cautious != nil && !latest {
		r.withholdConsent()
		return
	}
	e.Offer(wire.Canonical(read.plan), telemetry.Parse(offer.Trace, ""))
}

// doubt takes in that the plan in force may no longer be the hub's latest.
func (r *runner) doubt() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.withholdConsent()
}

func (r *runner) withholdConsent() {
	if r.cautious != nil {
		r.running.Load().Offer(wire.Canonical(r.cautious), trace.SpanContext{})
		r.taken, r.cautious = "", nil
	}
}

// replaceRecord stops the engine, and drops the plan that went with the old record.
func (r *runner) replaceRecord(ctx context.Context, with recorded) error {
	ctx, unlock := r.lock(ctx)
	defer unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	t := r.term
	r.stopEngine(0)
	if err := t.persist(ctx, func() error { return t.Store.Delete(ctx, planName) }); err != nil {
		return err
	}
	return t.record.replace(ctx, with)
}

// finish lets running work go on for the grace at most. No engine starts after it.
func (r *runner) finish(grace time.Duration) {
	r.beginClosing()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopEngine(grace)
}

func (r *runner) stopEngine(grace time.Duration) {
	e := r.running.Swap(nil)
	if e == nil {
		return
	}
	defer e.stop()
	e.Drain()
	defer time.AfterFunc(grace, e.stop).Stop()
	<-e.ended
	r.taken, r.cautious = "", nil
}

func (r *runner) close() {
	r.finish(0)
	r.shared.Close()
}
