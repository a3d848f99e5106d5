package planner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/history"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
)

// loader hands what it reads from the store to the parts of a new leader.
type loader struct {
	leader *leader
	stored core.Stored
	plans  store.Plans
	// touched has the objects of the changes since the last mark.
	touched []api.Key
	// gap says that a change is missing, and that no snapshot has made up for it yet.
	gap bool
}

// load reads the whole state before it plans anything, and claims the stream with a new epoch.
func (l *leader) load(ctx context.Context) (err error) {
	// A later release may have migrated the store since this planner last led.
	if _, err := store.Migrated(ctx, l.bus); err != nil {
		return err
	}
	if err := store.Verify(ctx, l.bus); err != nil {
		return err
	}
	j := l.journal
	read := &loader{leader: l, plans: store.NewPlans(l.bus), stored: core.Stored{Catalog: &catalog.Catalog{}, Plans: map[api.Key]*wire.Plan{}, Histories: map[api.Key]*wire.History{}}}
	if j.last, err = l.bus.Load(ctx, bus.Reader{Stream: bus.Desired, Handle: func(m bus.Message) error { return read.handle(ctx, m) }}); err != nil {
		return err
	}
	// Planning from part of the changes would take what the missing ones stored for deleted.
	if read.gap {
		return fmt.Errorf("the store lacks change %d, so nothing is planned", read.stored.Catalog.Number()+1)
	}
	j.mark.Epoch++
	if err := j.append(ctx, j.markMessage(ctx)); err != nil {
		return err
	}
	if err := l.collector.load(ctx); err != nil {
		return err
	}
	if err := l.intake.resume(ctx); err != nil {
		return err
	}
	l.revisions = &revisions{cache: blob.NewCache(l.bus, revisionBudget, wire.Decode[wire.Revision])}
	config := core.Config{Guard: l.revisions.guardConfig(ctx, *l.RemovalLimit), Pins: l.sources, Blobs: l.blobsIn(ctx)}
	config.Decryption = l.sources.decryption(l.decrypter)
	config.Attends = func(shards map[api.Shard]bool) bool { return l.roster.attends(ctx, l.bus, shards) }
	var unplanned guard.Cause
	l.core, unplanned = core.New(config, read.stored, j.mark.Change)
	l.revisions.resolver = l.core.Resolver
	l.Log.Info("the planner leads", "epoch", j.mark.Epoch, "change", l.core.Catalog.Number())
	if _, err := l.replan(ctx, unplanned); err != nil {
		return err
	}
	l.sources.refresh(slices.Concat(j.mark.Fetching, read.touched))
	return l.flush(ctx)
}

func (l *leader) blobsIn(ctx context.Context) history.Blobs {
	return func(digest api.Digest) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		return l.bus.Blob(ctx, digest)
	}
}

// yieldToRestore ends the leading as soon as a restore begins. An idle planner would not notice that it is fenced.
func yieldToRestore(ctx context.Context, b *bus.Bus, after uint64) error {
	return b.Follow(ctx, bus.Reader{Stream: bus.Desired, Subjects: []string{wire.RestoreSubject}, After: after, Handle: func(bus.Message) error {
		return store.ErrRestoring
	}})
}

func (l *loader) handle(ctx context.Context, m bus.Message) error {
	if m.Subject == wire.MigrationSubject {
		return nil
	}
	to := l.leader
	switch m.Type() {
	case wire.TypeChange:
		return bus.Handle(m, func(c *wire.Change) error { return l.handleChange(c, len(m.Data)) })
	case wire.TypePlan:
		p, err := l.plans.Read(ctx, m)
		if errors.Is(err, bus.ErrNoBlob) {
			return fmt.Errorf("%w: %w, so nothing is planned. Start with an empty store, and then %s", store.ErrDamaged, err, store.Remedy)
		}
		if err == nil {
			l.stored.Plans[p.Cluster] = p
		}
		return err
	case contract.TypeHistory:
		return bus.Handle(m, func(h *wire.History) error { l.stored.Histories[h.Profile] = h; return nil })
	case wire.TypeSource:
		return bus.Handle(m, func(s *wire.Source) error { to.sources.restore(s); return nil })
	case wire.TypeChartListing:
		return bus.Handle(m, func(listing *wire.ChartListing) error { to.charts.restore(listing); return nil })
	case wire.TypeIntake:
		return bus.Handle(m, func(intake *wire.Intake) error { to.intake.stored = *intake; return nil })
	case wire.TypeGarbage:
		return bus.Handle(m, func(c *wire.Garbage) error { to.collector.garbage = c.Blobs; return nil })
	case wire.TypeNeeds:
		return bus.Handle(m, func(needs *wire.Needs) error { to.journal.needs = *needs; return nil })
	case wire.TypeRestore:
		return bus.Handle(m, func(restore *wire.Restore) error {
			if !restore.Done {
				return store.ErrRestoring
			}
			return nil
		})
	case wire.TypeMark:
		return bus.Handle(m, func(mark *wire.Mark) error {
			if mark.Change == l.stored.Catalog.Number() {
				l.touched = nil
			}
			to.journal.mark = *mark
			if mark.Change > l.stored.Catalog.Number() {
				return fmt.Errorf("the store lacks change %d, so nothing is planned", mark.Change)
			}
			return nil
		})
	default:
		return nil
	}
}

func (l *loader) handleChange(c *wire.Change, size int) error {
	j := l.leader.journal
	// A kill amid a purge leaves some of the changes before a snapshot.
	l.gap = !c.Snapshot && c.Number != l.stored.Catalog.Number()+1
	if l.gap {
		return nil
	}
	j.logBytes += size
	if c.Snapshot {
		j.logBytes, j.snapshotBytes = 0, size
	}
	j.audit.Fold(c.Audit, c.Snapshot)
	touched, err := l.stored.Fold(c)
	l.touched = append(l.touched, touched...)
	return err
}
