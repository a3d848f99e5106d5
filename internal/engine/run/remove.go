package run

import (
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/check"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// removal is the work that takes a unit off its cluster.
type removal struct{ *task }

func (r removal) remove(ctx context.Context) (err error) {
	ctx, end := step(ctx, "remove")
	defer end(&err)
	if err := r.attempt.beginRemoval(); err != nil {
		return err
	}
	if r.unit.Inputs.LeaveInPlace {
		return r.leaveInPlace(ctx)
	}
	if r.unit.isHelm() {
		err = r.removeRelease(ctx)
	}
	if err == nil {
		err = r.pruneAll(ctx)
	}
	// An attempt that is cancelled or killed keeps its claims, also on what its tenant could never have written.
	if err != nil && r.unit.isDenied(err) && hasOnlyClaims(r.unit.before) {
		r.attempt.enter(record.Disowned(r.attempt.outcome().Objects))
		return nil
	}
	return err
}

// leaveInPlace lets go of the unit's objects, and leaves them on the cluster. Only plain objects carry a profile's marks.
func (r removal) leaveInPlace(ctx context.Context) error {
	objects := r.attempt.outcome().Objects
	if !r.unit.isHelm() {
		if err := r.attempt.sync(ctx); err != nil {
			return err
		}
		if err := r.unit.remover().Disown(ctx, objects); err != nil {
			return err
		}
	}
	r.attempt.enter(record.Disowned(objects))
	return nil
}

// removeRelease uninstalls the release, unless another unit wants it. That unit takes it as it is.
func (r removal) removeRelease(ctx context.Context) error {
	disposal, err := r.disposeOfRelease(ctx)
	if err != nil || !slices.ContainsFunc(disposal.Unwanted, wire.OwnedObject.IsRelease) {
		return err
	}
	if err := r.uninstall(ctx); err != nil {
		return err
	}
	r.attempt.enter(record.Disowned{r.unit.releaseObject()})
	return nil
}

// disposeOfRelease fails as Blocked while other units' wishes are not known. The unit's requests are dropped then, since
// it may ask for something else afterwards.
func (r removal) disposeOfRelease(ctx context.Context) (schedule.Disposal, error) {
	disposal, err := r.attempt.dispose(ctx)
	if err == nil && disposal.Postponed != "" {
		r.attempt.enter(record.Requested(nil))
		return disposal, Blocked(disposal.Postponed)
	}
	return disposal, err
}

// pruneAll returns once the stale objects are gone.
func (r removal) pruneAll(ctx context.Context) error {
	remover := r.unit.remover()
	remover.Waiting = r.attempt.wait
	postponed, err := r.pruner.prune(ctx, remover, everything)
	// A unit that only keeps a release uninstalled counts as deployed while a volume waits, so that later units go on.
	if err == nil && (postponed.reason != "" || r.unit.Inputs.Leaving && len(postponed.requests) > 0) {
		return Blocked(postponed.reason)
	}
	return err
}

// uninstall expects the unit's objects to be stale. It runs no hook unless the ledger lets the release go.
func (r removal) uninstall(ctx context.Context) error {
	found, err := r.unit.leavingRelease(ctx).Find(ctx)
	if err != nil {
		return err
	}
	// The withdrawal of a whole profile has units of its own for the checks.
	var before, after []api.Check
	if revision := r.unit.Revision; !r.attempt.scheduled.Withdrawal {
		before, after = wire.ChecksOf(revision.PreDeleteChecks, api.FeatureHelm), wire.ChecksOf(revision.PostDeleteChecks, api.FeatureHelm)
	}
	checks := checker(r)
	if found.Exists {
		goes, err := r.mayUninstall(ctx, found)
		if err != nil || !goes {
			return err
		}
		if err := checks.await(ctx, wire.PreDeleteChecks, before, check.Delete); err != nil {
			return err
		}
		if err := r.attempt.ticket.TakeHelm(ctx); err != nil {
			return err
		}
		if err := found.Uninstall(&helmSteps{task: r.task}); err != nil {
			return err
		}
	}
	r.pruner.uninstalled = true
	r.attempt.enter(record.Release{})
	if err := r.pruneAll(ctx); err != nil {
		return err
	}
	return checks.await(ctx, wire.PostDeleteChecks, after, check.Delete)
}

// mayUninstall asks the ledger. If the release is to stay for good, the unit lets go of it.
func (r removal) mayUninstall(ctx context.Context, found *helm.Installed) (bool, error) {
	facts := r.pruner.newFacts(r.unit.remover())
	facts.release = r.unit.releaseState(found)
	if facts.release.Ours {
		r.attempt.enter(record.Unwanted{Objects: found.Objects, Override: true})
	}
	disposal, err := r.disposeOfRelease(ctx)
	if err != nil {
		return false, err
	}
	decision, err := facts.decide(ctx, disposal)
	if err != nil {
		return false, err
	}
	release := decision.Steps[0]
	switch {
	case release.Action == ledger.Hold:
		r.pruner.request(decision.Requests, facts.live)
		return false, Blocked("")
	case release.Goes():
		r.pruner.notePermitted(decision)
		return true, nil
	}
	left := record.Pruned{Settled: map[api.ObjectID]bool{}}
	for _, object := range r.attempt.outcome().Objects {
		left.Settled[object.ObjectID] = true
	}
	if release.Action == ledger.Leave {
		left.Left = []wire.LeftObject{{ObjectID: release.ObjectID, Reason: release.Reason}}
	}
	r.attempt.enter(left, record.Release{}, record.Requested(nil))
	return false, nil
}
