package work

import (
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func everything(wire.OwnedObject) bool { return true }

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
			return t.holdFor(disposal.Held)
		}
		if slices.ContainsFunc(disposal.Unwanted, wire.OwnedObject.IsRelease) {
			if err := t.uninstall(ctx); err != nil {
				return err
			}
			t.forget(wire.OwnedObject.IsRelease)
		}
	}
	return t.pruneAll(ctx)
}

// holdFor puts a removal off until other units' wishes are known. What it had asked for may not be what it asks for then.
func (t *Task) holdFor(note string) error {
	t.Books.Amend(func(o *wire.Outcome) { o.Requests = nil })
	return Held(note)
}

// pruneAll returns once the stale objects are gone.
func (t *Task) pruneAll(ctx context.Context) error {
	remover := t.remover()
	remover.Waiting = t.Books.Waiting
	waits, err := t.prune(ctx, remover, everything)
	// A unit that only keeps a release uninstalled is deployed, and holds up no later entry for a volume.
	if err == nil && waits.any() && (t.Inputs.Leaving || waits.note != "") {
		return Held(waits.note)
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
	t.forget(func(h wire.OwnedObject) bool { _, was := left[h.ObjectID]; return was })
	return nil
}

// sightRelease takes anybody's release for the unit's own if the profile asks for it to be uninstalled.
func (t *Task) sightRelease(found *helm.Installed) *ledger.LiveState {
	return &ledger.LiveState{Exists: found.Exists, Ours: found.Ours || !t.Inputs.Leaving}
}

// uninstall expects the unit's objects to be stale. It runs no hook unless the ledger lets the release go.
func (t *Task) uninstall(ctx context.Context) error {
	found, err := t.leavingRelease(ctx).Find(ctx)
	if err != nil {
		return err
	}
	// A whole profile's withdrawal has units of its own for the checks.
	var before, after []api.Check
	if !t.Withdrawal {
		before, after = wire.ChecksOf(t.Revision.PreDeleteChecks, api.FeatureHelm), wire.ChecksOf(t.Revision.PostDeleteChecks, api.FeatureHelm)
	}
	if found.Exists {
		goes, err := t.judgeRelease(ctx, found)
		if err != nil || !goes {
			return err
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
	t.uninstalled = true
	t.Books.Amend(func(o *wire.Outcome) { o.Release = nil })
	if err := t.pruneAll(ctx); err != nil {
		return err
	}
	return t.checkDeletion(ctx, after)
}

// judgeRelease reports whether a release may be uninstalled now. The unit lets go of one that stays for good.
func (t *Task) judgeRelease(ctx context.Context, found *helm.Installed) (goes bool, err error) {
	j := t.newJudging(t.remover())
	j.release = t.sightRelease(found)
	if j.release.Ours {
		t.addStale(found.Objects, true)
	}
	disposal, err := t.Books.Dispose(ctx)
	if err != nil {
		return false, err
	}
	if disposal.Held != "" {
		return false, t.holdFor(disposal.Held)
	}
	decision, err := j.decide(ctx, disposal)
	if err != nil {
		return false, err
	}
	release := decision.Steps[0]
	switch {
	case release.Action == ledger.Hold:
		j.ask(decision.Requests)
		return false, Held("")
	case release.Goes():
		t.notePermits(decision)
		return true, nil
	}
	t.Books.Amend(func(o *wire.Outcome) {
		o.Objects = slices.DeleteFunc(o.Objects, func(h wire.OwnedObject) bool { return h.Stale })
		o.Release, o.Requests = nil, nil
		if release.Action == ledger.Leave {
			o.Cleanup = o.Cleanup.With(nil, []wire.LeftObject{{ObjectID: release.ObjectID, Reason: release.Reason}})
		}
	})
	return false, nil
}
