package deployer

import (
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// mostFiltered is how many clusters' messages are picked out by the server. For more, whole partitions cost it less.
const mostFiltered = 128

// loadRecords reads up to the worker's own claims, which come after all that the clusters' last workers stored.
func (w *worker) loadRecords(ctx context.Context, replaced []claim) (map[api.Key]state.Stored, error) {
	reader := bus.Reader{Stream: bus.Outcomes}
	clusters := map[string]api.Key{}
	deleted := map[api.Key]bool{}
	var partitions wire.PartitionSet
	for _, c := range replaced {
		if c.sequence != 0 {
			deleted[c.Cluster] = c.Gone
			clusters[wire.RecordOf(wire.ReportSubject(c.Cluster))] = c.Cluster
			partitions[wire.Partition(c.Cluster)] = true
		}
	}
	if len(clusters) == 0 {
		return nil, nil
	}
	if len(clusters) > mostFiltered {
		reader.Subjects = slices.Concat(partitions.Segments(), partitions.Reports())
	} else {
		for _, cluster := range clusters {
			reader.Subjects = append(reader.Subjects, wire.SegmentsOf(cluster), wire.ReportSubject(cluster))
		}
	}
	reader.Sentinel = wire.ClaimSubject(replaced[len(replaced)-1].Cluster)
	reader.Subjects = append(reader.Subjects, reader.Sentinel)

	records := map[api.Key]state.Stored{}
	reader.Handle = func(m bus.Message) (err error) {
		cluster, wanted := clusters[wire.RecordOf(m.Subject)]
		if !wanted {
			return nil
		}
		record := records[cluster]
		switch m.Type() {
		case wire.TypeReport:
			record.Report, err = bus.Decode[wire.Report](m)
		case wire.TypeSegment:
			err = loadSegment(&record.Log, m)
		default:
		}
		switch {
		case !deleted[cluster]:
			records[cluster] = record
		case record.Report != nil && record.Report.Agent != nil:
			// All that counts of a deleted cluster is that its agent may still be at work.
			records[cluster] = state.Stored{Report: record.Report}
		}
		return err
	}
	_, err := w.bus.Load(ctx, reader)
	return records, err
}

func loadSegment(log *wire.RecordLog, m bus.Message) error {
	slot, err := wire.SlotOf(m.Subject)
	if err == nil {
		log.Load(slot, m.Data)
	}
	return err
}

// loadPlans reads the plans of many clusters at once, at least as far as the stream's leader had them after the claims.
// The plans are by subject. For a few clusters it reads none, since asking for each costs less.
func (w *worker) loadPlans(ctx context.Context, claimed []claim) (map[string]bus.Message, error) {
	if len(claimed) <= mostFiltered {
		return nil, nil
	}
	plans := make(map[string]bus.Message, len(claimed))
	var partitions wire.PartitionSet
	for _, c := range claimed {
		plans[wire.PlanSubject(w.shard, c.Cluster)] = bus.Message{}
		partitions[wire.Partition(c.Cluster)] = true
	}
	_, err := w.bus.Load(ctx, bus.Reader{Stream: bus.Desired, Subjects: partitions.Plans(w.shard), Handle: func(m bus.Message) error {
		if _, wanted := plans[m.Subject]; wanted {
			plans[m.Subject] = m
		}
		return nil
	}})
	return plans, err
}
