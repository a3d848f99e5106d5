package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Outbox stores notices before it publishes them, so that a change of leader neither loses nor repeats one.
type Outbox struct {
	bus *bus.Bus
	// last is the sequence number of the last message in bus.Notified. Each write names it, which fences a former leader.
	last uint64
}

// Record is where earlier notices have left off. Its fields are as in wire.Outbox.
type Record struct {
	Rolling    []api.Key
	Verdicts   uint64
	Promotions Told
	FleetSyncs ToldSyncs
}

// LoadNotified reads what earlier notices have said of the clusters of some partitions.
func LoadNotified(ctx context.Context, b *bus.Bus, log *slog.Logger, partitions wire.PartitionSet) (map[api.Key]*wire.NotifiedCluster, error) {
	clusters := map[api.Key]*wire.NotifiedCluster{}
	_, err := load(ctx, b, log, partitions.Notified(), wire.TypeNotified, func(partition *wire.Notified) { maps.Copy(clusters, partition.Clusters) })
	return clusters, err
}

// load reads the messages of one type from bus.Notified, and returns that stream's last sequence number.
func load[T any](ctx context.Context, b *bus.Bus, log *slog.Logger, subjects []string, t contract.Type, take func(*T)) (uint64, error) {
	return b.Load(ctx, bus.Reader{Stream: bus.Notified, Subjects: subjects, Handle: func(m bus.Message) error {
		if m.Type() != t {
			return nil
		}
		if body, err := bus.Decode[T](m); err != nil {
			log.Warn("skipped a message that cannot be read; some notices may come again", "error", err)
		} else {
			take(body)
		}
		return nil
	}})
}

// OpenOutbox reads the outbox, and publishes the notices that the last leader left in it.
func OpenOutbox(ctx context.Context, b *bus.Bus, log *slog.Logger) (*Outbox, Record, error) {
	var record Record
	var stored wire.Outbox
	last, err := load(ctx, b, log, []string{wire.OutboxSubject}, wire.TypeOutbox, func(outbox *wire.Outbox) {
		stored, record.Promotions = *outbox, Told{}
	})
	if err != nil {
		return nil, record, err
	}
	record.Rolling, record.FleetSyncs = stored.Rolling, stored.FleetSyncs
	maps.Copy(record.Promotions, stored.Promotions)
	o := &Outbox{bus: b, last: last}
	if err := o.publish(ctx, stored); err != nil {
		return nil, record, err
	}
	lastVerdict, err := b.LastSequence(ctx, bus.Verdicts)
	if stored.Verdicts <= lastVerdict { // Otherwise the stream was made anew.
		record.Verdicts = stored.Verdicts
	}
	return o, record, err
}

// Send stores a round, and then publishes its notices. Verdicts is as in wire.Outbox.
func (o *Outbox) Send(ctx context.Context, round Round, verdicts uint64) error {
	if len(round.Notices) == 0 {
		return nil
	}
	after, err := o.bus.LastSequence(ctx, bus.Notices)
	if err != nil {
		return err
	}
	outbox := wire.Outbox{Notices: round.Notices, After: after, Verdicts: verdicts, Rolling: round.Rolling, Promotions: round.Promotions, FleetSyncs: round.FleetSyncs}
	for i := range outbox.Notices {
		outbox.Notices[i].ID = cmp.Or(outbox.Notices[i].ID, rand.Text())
	}
	// The outbox goes first: should the record be too large for one batch, a crash repeats news and loses none.
	messages := []bus.Message{bus.Compose(ctx, o.bus, wire.OutboxSubject, wire.TypeOutbox, outbox)}
	for partition, clusters := range round.Notified {
		messages = append(messages, bus.Compose(ctx, o.bus, wire.NotifiedSubject(partition), wire.TypeNotified, clusters))
	}
	if o.last, err = o.bus.Append(ctx, o.last, messages...); err != nil {
		return err
	}
	return o.publish(ctx, outbox)
}

// publish appends those of a stored outbox's notices that the stream does not have, and empties the outbox.
func (o *Outbox) publish(ctx context.Context, outbox wire.Outbox) error {
	if len(outbox.Notices) == 0 {
		return nil
	}
	// The first try is right unless somebody has written to the stream since: mostly a leader that then stopped.
	_, err := o.bus.Append(ctx, outbox.After, o.messages(ctx, outbox.Notices)...)
	for errors.Is(err, bus.ErrOvertaken) {
		var last uint64
		if last, err = o.dropPublished(ctx, &outbox); err != nil {
			return err
		}
		_, err = o.bus.Append(ctx, last, o.messages(ctx, outbox.Notices)...)
	}
	if err != nil {
		return err
	}
	outbox.Notices, outbox.After = nil, 0
	o.last, err = o.bus.Append(ctx, o.last, bus.Compose(ctx, o.bus, wire.OutboxSubject, wire.TypeOutbox, outbox))
	return err
}

// dropPublished takes out of the outbox what the stream of notices has, and returns that stream's last sequence number.
func (o *Outbox) dropPublished(ctx context.Context, outbox *wire.Outbox) (last uint64, err error) {
	if last, err = o.bus.LastSequence(ctx, bus.Notices); err != nil || last <= outbox.After {
		return last, err
	}
	return o.bus.Load(ctx, bus.Reader{Stream: bus.Notices, After: outbox.After, Handle: func(m bus.Message) error {
		outbox.Notices = slices.DeleteFunc(outbox.Notices, func(notice wire.PendingNotice) bool { return notice.ID == m.Get("id") })
		return nil
	}})
}

func (o *Outbox) messages(ctx context.Context, notices []wire.PendingNotice) []bus.Message {
	messages := make([]bus.Message, len(notices))
	for i, notice := range notices {
		m := bus.Compose(telemetry.Continue(ctx, telemetry.Parse(notice.Trace, "")), o.bus, contract.NoticeSubject(notice.Type), notice.Type, notice.Body)
		m.Set("id", notice.ID)
		m.Set(wire.AttributeScreened, "true")
		m.Set("time", notice.Time.UTC().Format(time.RFC3339Nano))
		messages[i] = m
	}
	return messages
}
