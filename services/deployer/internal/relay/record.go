package relay

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	enginerecord "github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// record is the hub's copy of an agent's record and report. It stores only what differs.
type record struct {
	store state.Store

	mu  sync.Mutex
	log wire.RecordLog
	// size is at least that of the outcomes' JSON, once a whole update has come.
	size int
	last wire.Report
	// unstored says that the store has yet to get last, and queued that it has yet to call take.
	unstored, queued bool
	trace            trace.SpanContext
	stored           <-chan struct{}
}

func newRecord(cluster api.Key, stored state.Stored, store state.Store) *record {
	r := &record{store: store, log: stored.Log}
	r.log.Cluster = cluster
	if stored.Report != nil {
		r.last = *stored.Report
	}
	return r
}

// open drops what is of a deleted cluster with the same name. It fails if the record cannot be read.
func (r *record) open(plan *wire.Plan) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	outcomes, err := r.outcomes()
	if err != nil {
		return fmt.Errorf("read the cluster's record: %w", err)
	}
	for _, o := range outcomes {
		if o.Incarnation != plan.Incarnation {
			r.put(removed(o, time.Now()), "")
		}
	}
	if r.last.Incarnation != plan.Incarnation || r.last.Gone {
		r.last = wire.Report{Cluster: plan.Cluster, Incarnation: plan.Incarnation, Agent: formerAgent(r.last)}
		r.unstored = true
	}
	return nil
}

// outcomes has each unit's last outcome, even one that says Removed, in a fixed order.
func (r *record) outcomes() ([]*wire.Outcome, error) {
	var outcomes []*wire.Outcome
	at := map[ledger.Key]int{}
	err := r.log.Outcomes(func(o *wire.Outcome) {
		key := enginerecord.KeyOf(o)
		if i, known := at[key]; known {
			outcomes[i] = o
		} else {
			at[key], outcomes = len(outcomes), append(outcomes, o)
		}
	})
	return outcomes, err
}

func removed(o *wire.Outcome, now time.Time) *wire.Outcome {
	if o.State == api.StateRemoved {
		return nil
	}
	return &wire.Outcome{Cluster: o.Cluster, Incarnation: o.Incarnation, Profile: o.Profile, Unit: o.Unit, State: api.StateRemoved, Time: now.UTC()}
}

func (r *record) report() wire.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

func (r *record) putReport(report wire.Report, plan trace.SpanContext) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setReport(report, plan)
}

func (r *record) setReport(report wire.Report, plan trace.SpanContext) {
	if r.unstored || !bytes.Equal(wire.Canonical(&report), wire.Canonical(&r.last)) {
		r.last, r.trace, r.unstored = report, plan, true
		r.queue()
	}
}

// forget ends the record of a deleted cluster.
func (r *record) forget() {
	if last := r.report(); last.Incarnation != "" {
		r.putReport(wire.Report{Cluster: last.Cluster, Incarnation: last.Incarnation, Agent: formerAgent(last), Gone: true}, trace.SpanContext{})
	}
}

// update takes in one that has been checked, or nothing of it. It returns the size of the outcomes that it had to read.
func (r *record) update(u *agentlink.Update, plan trace.SpanContext, now time.Time) (read int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(u.Entries, func(e agentlink.Entry) bool { return hasLocalObjects(&e.Outcome) }) {
		outcomes, err := r.outcomes()
		if err != nil {
			return 0, err
		}
		read = r.size
		keepKnownLocalObjects(u.Entries, outcomes)
	}
	entries, size := u.Entries, 0
	for i := range entries {
		size += len(wire.Canonical(&entries[i].Outcome))
	}
	// Deltas mostly replace what there is, so the sum is made exact before it refuses any.
	if u.Whole || r.size+size > limits.AgentRecordBytes {
		outcomes, err := r.outcomes()
		if err != nil {
			return 0, err
		}
		r.size = 0
		for _, o := range outcomes {
			r.size += len(wire.Canonical(o))
		}
		read = r.size
		if u.Whole {
			entries = differences(outcomes, entries, now)
		}
		// Units that are removed count too, for as long as the record keeps them.
		size = sizeAfter(outcomes, entries) - r.size
	}
	if r.size+size > limits.AgentRecordBytes {
		return read, fmt.Errorf("the record would have %d bytes, and the limit is %d", r.size+size, limits.AgentRecordBytes)
	}
	r.size += size
	for i := range entries {
		r.put(&entries[i].Outcome, entries[i].Trace)
	}
	if u.Report != nil {
		r.setReport(*u.Report, plan)
	}
	return read, nil
}

func sizeAfter(outcomes []*wire.Outcome, entries []agentlink.Entry) (size int) {
	last := map[ledger.Key]*wire.Outcome{}
	for _, o := range outcomes {
		last[enginerecord.KeyOf(o)] = o
	}
	for i := range entries {
		last[enginerecord.KeyOf(&entries[i].Outcome)] = &entries[i].Outcome
	}
	for _, o := range last {
		size += len(wire.Canonical(o))
	}
	return size
}

// differences returns the entries that make the stored outcomes those of a whole update.
func differences(stored []*wire.Outcome, whole []agentlink.Entry, now time.Time) (entries []agentlink.Entry) {
	have, last := map[ledger.Key]*wire.Outcome{}, map[ledger.Key]int{}
	for i := range whole {
		last[enginerecord.KeyOf(&whole[i].Outcome)] = i
	}
	for _, o := range stored {
		have[enginerecord.KeyOf(o)] = o
		if _, listed := last[enginerecord.KeyOf(o)]; !listed && o.State != api.StateRemoved {
			entries = append(entries, agentlink.Entry{Outcome: *removed(o, now)})
		}
	}
	for i := range whole {
		o := &whole[i].Outcome
		key := enginerecord.KeyOf(o)
		old := have[key]
		var isNews bool
		switch {
		case i != last[key]:
			// An outcome that has been replaced may alone tell of a cleanup.
			isNews = o.Cleanup != nil && old != nil && o.Time.After(old.Time)
		case old == nil:
			isNews = o.State != api.StateRemoved || o.Cleanup != nil && now.Sub(o.Time) < wire.DeletionLife
		default:
			isNews = !bytes.Equal(wire.Canonical(o), wire.Canonical(old))
		}
		if isNews {
			entries = append(entries, whole[i])
		}
	}
	return entries
}

// forAgent is the record for an agent that has none that counts.
func (r *record) forAgent(plan *wire.Plan, behind bool) (*agentlink.Update, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	outcomes, err := r.outcomes()
	if err != nil {
		return nil, err
	}
	report := r.last
	if report.Agent != nil && report.Agent.Away {
		// These are the relay's words, and no probe's.
		report.Connection.Failures, report.Connection.Message, report.Connection.FailingSince = 0, "", time.Time{}
	}
	report.Agent = nil
	if behind {
		outcomes = append(outcomes, distrusted(outcomes, plan, report, time.Now())...)
	}
	whole := &agentlink.Update{Whole: true, Report: &report}
	for _, o := range outcomes {
		whole.Entries = append(whole.Entries, agentlink.Entry{Outcome: *o})
	}
	return whole, nil
}

// distrust is for an engine that follows an agent whose last work may not have come.
func (r *record) distrust(plan *wire.Plan) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	outcomes, err := r.outcomes()
	for _, o := range distrusted(outcomes, plan, r.last, time.Now()) {
		r.put(o, "")
	}
	return err
}

// distrusted has those units run again whose jobs have changed since the report. Say that an agent deploys an edit and is
// lost before it reports. If the edit is then undone, the hub's record says that the unit is deployed as wanted.
func distrusted(outcomes []*wire.Outcome, plan *wire.Plan, report wire.Report, now time.Time) (changed []*wire.Outcome) {
	if plan.AwaitsComparison(&report) {
		return nil // The comparison looks at every unit.
	}
	entries := enginerecord.New(plan.Cluster, progress.Outcomes{})
	for _, o := range outcomes {
		isNewer := func(job wire.Job) bool { return job.Profile == o.Profile && job.Generation > report.Plan }
		if len(o.Objects) == 0 || o.Inputs.DryRun || o.Changed != "" || !slices.ContainsFunc(plan.Jobs, isNewer) {
			continue
		}
		if after := entries.Enter(o, enginerecord.Outdated{}, now); after != nil {
			changed = append(changed, after)
		}
	}
	return changed
}

// put passes over nil.
func (r *record) put(o *wire.Outcome, traceparent string) {
	if o != nil {
		r.log.Put(o, traceparent)
		r.queue()
	}
}

func (r *record) queue() {
	if !r.queued {
		r.queued, r.stored = true, r.store.Save(r.take)
	}
}

func (r *record) take() state.Update {
	r.mu.Lock()
	defer r.mu.Unlock()
	update := state.Update{Cluster: r.log.Cluster, Trace: r.trace}
	if r.unstored {
		update.Report = new(r.last)
	}
	r.queued, r.unstored = false, false
	if r.last.Gone {
		update.Segments = r.log.Forget()
		return update
	}
	var err error
	if update.Segments, err = r.log.Take(time.Now()); err != nil {
		panic(err) // open has read the same bytes, and each outcome since has been checked.
	}
	return update
}

// sync returns once all that has been put is on disk.
func (r *record) sync(ctx context.Context) error {
	r.mu.Lock()
	stored := r.stored
	r.mu.Unlock()
	return state.Await(ctx, stored)
}
