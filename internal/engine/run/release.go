package run

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (d *deployer) deployRelease(ctx context.Context) error {
	u, last := d.unit, d.attempt.outcome()
	if u.Spec.Release.Uninstall {
		return d.keepUninstalled(ctx)
	}
	release, err := u.wantedRelease(ctx, last.Release)
	if err != nil || u.isDeployed(release, d.attempt.outcome()) {
		return err
	}
	if last.Inputs == u.Inputs {
		release.Failures = last.Attempts
	}
	marked, err := d.releaseMarkedFor(ctx, release)
	if err != nil {
		return err
	}
	if err := d.claimRelease(ctx, schedule.Claim{Adds: true, Marked: marked}); err != nil {
		return err
	}
	if err := d.attempt.ticket.TakeHelm(ctx); err != nil {
		return err
	}

	steps := &helmSteps{task: d.task}
	deploying, end := step(ctx, "helm")
	running, err := release.Deploy(deploying, steps)
	end(&err)
	d.wroteRelease = steps.wrote
	if release.Seal != u.seal {
		u.seal = release.Seal
		d.attempt.enter(record.Written{u.releaseObject().ObjectID: {Hash: u.seal}})
	}
	if running == nil {
		return err
	}
	if err != nil {
		d.undone = steps.wrote && release.Options.Atomic
		d.attempt.enter(record.Release{Running: withInputsOf(running, d.attempt.outcome().Release)})
		return err
	}
	running.Chart, running.Options, running.Skipped = u.Spec.Release.Chart, release.OptionsDigest(), release.Skips()
	running.Origin = new(u.Spec.Release.Origin)
	d.attempt.enter(record.Release{Running: running})
	d.attempt.applied(release.Digest)
	return nil
}

// withInputsOf adds to a revision what Helm's record does not tell of it, from the unit's record. That may be nil.
func withInputsOf(running, recorded *wire.ReleaseState) *wire.ReleaseState {
	if recorded != nil {
		running.Chart, running.Options, running.Skipped = recorded.Chart, recorded.Options, recorded.Skipped
		running.Origin = originOf(running, recorded)
	}
	return running
}

// originOf is the recorded origin for as long as the same chart runs, and otherwise nil.
func originOf(running, recorded *wire.ReleaseState) *contract.ChartOrigin {
	if running.Name != recorded.Name || running.Version != recorded.Version {
		return nil
	}
	return recorded.Origin
}

// claimRelease comes before even a look at the release: only its one owner may take a pending revision for dead.
func (t *task) claimRelease(ctx context.Context, claim schedule.Claim) error {
	claim.Wanted = append([]wire.OwnedObject{t.unit.releaseObject()}, claim.Wanted...)
	claimed, err := t.attempt.claim(ctx, claim)
	if err != nil {
		return err
	}
	return firstConflict(claim.Wanted, claimed)
}

// keepUninstalled goes on owning the release's name, so that no other profile installs it behind this one's back.
func (d *deployer) keepUninstalled(ctx context.Context) error {
	digest, last := wire.DigestOf(api.HelmUninstall), d.attempt.outcome()
	if last.Applied == digest && !d.unit.asksForRedeploy(last) {
		return nil
	}
	if err := d.claimRelease(ctx, schedule.Claim{}); err != nil {
		return err
	}
	if err := (removal{d.task}).uninstall(ctx); err != nil {
		return err
	}
	d.attempt.applied(digest)
	return nil
}

// helmSteps implements helm.Steps.
type helmSteps struct {
	*task
	// wrote says that the action has got as far as writing.
	wrote bool
}

func (s *helmSteps) Claim(ctx context.Context, wanted, former []wire.OwnedObject) error {
	if err := s.claimRelease(ctx, schedule.Claim{Wanted: wanted}); err != nil {
		return err
	}
	s.attempt.enter(record.Unwanted{Objects: former})
	return nil
}

func (s *helmSteps) Sync(ctx context.Context) error {
	s.wrote = true
	return s.attempt.sync(ctx)
}

func (s *helmSteps) Written(items []*apply.Item)     { s.noteWritten(items) }
func (s *helmSteps) Wait(message string)             { s.attempt.wait(s.screen.withoutStatus(message)) }
func (s *helmSteps) Recorded() []wire.OwnedObject    { return s.attempt.outcome().Objects }
func (s *helmSteps) Permissions() ledger.Permissions { return s.pruner.permissions() }

func (s *helmSteps) Prune(ctx context.Context) error {
	_, err := s.pruner.prune(ctx, s.unit.remover(), everything)
	return err
}

func (s *helmSteps) Discard(ctx context.Context, objects []wire.OwnedObject, propagation metav1.DeletionPropagation) error {
	s.pruner.reinstalling = !s.unit.Inputs.Leaving && !s.unit.Spec.Release.Uninstall
	defer func() { s.pruner.reinstalling = false }()
	s.attempt.enter(record.Unwanted{Objects: objects, Override: true})
	remover := s.unit.remover()
	remover.Propagation, remover.Waiting = propagation, s.Wait
	postponed, err := s.pruner.prune(ctx, remover, everything)
	// The post-delete hooks may take away what an operator needs to lift a finalizer.
	if err == nil && postponed.has(contract.HoldFinalizer) {
		return Blocked(postponed.reason)
	}
	return err
}

// Undo deletes only the objects that this attempt has created. What the release had before, or has adopted, is still wanted.
func (s *helmSteps) Undo(ctx context.Context, objects []wire.OwnedObject) error {
	created := func(object wire.OwnedObject) bool { return s.pruner.created[object.ObjectID] }
	objects = slices.DeleteFunc(objects, func(object wire.OwnedObject) bool { return !created(object) })
	s.attempt.enter(record.Unwanted{Objects: objects, Override: true})
	remover := s.unit.remover()
	remover.Waiting = s.Wait
	_, err := s.pruner.prune(ctx, remover, created)
	return err
}
