package deployer

import (
	"context"
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer/internal/actor"
)

// claimsAtOnce share one write, and one reading of their records.
const claimsAtOnce = 128

// settle claims and gives up clusters, as the roster, the claims and the plans change.
func (w *worker) settle(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.wake:
		}
		wanted := w.review()
		if len(wanted) == 0 {
			continue
		}
		if err := w.acquire(ctx, wanted); err != nil {
			w.Log.Debug("clusters will be claimed again", "error", err)
			select {
			case <-ctx.Done():
			case <-time.After(100 * time.Millisecond):
			}
			w.refresh(ctx, wanted)
		}
	}
}

// isMine reports whether the worker is to serve a cluster. A deleted one is served until its record is gone.
func (w *worker) isMine(cluster api.Key) bool {
	head, planned := w.plans[cluster]
	recorded := w.claims[cluster].sequence != 0 && !w.claims[cluster].Gone
	return planned && head.Shard == w.shard && w.owners[wire.Partition(cluster)] == w.id && (!head.Gone || recorded)
}

// review starts the handover of clusters that are others' now, and returns some of the claims to replace.
func (w *worker) review() (wanted []claim) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.loading > 0 {
		return nil
	}
	for cluster := range w.unsettled {
		if len(wanted) == claimsAtOnce {
			w.poke()
			break
		}
		delete(w.unsettled, cluster)
		c, s := w.claims[cluster], w.serving[cluster]
		_, held := w.roster[c.Worker]
		switch mine := w.isMine(cluster); {
		case s != nil && !mine:
			s.drain(w.Grace)
		// A claim of its own that it does not serve was stored with its answer lost. Serving it leads to its release.
		case s == nil && (mine && !held || c.Worker == w.id):
			c.Cluster = cluster
			wanted = append(wanted, c)
		}
	}
	return wanted
}

// acquire replaces the claims, all or none, and starts an actor on each cluster's record.
func (w *worker) acquire(ctx context.Context, wanted []claim) error {
	if err := w.confirmVoid(ctx, wanted); err != nil {
		return err
	}
	messages := make([]bus.Message, len(wanted))
	for i, c := range wanted {
		messages[i] = w.claimMessage(ctx, wire.Claim{Cluster: c.Cluster, Worker: w.id}).Replacing(c.sequence)
	}
	sequence, err := w.bus.Swap(ctx, messages...)
	if err != nil {
		return err
	}
	records, err := w.loadRecords(ctx, wanted)
	if err != nil {
		return err
	}
	for i, c := range wanted {
		// The messages of a batch have consecutive numbers.
		if err := w.serve(ctx, c.Cluster, sequence-uint64(len(wanted)-1-i), records[c.Cluster]); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) claimMessage(ctx context.Context, c wire.Claim) bus.Message {
	m := bus.Compose(ctx, w.bus, wire.ClaimSubject(c.Cluster), wire.TypeClaim, c)
	if c.Gone {
		return m.Farewell()
	}
	return m
}

// confirmVoid asks the stream's leader about the holders, since a reader may see a claim before its worker's entry.
func (w *worker) confirmVoid(ctx context.Context, wanted []claim) error {
	void := map[wire.WorkerID]bool{"": true, w.id: true}
	for _, c := range wanted {
		if void[c.Worker] {
			continue
		}
		entry, sequence, err := bus.LastOf[wire.Worker](ctx, w.bus, bus.Outcomes, wire.WorkerSubject(c.Worker))
		if err != nil {
			return err
		}
		if void[c.Worker] = sequence == 0 || entry.Gone; !void[c.Worker] {
			return errors.New("a claim's worker is still on the roster")
		}
	}
	return nil
}

// refresh reads claims from the stream's leader after a failed attempt. One may have expired, which no reader hears of.
func (w *worker) refresh(ctx context.Context, failed []claim) {
	var err error
	for _, old := range failed {
		current := old
		if err == nil {
			current.Claim, current.sequence, err = bus.LastOf[wire.Claim](ctx, w.bus, bus.Outcomes, wire.ClaimSubject(old.Cluster))
		}
		w.mu.Lock()
		if err == nil && w.claims[old.Cluster].sequence == old.sequence {
			w.claims[old.Cluster] = current
		}
		w.unsettle(old.Cluster)
		w.mu.Unlock()
	}
}

// loadRecords reads up to the worker's own claims, which come after all that the clusters' last workers stored.
func (w *worker) loadRecords(ctx context.Context, replaced []claim) (map[api.Key]actor.Record, error) {
	reader := bus.Reader{Stream: bus.Outcomes, Witness: wire.ClaimSubject(replaced[0].Cluster)}
	clusters := map[string]api.Key{}
	for _, c := range replaced {
		if c.sequence != 0 && !c.Gone {
			clusters[wire.RecordOf(wire.ReportSubject(c.Cluster))] = c.Cluster
			reader.Subjects = append(reader.Subjects, wire.RecordSubjects(c.Cluster)...)
		}
	}
	if len(reader.Subjects) == 0 {
		return nil, nil
	}
	reader.Subjects = append(reader.Subjects, reader.Witness)
	records := map[api.Key]actor.Record{}
	reader.Handle = func(m bus.Message) error {
		switch m.Type() {
		case wire.TypeReport:
			return bus.Handle(m, func(report *wire.Report) error {
				records[report.Cluster] = actor.Record{Outcomes: records[report.Cluster].Outcomes, Report: report}
				return nil
			})
		case wire.TypeOutcome:
			cluster := clusters[wire.RecordOf(m.Subject)]
			records[cluster] = actor.Record{Outcomes: append(records[cluster].Outcomes, m.Data), Report: records[cluster].Report}
			return nil
		default:
			return nil
		}
	}
	_, err := w.bus.Load(ctx, reader)
	return records, err
}
