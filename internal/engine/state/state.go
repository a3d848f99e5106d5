// Package state shares the schedule of one cluster between goroutines, and carries out what the schedule asks: it stores
// the record, and stops cancelled attempts.
package state

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Store keeps the records of clusters. Its methods do not block, and store in the order of their calls. The channel that
// they return is closed once the message, and all before it, are on disk. ctx carries only the trace.
type Store interface {
	PutOutcome(ctx context.Context, outcome *wire.Outcome) <-chan struct{}
	PutReport(ctx context.Context, report *wire.Report) <-chan struct{}
}

// Cluster guards one cluster's schedule.
type Cluster struct {
	// store is nil for a copy, which stores nothing.
	store Store
	woken chan struct{}

	mu       sync.Mutex
	schedule *schedule.Cluster
	running  map[ledger.Key]*running
	// stored is closed once all that has been queued is on disk.
	stored <-chan struct{}
	// planTrace is that of the plan in force.
	planTrace trace.SpanContext
	sleep     sleep
}

// running is the goroutine of an attempt.
type running struct {
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
}

// New takes up where a stored record leaves off. Call Open before Lock.
func New(key api.Key, settings schedule.Settings, record Stored, store Store) *Cluster {
	return &Cluster{
		store: store, woken: make(chan struct{}, 1), schedule: schedule.New(key, settings, record.Report),
		sleep: sleep{asleep: true, outcomes: record.packAll()},
	}
}

// Copy returns a cluster for dry runs under another plan. Nothing that it does is stored, or reaches this one.
func (s *Cluster) Copy(plan schedule.Plan) *Cluster {
	defer s.Wake() // So that it falls asleep again.
	original := s.Lock()
	defer s.Unlock()
	return &Cluster{schedule: original.Copy(plan)}
}

// Lock returns the schedule, which the caller may use until it calls Unlock.
func (s *Cluster) Lock() *schedule.Cluster {
	s.mu.Lock()
	s.Awaken()
	s.schedule.Now = time.Now()
	return s.schedule
}

// LockAsleep is Lock for a caller that needs neither jobs nor outcomes, and so need not have them unpacked.
func (s *Cluster) LockAsleep() *schedule.Cluster {
	s.mu.Lock()
	s.schedule.Now = time.Now()
	return s.schedule
}

// Unlock first carries out the schedule's effects.
func (s *Cluster) Unlock() {
	defer s.mu.Unlock()
	s.Flush()
}

// Flush carries out the schedule's effects. The caller holds the lock, so the store sees the record change in the order
// in which it did.
func (s *Cluster) Flush() {
	effects := s.schedule.TakeEffects()
	if s.store == nil {
		return
	}
	for _, attempt := range effects.Cancelled {
		if r := s.running[attempt.Key]; r != nil {
			r.cancel()
		}
	}
	for _, write := range effects.Writes {
		s.sleep.outcomes = nil
		s.stored = s.store.PutOutcome(s.traceOf(write), write.Outcome)
	}
	if effects.Report != nil {
		s.stored = s.store.PutReport(telemetry.Muted(telemetry.Continue(context.Background(), s.planTrace)), effects.Report)
	}
}

// traceOf is the trace that an outcome's message continues. It is muted unless the unit's state has changed, so
// that its readers add no span.
func (s *Cluster) traceOf(write record.Write) context.Context {
	r := s.running[record.KeyOf(write.Outcome)]
	switch {
	case r == nil:
		return context.Background()
	case write.NewState && trace.SpanFromContext(r.ctx).IsRecording():
		return r.ctx
	}
	return telemetry.Muted(r.ctx)
}

// Sync returns once all that has been queued for the store is on disk.
func (s *Cluster) Sync(ctx context.Context) error {
	s.mu.Lock()
	stored := s.stored
	s.mu.Unlock()
	if stored == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	select {
	case <-stored:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Adopt puts a plan in force. The caller holds the lock.
func (s *Cluster) Adopt(offer *Offer, plan schedule.Plan) schedule.Adoption {
	s.sleep.plan, s.planTrace = offer.plan, offer.trace
	return s.schedule.Adopt(plan)
}

// Begin returns a context that ends when the schedule cancels the attempt. The caller holds the lock.
func (s *Cluster) Begin(ctx context.Context, attempt *schedule.Attempt) context.Context {
	if s.running == nil {
		s.running = map[ledger.Key]*running{}
	}
	ctx, cancel := context.WithCancel(ctx)
	s.running[attempt.Key] = &running{ctx, cancel, make(chan struct{})}
	return ctx
}

// End releases those who wait for an attempt. Call it after the schedule's Finish, under the lock.
func (s *Cluster) End(attempt *schedule.Attempt) {
	s.Flush()
	r := s.running[attempt.Key]
	delete(s.running, attempt.Key)
	r.cancel()
	close(r.done)
}

// Ends returns a channel for each of the attempts, which is closed when the attempt ends. The caller holds the lock.
func (s *Cluster) Ends(attempts []*schedule.Attempt) (ends []<-chan struct{}) {
	for _, attempt := range attempts {
		ends = append(ends, s.running[attempt.Key].done)
	}
	return ends
}

// Wake asks for a pass of the schedule. It never blocks.
func (s *Cluster) Wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// Woken gets a value after Wake.
func (s *Cluster) Woken() <-chan struct{} { return s.woken }
