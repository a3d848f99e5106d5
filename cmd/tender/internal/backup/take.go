package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/migration"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// planningPatience is how long a backup waits for the plans of its last change. If they are missing, the planner makes them after a restore.
const planningPatience = 5 * time.Second

// Taken describes a backup that was just made.
type Taken struct {
	Summary
	// Lacking has the blobs that the store itself has lost.
	Lacking []api.Digest
}

// exporter is the state of one backup.
type exporter struct {
	content
	format  int
	plans   store.Plans
	objects objects
	mark    wire.Mark
	// position is the last sequence number read of the planner's stream.
	position uint64
	// missingBySubject has, by the subject of the message that names them, the blobs that the store lacks.
	missingBySubject map[string][]api.Digest
}

// take holds only the objects in memory.
//
// It reads the verdicts, notices and records first, and the changes last. So nothing in a backup refers to a change that
// the backup lacks.
func take(ctx context.Context, b *bus.Bus, to io.Writer) (taken Taken, err error) {
	if _, err := b.Last(ctx, bus.Desired, wire.MarkSubject); errors.Is(err, jetstream.ErrStreamNotFound) {
		return taken, errors.New("this NATS server holds no Tender")
	}
	if err := store.Usable(ctx, b); err != nil {
		return taken, err
	}
	// A backup changes nothing, so that of a store which no planner has migrated yet keeps the store's format.
	stream, err := b.Stream(ctx, bus.Desired)
	if err != nil {
		return taken, err
	}
	format, err := store.FormatOf(stream)
	if err != nil {
		return taken, err
	}
	records := wire.AllSegments
	if format != wire.Format {
		records = migration.RecordSubjects
	}
	h := head{Tender: "backup", Format: format, ID: rand.Text(), Time: time.Now().UTC().Truncate(time.Second)}
	w, err := newWriter(to, h)
	if err != nil {
		return taken, err
	}
	t := &exporter{
		content: content{bus: b, to: w, copied: map[api.Digest]bool{}, followed: map[api.Digest]bool{}},
		format:  format, plans: store.NewPlans(b), objects: objects{stored: map[api.Key]object{}}, missingBySubject: map[string][]api.Digest{},
	}
	readers := []bus.Reader{{Stream: bus.Verdicts}, {Stream: bus.Notified}, {Stream: bus.Outcomes, Subjects: []string{records, wire.AllReports}}}
	// A store that only an earlier release has opened lacks this stream.
	if _, err := b.Stream(ctx, bus.Logins); !errors.Is(err, jetstream.ErrStreamNotFound) {
		readers = append(readers, bus.Reader{Stream: bus.Logins, Subjects: []string{wire.AllAgentKeys}})
	}
	for _, reader := range readers {
		reader.Handle = t.copyRecord
		if _, err := b.Load(ctx, reader); err != nil {
			return taken, err
		}
	}
	if taken.Lacking, err = t.copyDesired(ctx); err != nil {
		return taken, err
	}
	e, err := t.objects.write(w)
	if err != nil {
		return taken, err
	}
	e.Mark = t.mark
	taken.Summary = summaryOf(h, e)
	return taken, w.finish(e)
}

func unknown(m bus.Message) error {
	return fmt.Errorf("the store has a message of the type %.100q, which %w", m.Type(), errUnknown)
}

func (t *exporter) copyRecord(m bus.Message) error {
	if earlier := migration.EntryKind(m); earlier != "" {
		return t.to.add(kind(earlier), m.Data)
	}
	switch m.Type() {
	case wire.TypeSegment:
		read, err := bus.DecodeWith(m, wire.DecodeSegment)
		if err != nil {
			return err
		}
		return t.to.add(kindSegment, wire.Canonical(segment{Cluster: read.Cluster, Slot: read.Slot, Expires: m.HasTTL(), Body: m.Data}))
	case wire.TypeAgentKey:
		return t.to.add(kindAgentKey, m.Data)
	case wire.TypeReport:
		return t.to.add(kindReport, m.Data)
	case wire.TypeVerdict:
		// A refused event had no effect, and is judged again anyway.
		return bus.Handle(m, func(verdict *contract.Verdict) error {
			if verdict.Refusal != "" {
				return nil
			}
			return t.to.add(kindVerdict, m.Data)
		})
	case wire.TypeNotified:
		return t.to.add(kindNotified, m.Data)
	case wire.TypeOutbox:
		// The rest of it is about this store's sequence numbers.
		return bus.Handle(m, func(outbox *wire.Outbox) error {
			return t.to.add(kindOutbox, wire.Canonical(wire.Outbox{Rolling: outbox.Rolling}))
		})
	default:
		return unknown(m)
	}
}

// copyDesired reads the Desired stream, and reads on for a while if the last change has no plans yet, or if a message
// names a missing blob and may be about to be replaced. Wherever it stops, it has read a state that a crash could have left.
func (t *exporter) copyDesired(ctx context.Context) (lacking []api.Digest, err error) {
	var limit time.Time
	for {
		before := t.position
		_, err := t.bus.Load(ctx, bus.Reader{Stream: bus.Desired, After: t.position, Handle: func(m bus.Message) error {
			t.position = m.Sequence
			t.lacking = nil
			err := t.copyPlanned(ctx, m)
			delete(t.missingBySubject, m.Subject)
			if len(t.lacking) > 0 {
				t.missingBySubject[m.Subject] = t.lacking
			}
			return err
		}})
		t.lacking = slices.Concat(slices.Collect(maps.Values(t.missingBySubject))...)
		if err == nil {
			err = t.copy(ctx, t.objects.audit.Blobs()...)
		}
		for _, stored := range t.objects.stored {
			if err == nil {
				err = t.copy(ctx, stored.blobs...)
			}
		}
		if limit.IsZero() {
			limit = time.Now().Add(planningPatience)
		}
		unplanned := t.mark.Change < t.objects.number && t.bus.Presence(ctx, "planner") == bus.Present
		mayBeReplaced := len(t.lacking) > 0 && t.position > before
		complete := !unplanned && !mayBeReplaced
		if err != nil || complete || time.Now().After(limit) {
			return slices.Compact(slices.Sorted(slices.Values(t.lacking))), err
		}
		_ = clock.Sleep(ctx, 20*time.Millisecond) // If ctx has ended, the next Load fails.
	}
}

func (t *exporter) copyPlanned(ctx context.Context, m bus.Message) error {
	if m.Subject == wire.MigrationSubject {
		return bus.Handle(m, func(migrated *wire.Migration) error {
			if !migrated.Done || migrated.To != t.format {
				return errors.New("the store was migrated to a new format during the backup; take it again")
			}
			return nil
		})
	}
	switch m.Type() {
	case wire.TypeChange:
		return bus.Handle(m, t.objects.fold)
	case wire.TypeMark:
		return bus.Handle(m, func(mark *wire.Mark) error {
			t.mark = *mark
			if mark.Change > t.objects.number {
				return fmt.Errorf("the store lacks change %d", mark.Change)
			}
			return nil
		})
	case wire.TypePlan:
		return bus.Handle(m, func(stored *wire.StoredPlan) error {
			return errors.Join(t.copyPlanContent(ctx, stored), t.to.add(kindPlan, m.Data))
		})
	case wire.TypeSource:
		return bus.Handle(m, func(source *wire.Source) error {
			return errors.Join(t.copy(ctx, source.Blob), t.to.add(kindSource, m.Data))
		})
	case contract.TypeHistory:
		return bus.Handle(m, func(history *wire.History) error {
			for _, version := range history.Versions {
				if err := errors.Join(t.copy(ctx, version.Object), follow(ctx, &t.content, (*wire.Former).Blobs, version.Former)); err != nil {
					return err
				}
			}
			return t.to.add(kindHistory, m.Data)
		})
	case wire.TypeTokens:
		return t.to.add(kindTokens, m.Data)
	case wire.TypeNeeds:
		return t.to.add(kindNeeds, m.Data)
	case wire.TypeRestore:
		return bus.Handle(m, func(restore *wire.Restore) error {
			if !restore.Done {
				return store.ErrRestoring
			}
			return nil
		})
	case wire.TypeChartListing:
		return nil // After a restore the repositories are asked again.
	case wire.TypeIntake, wire.TypeGarbage:
		return nil // They are about this store's streams.
	default:
		return unknown(m)
	}
}

func (t *exporter) copyPlanContent(ctx context.Context, stored *wire.StoredPlan) error {
	plan, err := t.plans.Whole(ctx, stored)
	if errors.Is(err, bus.ErrNoBlob) {
		t.lacking = append(t.lacking, stored.List)
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(t.copy(ctx, plan.Blobs()...), follow(ctx, &t.content, (*wire.Revision).Blobs, plan.Revisions()...))
}
