package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// reviewer makes one step of a reviewer's plan. It compares two renderings, of the stored objects and of the changed ones,
// and shows nothing that the cluster holds. Neither rendering has a Secret's value, so their errors may be shown whole.
type reviewer struct {
	*dryRunner
	step *contract.Step
	// baseline is nil if the stored objects have no such unit.
	baseline *unit
	// outcome is the unit's record.
	outcome *wire.Outcome
}

// reviewed is one rendering.
type reviewed struct {
	helm.Reviewed
	byID map[api.ObjectID]*kube.Object
	err  error
}

func (c *Cluster) reviewStep(ctx context.Context, step *contract.Step, baseline wire.Baseline, twinPlans map[api.Key]api.Digest) {
	if step.Unchecked != nil && step.Move != contract.Lose {
		return
	}
	scheduled := c.State.Lock().DryRun(ledger.Key{Profile: step.Profile, Unit: step.Unit})
	c.State.Unlock()
	if scheduled == nil {
		return
	}
	r := &reviewer{dryRunner: &dryRunner{task: c.newTask(ctx, scheduled, twinPlans), releaseDetails: true}, step: step}
	defer r.attempt.ticket.Release()
	step.Unchecked, r.outcome = nil, r.attempt.outcome()
	err := fault.Guard(func() error {
		if err := r.loadBaseline(ctx, baseline); err != nil {
			return err
		}
		return r.review(ctx)
	})
	if err != nil {
		// These come from the cluster, or from other units.
		step.Failure = record.Shorten(redact.Public(err))
	}
}

func (r *reviewer) loadBaseline(ctx context.Context, baseline wire.Baseline) error {
	if baseline.Revision == "" {
		return nil
	}
	revision, err := r.unit.content.revisions.Get(ctx, baseline.Revision)
	if err != nil {
		return err
	}
	for i := range revision.Units {
		if spec := &revision.Units[i]; spec.ID == r.unit.Unit && spec.Hold == nil && spec.Deploys() {
			r.baseline = r.attempt.cluster.unitOf(schedule.Target{Key: r.unit.Key, Revision: revision, Spec: spec, View: baseline.View}, &wire.Outcome{})
		}
	}
	return nil
}

// skip says what could not be checked.
func (r *reviewer) skip(format string, args ...any) {
	if note := record.Shorten(fmt.Sprintf(format, args...)); !slices.Contains(r.step.Unchecked, note) {
		r.step.Unchecked = append(r.step.Unchecked, note)
	}
}

func (r *reviewer) review(ctx context.Context) error {
	u := r.unit
	switch {
	case u.client == nil:
		return errNoManagement
	case u.Inputs.LeaveInPlace:
		return nil
	case u.Inputs.Leaving || !u.Spec.Deploys():
		if len(r.outcome.Objects) == 0 && !u.Inputs.Leaving && u.isHelm() {
			r.skip("its release is not one of Tender's, so its objects are not listed")
		}
		return r.prune(ctx, nil)
	case u.Spec.Manifests != nil && u.Spec.Manifests.Content.Source.Kind == api.KindSecret:
		r.skip("its manifests are in a Secret, so they are not rendered")
		return nil
	}
	installs, err := r.claimRelease(ctx)
	if err != nil {
		return err
	}
	// In this order, the clock cannot move between before and after without moving between after and again.
	after := renderForReview(ctx, u, installs)
	before := renderForReview(ctx, r.baseline, installs)
	noteVersions(r.step, r.outcome, after.Version)
	if after.err != nil {
		r.judgeFailure(after.err, before)
		return ctx.Err()
	}
	again := renderForReview(ctx, u, installs)
	r.noteLimits()
	wanted, err := r.compare(ctx, renderings{before, after, again}, installs)
	if err != nil {
		return err
	}
	return r.prune(ctx, wanted)
}

// claimRelease reports whether a Helm unit would install its release.
func (r *reviewer) claimRelease(ctx context.Context) (installs bool, err error) {
	if !r.unit.isHelm() {
		return false, nil
	}
	release := r.unit.releaseObject()
	claimed, err := r.attempt.claim(ctx, schedule.Claim{Wanted: []wire.OwnedObject{release}})
	if err != nil {
		return false, err
	}
	if conflict := claimed.Conflicts[release.ObjectID]; conflict != "" {
		return false, Conflict(conflict)
	}
	return r.outcome.Release == nil && !claimed.Inherited[release.ObjectID], r.attempt.ticket.TakeHelm(ctx)
}

var errNoBaseline = errors.New("the stored objects have no such unit")

// renderForReview takes a nil unit for one that does not exist.
func renderForReview(ctx context.Context, u *unit, installs bool) (made reviewed) {
	if u == nil {
		return reviewed{err: errNoBaseline}
	}
	u.secrets.Read = u.secrets.Read || u.content.store.ReadsSecret(ctx, u.Revision, u.Spec) || u.Revision.StandIns && u.Spec.Templated
	if !u.isHelm() {
		made.Objects, made.err = u.manifests(ctx)
	} else if release, err := u.wantedRelease(ctx, nil); err != nil {
		made.err = err
	} else {
		made.Reviewed, made.err = release.Review(ctx, installs)
	}
	made.byID = map[api.ObjectID]*kube.Object{}
	for _, o := range slices.Concat(made.CRDs, made.Objects) {
		made.byID[kube.IDOf(o)] = o
	}
	return made
}

// isExact reports whether the unit has rendered as it really would.
func (u *unit) isExact() bool { return !u.secrets.Read && !u.secrets.Missed }

// secretInputs lists the Secrets that a unit's stand-ins are for.
func (u *unit) secretInputs() (blobs []api.Digest) {
	contents := u.Revision.PatchesFrom
	if u.isHelm() {
		contents = slices.Concat(contents, u.Spec.Release.ValuesFrom)
	} else if k := u.Spec.Manifests.Kustomization; k != nil {
		contents = slices.Concat(contents, k.ValuesFrom)
	}
	for _, content := range contents {
		if content.Source.Kind == api.KindSecret || content.Decrypted() {
			blobs = append(blobs, content.Blob)
		}
	}
	if u.isHelm() && u.Spec.Release.DecoyValues != "" {
		blobs = append(blobs, wire.DigestOf(u.Spec.Release.Values))
	}
	if u.Revision.StandIns {
		blobs = append(blobs, wire.DigestOf(slices.Sorted(maps.Keys(u.Revision.Resources))))
	}
	return blobs
}

// lacksAsBefore reports whether the stored unit has done without all that the changed one lacks.
func (r *reviewer) lacksAsBefore() bool {
	was, u := r.baseline, r.unit
	return was != nil && was.secrets.Read == u.secrets.Read && was.secrets.Missed == u.secrets.Missed && slices.Equal(was.secretInputs(), u.secretInputs())
}

func (r *reviewer) noteLimits() {
	if r.unit.secrets.Read {
		r.skip("it is rendered with stand-ins for the values of Secrets")
	}
	if r.unit.secrets.Missed {
		r.skip("its chart gets nothing from the cluster: no lookup finds anything, and no values are reused")
	}
}

// judgeFailure blames the change for an error of rendering, unless what the review lacks may be the cause.
func (r *reviewer) judgeFailure(err error, before reviewed) {
	if r.unit.isExact() || before.err == nil && r.lacksAsBefore() {
		r.step.Failure = record.Shorten(err.Error())
		r.noteLimits()
		return
	}
	r.skip("it cannot be rendered without the real Secrets and lookups, or has a fault: %v", err)
}

// prune asks the ledger about the recorded objects that are not among the wanted.
func (r *reviewer) prune(ctx context.Context, wanted []wire.OwnedObject) error {
	if len(r.outcome.Objects) == 0 {
		return nil
	}
	var found dryRun
	err := r.deletions(ctx, wanted, &found)
	addDeletions(r.step, found.deletions)
	if found.postponed != "" {
		r.skip("it may delete more: %s", found.postponed)
	}
	for _, hook := range found.hooks {
		if r.outcome.Confidential {
			hook.Name = redact.Hidden
		}
		r.step.Hooks = append(r.step.Hooks, hook)
	}
	return err
}
