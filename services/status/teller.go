package status

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleet"
	"github.com/tenderfleet/tender/services/status/internal/refusals"
)

// glance is how often the teller looks at the news, while there is any.
const glance = 250 * time.Millisecond

// teller is one spell of a replica's telling. After any failure a new one begins from what the store has.
type teller struct {
	*replica
	// last is the sequence number of the last message in bus.Told. Each write names it, which fences a deposed teller.
	last    uint64
	refused *refusals.Heap
}

// tell publishes the notices whenever this replica leads.
func (r *replica) tell(ctx context.Context) error {
	return roster.Lead(ctx, r.bus, r.log, serviceName, func() {}, func(ctx context.Context, permit func(context.Context) error) error {
		return bus.Retry(ctx, r.log, "publish notices", func() error {
			if err := permit(ctx); err != nil {
				return err
			}
			return (&teller{replica: r}).run(ctx)
		})
	})
}

func (t *teller) run(ctx context.Context) error {
	told, outbox, err := t.load(ctx)
	if err == nil {
		err = t.post(ctx, outbox)
	}
	// A replica that lags behind the last teller would take the past for news.
	if err == nil {
		err = t.catchUp(ctx)
	}
	if err != nil {
		return err
	}
	if last, err := t.bus.LastSequence(ctx, bus.Verdicts); err != nil {
		return err
	} else if last < outbox.Verdicts {
		outbox.Verdicts = 0 // The stream was made anew.
	}
	t.refused = refusals.New(outbox.Verdicts)
	t.update(func() { t.fleet.StartTelling(told, outbox.Rolling) })
	defer t.update(t.fleet.StopTelling)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return t.bus.Follow(ctx, bus.Reader{Stream: bus.Verdicts, After: outbox.Verdicts, Handle: t.hear})
	})
	group.Go(func() error { return t.keepTelling(ctx) })
	return group.Wait()
}

func (t *teller) load(ctx context.Context) (told map[api.Key]*wire.ToldCluster, outbox wire.Outbox, err error) {
	told = map[api.Key]*wire.ToldCluster{}
	t.last, err = t.bus.Load(ctx, bus.Reader{Stream: bus.Told, Handle: func(m bus.Message) error {
		var err error
		if m.Type() == wire.TypeOutbox {
			err = bus.Handle(m, func(stored *wire.Outbox) error {
				if !store.Screened(m) {
					stored.Screen()
				}
				outbox = *stored
				return nil
			})
		} else {
			err = bus.Handle(m, func(partition *wire.Told) error {
				if !store.Screened(m) {
					partition.Screen()
				}
				maps.Copy(told, partition.Clusters)
				return nil
			})
		}
		if err != nil {
			t.log.Warn("skipped a message that cannot be read; some notices may come again", "error", err)
		}
		return nil
	}})
	return told, outbox, err
}

func (t *teller) hear(m bus.Message) error {
	verdict, err := bus.Decode[contract.Verdict](m)
	if err != nil {
		t.log.Warn("skipped a message that cannot be read", "error", err)
		return nil
	}
	trace := ""
	if verdict.Refusal != "" {
		trace = m.Get("traceparent")
	}
	t.update(func() { t.refused.Add(m.Sequence, *verdict, trace, time.Now()) })
	return nil
}

func (t *teller) keepTelling(ctx context.Context) error {
	var seen contract.Position
	for t.await(ctx, func() bool { return t.position != seen || t.fleet.HasNews() || t.refused.Waiting() }) {
		if err := clock.Sleep(ctx, glance); err != nil {
			return err
		}
		var round fleet.Round
		var outbox wire.Outbox
		for done := false; !done; runtime.Gosched() {
			t.assessed(ctx, func() {
				now := time.Now()
				round, done = t.fleet.Tell(slice, now)
				if done {
					seen, outbox.Letters = t.position, slices.Concat(round.Letters, t.refused.Due(now))
					outbox.Verdicts, outbox.Rolling = t.refused.Told(), t.fleet.Rolling()
				}
			})
		}
		if len(outbox.Letters) == 0 {
			continue
		}
		if err := t.send(ctx, outbox, round.Told); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (t *teller) send(ctx context.Context, outbox wire.Outbox, told map[int]wire.Told) (err error) {
	for i := range outbox.Letters {
		outbox.Letters[i].ID = rand.Text()
	}
	if outbox.After, err = t.bus.LastSequence(ctx, bus.Notices); err != nil {
		return err
	}
	// The outbox goes first: should the record be too large for one batch, a crash repeats news and loses none.
	messages := []bus.Message{bus.Compose(ctx, t.bus, wire.OutboxSubject, wire.TypeOutbox, outbox)}
	for partition, clusters := range told {
		messages = append(messages, bus.Compose(ctx, t.bus, wire.ToldSubject(partition), wire.TypeTold, clusters))
	}
	for _, m := range messages {
		m.Set(wire.AttributeScreened, "true")
	}
	if t.last, err = t.bus.Append(ctx, t.last, messages...); err != nil {
		return err
	}
	return t.post(ctx, outbox)
}

// post publishes those of a stored outbox's letters that the stream does not have, and empties the outbox.
func (t *teller) post(ctx context.Context, outbox wire.Outbox) (err error) {
	if len(outbox.Letters) == 0 {
		return nil
	}
	// The first try is right unless somebody has written to the stream since: mostly a teller that got no further.
	for last := outbox.After; ; {
		if _, err = t.bus.Append(ctx, last, t.notices(ctx, outbox.Letters)...); !errors.Is(err, bus.ErrOvertaken) {
			break
		}
		if last, err = t.dropPublished(ctx, &outbox); err != nil {
			break
		}
	}
	if err == nil {
		outbox.Letters, outbox.After = nil, 0
		t.last, err = t.bus.Append(ctx, t.last, bus.Compose(ctx, t.bus, wire.OutboxSubject, wire.TypeOutbox, outbox))
	}
	return err
}

func (t *teller) dropPublished(ctx context.Context, outbox *wire.Outbox) (last uint64, err error) {
	if last, err = t.bus.LastSequence(ctx, bus.Notices); err != nil || last <= outbox.After {
		return last, err
	}
	return t.bus.Load(ctx, bus.Reader{Stream: bus.Notices, After: outbox.After, Handle: func(m bus.Message) error {
		outbox.Letters = slices.DeleteFunc(outbox.Letters, func(letter wire.Letter) bool { return letter.ID == m.Get("id") })
		return nil
	}})
}

func (t *teller) notices(ctx context.Context, letters []wire.Letter) []bus.Message {
	messages := make([]bus.Message, len(letters))
	for i, letter := range letters {
		m := bus.Compose(telemetry.Continue(ctx, telemetry.Parse(letter.Trace, "")), t.bus, contract.NoticeSubject(letter.Type), letter.Type, letter.Body)
		m.Set("id", letter.ID)
		m.Set(wire.AttributeScreened, "true")
		m.Set("time", letter.Time.UTC().Format(time.RFC3339Nano))
		messages[i] = m
	}
	return messages
}
