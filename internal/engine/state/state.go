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
	"github.com/tenderfleet/tender/pkg/api"
)

// Cluster guards one cluster's schedule.
type Cluster struct {
	// journal is nil for a copy, which stores nothing.
	journal *journal
	woken   chan struct{}

	mu       sync.Mutex
	schedule *schedule.Cluster
	running  map[ledger.Key]*running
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
		journal: newJournal(key, record.Log, store), woken: make(chan struct{}, 1), schedule: schedule.New(key, settings, record.Report),
		sleep: sleep{asleep: true},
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
	if s.journal == nil {
		return
	}
	for _, attempt := range effects.Cancelled {
		if r := s.running[attempt.Key]; r != nil {
			r.cancel()
		}
	}
	for _, write := range effects.Writes {
		s.journal.putOutcome(write.Outcome, s.traceOf(write))
	}
	if effects.Report != nil {
		s.journal.putReport(effects.Report, s.planTrace)
	}
}

// traceOf is the span that an outcome's readers continue. There is none unless the unit's state has changed.
func (s *Cluster) traceOf(write record.Write) trace.SpanContext {
	if r := s.running[record.KeyOf(write.Outcome)]; r != nil && write.NewState && trace.SpanFromContext(r.ctx).IsRecording() {
		return trace.SpanContextFromContext(r.ctx)
	}
	return trace.SpanContext{}
}

// Sync returns once all that has been queued for the store is on disk.
func (s *Cluster) Sync(ctx context.Context) error {
	if s.journal == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return s.journal.sync(ctx)
}

// Adopt puts an offered plan in force. The caller holds the lock.
func (s *Cluster) Adopt(offer *Offer, plan schedule.Plan) schedule.Adoption {
	s.sleep.plan, s.planTrace = offer, offer.trace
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
