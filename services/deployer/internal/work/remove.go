package work

import (
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func everything(wire.Holding) bool { return true }

func (t *Task) remove(ctx context.Context) (err error) {
	ctx, end := step(ctx, "remove")
	defer end(&err)
	if err := t.Books.Withdraw(ctx); err != nil {
		return err
	}
	switch {
	case t.Inputs.LeaveInPlace:
		return t.leave(ctx)
	case t.ID.Feature == api.FeatureHelm:
		// An heir takes the release as it is, without a look at the cluster.
		disposal, err := t.Books.Dispose(ctx)
		if err != nil {
			return err
		}
		if disposal.Held != "" {
			return Held(disposal.Held)
		}
		if slices.ContainsFunc(disposal.Delete, func(h wire.Holding) bool { return h.IsRelease() }) {
			if err := t.uninstall(ctx, false); err != nil {
				return err
			}
			t.forget(func(h wire.Holding) bool { return h.IsRelease() })
		}
	}
	return t.pruneAll(ctx)
}

// pruneAll returns once the stale objects are gone.
func (t *Task) pruneAll(ctx context.Context) error {
	remover := t.remover()
	remover.Waiting = t.Books.Waiting
	held, err := t.prune(ctx, remover)
	if err == nil && held != "" {
		return Held(held)
	}
	return err
}

// leave lets go of the unit's objects and leaves them on the cluster. Only plain objects carry marks of a profile.
func (t *Task) leave(ctx context.Context) error {
	holdings := t.Books.Outcome().Objects
	if t.ID.Feature != api.FeatureHelm {
		if err := t.Books.Sync(ctx); err != nil {
			return err
		}
		if err := t.remover().Disown(ctx, holdings); err != nil {
			return err
		}
	}
	left := byID(holdings)
	t.forget(func(h wire.Holding) bool { _, was := left[h.ObjectID]; return was })
	return nil
}

// uninstall expects the unit's objects to be stale. Unless whoever is set, it leaves a release that is not Tender's.
func (t *Task) uninstall(ctx context.Context, whoever bool) error {
	found, err := t.release().Find(ctx)
	if err != nil {
		return err
	}
	if found.Exists && !found.Ours && !whoever {
		t.forget(everything)
		return nil
	}
	// A whole profile's withdrawal has units of its own for the checks.
	var before, after []api.Check
	if !t.Withdrawal {
		before, after = wire.ChecksOf(t.Revision.PreDeleteChecks, api.FeatureHelm), wire.ChecksOf(t.Revision.PostDeleteChecks, api.FeatureHelm)
	}
	if found.Exists {
		t.addStale(found.Objects, true)
		switch disposal, err := t.Books.Dispose(ctx); {
		case err != nil:
			return err
		case disposal.Held != "":
			return Held(disposal.Held)
		}
		if err := t.checkDeletion(ctx, before); err != nil {
			return err
		}
		if err := t.Books.Exert(ctx); err != nil {
			return err
		}
		if err := found.Uninstall(); err != nil {
			return err
		}
	}
	t.Books.Amend(func(o *wire.Outcome) { o.Release = nil })
	if err := t.pruneAll(ctx); err != nil {
		return err
	}
	return t.checkDeletion(ctx, after)
}
