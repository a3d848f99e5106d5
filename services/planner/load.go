package planner

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/history"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// loading is what a term reads from the store for its parts to take up.
type loading struct {
	*term
	plans     map[api.Key]*wire.Plan
	reader    wire.PlanReader
	histories map[api.Key]*wire.History
	// steered has the changes that act on plans, in case the last planner died before it had published those.
	steered []*wire.Change
	// touched has the objects of the changes since the last mark.
	touched []api.Key
	// gap says that a change is missing, and that no snapshot has made up for it yet.
	gap bool
}

// load reads the whole state before it plans anything, and claims the stream with a new epoch.
func (t *term) load(ctx context.Context) (err error) {
	if err := store.Verify(ctx, t.bus); err != nil {
		return err
	}
	l := &loading{term: t, plans: map[api.Key]*wire.Plan{}, histories: map[api.Key]*wire.History{}}
	if t.last, err = t.bus.Load(ctx, bus.Reader{Stream: bus.Desired, Handle: l.restore}); err != nil {
		return err
	}
	// Planning from part of the changes would take what the missing ones stored for deleted.
	if l.gap {
		return fmt.Errorf("the store lacks change %d, so nothing is planned", t.stored.Number()+1)
	}
	t.mark.Epoch++
	if err := t.append(ctx, t.markMessage(ctx)); err != nil {
		return err
	}
	if t.blobs, err = store.BlobsOf(t.bus).Stored(ctx); err != nil {
		return err
	}
	for _, digest := range t.collection.condemned {
		delete(t.blobs, digest)
	}
	if err := t.resumeIntake(ctx); err != nil {
		return err
	}
	t.resolver = resolve.New(&t.stored, t.sources)
	t.revisions = &revisions{resolver: t.resolver, cache: blob.NewCache(t.bus, revisionBudget, wire.Decode[wire.Revision])}
	t.fleet = plan.NewFleet(&t.stored, t.resolver, plan.Guard{Limit: *t.RemovalLimit, Revision: t.revisions.in(ctx)}, l.plans)
	t.books = history.New(&t.stored, t.resolver, t.sources.last, l.histories)
	t.Log.Info("the planner leads", "epoch", t.mark.Epoch, "change", t.stored.Number())
	t.replan(ctx, l.unplanned())
	t.sources.refresh(slices.Concat(t.mark.Fetching, l.touched))
	return t.flush(ctx)
}

// yieldToRestore ends the term as soon as a restore begins. An idle planner would not notice that it is fenced.
func yieldToRestore(ctx context.Context, b *bus.Bus, after uint64) error {
	return b.Follow(ctx, bus.Reader{Stream: bus.Desired, Subjects: []string{wire.RestoreSubject}, After: after, Handle: func(bus.Message) error {
		return store.ErrRestoring
	}})
}

// unplanned stands for the changes whose plans are not all published, or is nil.
func (l *loading) unplanned() *wire.Change {
	if l.mark.Change == l.stored.Number() {
		return nil
	}
	cause := &wire.Change{Number: l.stored.Number()}
	for _, c := range l.steered {
		if c.Number > l.mark.Change {
			l.fleet.Steer(c.Number, c.Steering)
			// One change's approval does not cover another's removals.
			cause.Steering.Approves = c.Steering.Approves && cause.Number == l.mark.Change+1
			cause.Steering.DeletesVolumes = cause.Steering.Approves && c.Steering.DeletesVolumes
		}
	}
	return cause
}

func (l *loading) restore(m bus.Message) error {
	switch m.Type() {
	case wire.TypeChange:
		return bus.Handle(m, func(c *wire.Change) error { return l.restoreChange(c, len(m.Data)) })
	case wire.TypePlan:
		p, err := bus.DecodeWith(m, l.reader.Read)
		if err == nil {
			l.plans[p.Cluster] = p
		}
		return err
	case contract.TypeHistory:
		return bus.Handle(m, func(h *wire.History) error { l.histories[h.Profile] = h; return nil })
	case wire.TypeSource:
		return bus.Handle(m, func(s *wire.Source) error { l.sources.restore(s); return nil })
	case wire.TypeIntake:
		return bus.Handle(m, func(intake *wire.Intake) error { l.intake = *intake; return nil })
	case wire.TypeGarbage:
		return bus.Handle(m, func(c *wire.Garbage) error { l.collection.condemned = c.Blobs; return nil })
	case wire.TypeNeeds:
		return bus.Handle(m, func(needs *wire.Needs) error { l.needs = *needs; return nil })
	case wire.TypeRestore:
		return bus.Handle(m, func(restore *wire.Restore) error {
			if !restore.Done {
				return store.ErrRestoring
			}
			return nil
		})
	case wire.TypeMark:
		return bus.Handle(m, func(mark *wire.Mark) error {
			if mark.Change == l.stored.Number() {
				l.touched = nil
			}
			l.mark = *mark
			if mark.Change > l.stored.Number() {
				return fmt.Errorf("the store lacks change %d, so nothing is planned", mark.Change)
			}
			return nil
		})
	default:
		return nil
	}
}

func (l *loading) restoreChange(c *wire.Change, size int) error {
	// A kill amid a purge leaves some of the changes before a snapshot.
	l.gap = !c.Snapshot && c.Number != l.stored.Number()+1
	if l.gap {
		return nil
	}
	l.logged += size
	if c.Snapshot {
		l.logged, l.snapshot = 0, size
	}
	if s := c.Steering; s.Approves || s.Acts() {
		l.steered = append(l.steered, &wire.Change{Number: c.Number, Steering: s})
	}
	touched, err := l.stored.Fold(c)
	l.touched = append(l.touched, touched...)
	return err
}
