package migration

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// The messages of format 1 that hold one unit's outcome each.
const (
	allOutcomes               = "tender.outcome.>"
	typeOutcome contract.Type = "dev.tender.outcome.record.v1"
)

// recordsFence has a message once every record is converted. From then on the store refuses the writes of any other
// migration, which might have read outcomes as they were being dropped.
var recordsFence = wire.FenceSubject("migration-to-format-2")

const (
	// mostLoose outcomes are held decoded, before they are packed into their clusters' records.
	mostLoose = 50_000
	// messagesAtOnce share one write.
	messagesAtOnce = 500
)

// records collects outcomes, in any order of clusters, into a snapshot for each cluster.
type records struct {
	logs  map[api.Key]*wire.RecordLog
	loose int
	// live has the clusters with an outcome that is not Removed, and gone those whose report says that they are forgotten.
	live, gone map[api.Key]bool
}

func newRecords() *records {
	return &records{logs: map[api.Key]*wire.RecordLog{}, live: map[api.Key]bool{}, gone: map[api.Key]bool{}}
}

func (r *records) addOutcome(body []byte) error {
	o, err := decodeOutcome(body)
	if err != nil {
		return err
	}
	if r.logs[o.Cluster] == nil {
		r.logs[o.Cluster] = &wire.RecordLog{Cluster: o.Cluster}
	}
	r.logs[o.Cluster].Put(o, "")
	r.live[o.Cluster] = r.live[o.Cluster] || o.State != api.StateRemoved
	r.loose++
	if r.loose < mostLoose {
		return nil
	}
	r.loose = 0
	for _, log := range r.logs {
		if _, err := log.Take(time.Now()); err != nil {
			return err
		}
	}
	return nil
}

// addReport returns the report as this format has it.
func (r *records) addReport(body []byte) (*wire.Report, error) {
	report, err := wire.Decode[wire.Report](body)
	if err == nil {
		r.gone[report.Cluster] = report.Gone
		screenConnection(&report.Connection)
	}
	return report, err
}

// snapshots passes on each cluster's, and lets go of it.
func (r *records) snapshots(each func(api.Key, wire.StoredSegment) error) error {
	for cluster, log := range r.logs {
		delete(r.logs, cluster)
		snapshot, err := log.Compact(time.Now())
		if err != nil {
			return err
		}
		snapshot.Expires = r.gone[cluster] && !r.live[cluster]
		if err := each(cluster, snapshot); err != nil {
			return err
		}
	}
	return nil
}

func (m *migration) recordsConverted(ctx context.Context) (bool, error) {
	fence, err := m.bus.Last(ctx, bus.Outcomes, recordsFence)
	return fence.Sequence != 0, err
}

func (m *migration) convertRecords(ctx context.Context) error {
	if converted, err := m.recordsConverted(ctx); err != nil || converted {
		return err
	}
	all, batch, err := m.readRecords(ctx)
	if err != nil {
		return err
	}
	var done uint64
	err = all.snapshots(func(cluster api.Key, snapshot wire.StoredSegment) error {
		batch = append(batch, bus.ComposeSegment(ctx, m.bus, cluster, snapshot))
		done++
		if len(batch) < messagesAtOnce {
			return nil
		}
		m.logProgress("write records", done, uint64(len(all.logs)))
		full := batch
		batch = nil
		return m.bus.PublishUnlessFenced(ctx, recordsFence, full...)
	})
	if err != nil {
		return err
	}
	batch = append(batch, bus.Compose(ctx, m.bus, recordsFence, wire.TypeFence, wire.Migration{To: wire.Format}))
	return m.bus.PublishUnlessFenced(ctx, recordsFence, batch...)
}

// readRecords also returns a new message for each report that must change.
func (m *migration) readRecords(ctx context.Context) (all *records, reports []bus.Message, err error) {
	all = newRecords()
	var done uint64
	_, err = m.bus.Load(ctx, bus.Reader{Stream: bus.Outcomes, Subjects: []string{allOutcomes, wire.AllReports}, Handle: func(message bus.Message) error {
		done++
		m.logProgress("read outcomes", done, message.Pending)
		if message.Type() == typeOutcome {
			return named(message, all.addOutcome(message.Data))
		}
		report, err := all.addReport(message.Data)
		if err == nil && report.Connection.Message == wire.MessageUnscreened {
			screened := bus.Compose(ctx, m.bus, message.Subject, wire.TypeReport, report)
			if report.Gone {
				screened = screened.WithTTL()
			}
			reports = append(reports, screened)
		}
		return named(message, err)
	}})
	return all, reports, err
}

func named(message bus.Message, err error) error {
	if err != nil {
		return fmt.Errorf("read the message on %s: %w", message.Subject, err)
	}
	return nil
}

// dropOutcomes also closes their subjects. A worker of the first release then cannot record an attempt, and so writes
// to no cluster, whatever it has read.
func (m *migration) dropOutcomes(ctx context.Context) error {
	purging, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	if err := m.bus.Purge(purging, bus.Outcomes, allOutcomes, 0); err != nil {
		return err
	}
	return m.configure(ctx, bus.Outcomes, func(config *jetstream.StreamConfig) {
		config.Subjects = slices.DeleteFunc(config.Subjects, func(subject string) bool { return subject == allOutcomes })
	})
}
