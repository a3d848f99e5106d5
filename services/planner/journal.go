package planner

import (
	"cmp"
	"context"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/audit"
	"github.com/tenderfleet/tender/services/planner/internal/history"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
)

// smallestLog is how much the changes may weigh before a snapshot is worth it, however small the state.
const smallestLog = 1 << 20

// journal writes the stream of the desired state.
type journal struct {
	bus *bus.Bus
	// last is the sequence number of the stream's last message. Every write is conditional on it.
	last uint64
	// failure is that of the first write that failed, after which last is not known.
	failure error
	// mark and needs are as they were last written.
	mark  wire.Mark
	needs wire.Needs
	plans wire.PlanWriter
	// audit is the trail up to the catalog's last change.
	audit wire.Audit
	// logBytes is the size of the changes since the last snapshot, and snapshotBytes the size of that snapshot.
	logBytes, snapshotBytes int
}

func (j *journal) append(ctx context.Context, messages ...bus.Message) (err error) {
	j.last, err = j.bus.Append(ctx, j.last, messages...)
	j.failure = cmp.Or(j.failure, err)
	return err
}

func (j *journal) markMessage(ctx context.Context) bus.Message {
	return bus.Compose(ctx, j.bus, wire.MarkSubject, wire.TypeMark, j.mark)
}

// planMessages also tells its former shard when a cluster moves. The list is the blob that the plan shares, or nil.
func (j *journal) planMessages(ctx context.Context, update plan.Update) (messages []bus.Message, list []byte) {
	p := update.Plan
	if last := update.Previous; last != nil && last.Shard != p.Shard {
		// This copy shares nothing, since it may outlast the list.
		messages = append(messages, bus.Compose(ctx, j.bus, wire.PlanSubject(last.Shard, p.Cluster), wire.TypePlan, p).WithTTL())
	}
	body, list := j.plans.Write(p)
	m := bus.ComposeJSON(ctx, j.bus, wire.PlanSubject(p.Shard, p.Cluster), wire.TypePlan, body)
	if p.Gone {
		m = m.WithTTL()
	}
	return append(messages, m), list
}

func (j *journal) historyMessages(ctx context.Context, histories []*wire.History) (messages []bus.Message) {
	for _, h := range histories {
		m := bus.Compose(ctx, j.bus, wire.HistorySubject(h.Profile), contract.TypeHistory, h)
		if history.Deleted(h) {
			m = m.WithTTL()
		}
		messages = append(messages, m)
	}
	return messages
}

// compact folds a long log of changes into one.
func (j *journal) compact(ctx context.Context, stored *catalog.Catalog, content *collector) error {
	if j.logBytes <= max(smallestLog, 2*j.snapshotBytes) {
		return nil
	}
	trail, pages := audit.Seal(j.audit, time.Now())
	if err := content.store(ctx, pages); err != nil {
		return err
	}
	j.audit = trail
	snapshot := &wire.Change{Number: stored.Number() + 1, Time: time.Now().UTC(), Snapshot: true, Notes: stored.Notes(), Audit: trail}
	for _, key := range stored.Keys() {
		snapshot.Put = append(snapshot.Put, stored.Get(key).Record())
	}
	m := bus.Compose(ctx, j.bus, wire.ChangeSubject(snapshot.Number), wire.TypeChange, snapshot)
	// The snapshot says what the catalog knows already, so only its number is folded in.
	stored.FoldEntries(&wire.Change{Number: snapshot.Number}, nil)
	j.logBytes, j.snapshotBytes = 0, len(m.Data)
	j.mark.Change = snapshot.Number
	// The mark must follow the snapshot before the older changes go: a reader checks it against what it has read.
	if err := j.append(ctx, m, j.markMessage(ctx)); err != nil {
		return err
	}
	return j.bus.Purge(ctx, bus.Desired, wire.AllChanges, j.last-1)
}
