package state

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Store keeps the records of clusters.
type Store interface {
	// Save does not block. As its next write begins, the store calls take, and stores the update after all earlier ones.
	// The channel is closed once it is on disk.
	Save(take func() Update) <-chan struct{}
}

// Update is all that has happened on a cluster since the last one.
type Update struct {
	Cluster api.Key
	// Segments are stored in their order, and Report, unless it is nil, after them.
	Segments []wire.StoredSegment
	Report   *wire.Report
	// Trace is that of the plan which the last report was made under.
	Trace trace.SpanContext
}

// Stored is what the store holds of a cluster from earlier work.
type Stored struct {
	Report *wire.Report
	Log    wire.RecordLog
}

// journal collects a cluster's outcomes and report until the store takes them. It has a lock of its own, so that the
// store never waits for a cluster's.
type journal struct {
	store Store

	mu     sync.Mutex
	log    wire.RecordLog
	report *wire.Report
	trace  trace.SpanContext
	// queued says that the store has yet to call take.
	queued bool
	// stored is closed once all that has been put is on disk. It is nil before anything has.
	stored <-chan struct{}
}

func newJournal(cluster api.Key, log wire.RecordLog, store Store) *journal {
	log.Cluster = cluster
	return &journal{store: store, log: log}
}

func (j *journal) putOutcome(o *wire.Outcome, span trace.SpanContext) {
	var traceparent string
	if span.IsValid() {
		traceparent = telemetry.Traceparent(telemetry.Continue(context.Background(), span))
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.log.Put(o, traceparent)
	j.queue()
}

func (j *journal) putReport(report *wire.Report, plan trace.SpanContext) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.report, j.trace = report, plan
	j.queue()
}

func (j *journal) queue() {
	if !j.queued {
		j.queued, j.stored = true, j.store.Save(j.take)
	}
}

func (j *journal) take() Update {
	j.mu.Lock()
	defer j.mu.Unlock()
	update := Update{Cluster: j.log.Cluster, Report: j.report, Trace: j.trace}
	j.queued, j.report = false, nil
	if update.Report != nil && update.Report.Gone {
		update.Segments = j.log.Forget()
		return update
	}
	var err error
	if update.Segments, err = j.log.Take(time.Now()); err != nil {
		panic(err) // Nothing is put before Open has read the same bytes.
	}
	return update
}

// outcomes unpacks the record, with what is not stored yet.
func (j *journal) outcomes() (progress.Outcomes, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	outcomes := progress.Outcomes{}
	return outcomes, j.log.Outcomes(outcomes.Record)
}

func (j *journal) sync(ctx context.Context) error {
	j.mu.Lock()
	stored := j.stored
	j.mu.Unlock()
	return Await(ctx, stored)
}

// Await returns once an update is on disk. The receipt is from Store.Save, or nil if nothing has been saved.
func Await(ctx context.Context, receipt <-chan struct{}) error {
	if receipt == nil {
		return nil
	}
	select {
	case <-receipt:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
