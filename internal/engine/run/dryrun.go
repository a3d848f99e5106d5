package run

import (
	"context"
	"errors"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// dryRunner finds out what an attempt would do. It takes nothing over, and writes nothing. It serves profiles in DryRun,
// and so `tender preflight`, as well as `tender plan`.
type dryRunner struct {
	*task
	// releaseDetails asks what would happen to each object of a release, and not only to the release.
	releaseDetails bool
}

// dryRun is what an attempt would do. It shows no secret value.
type dryRun struct {
	// release is set for a Helm unit that is not leaving.
	release *api.ReleaseReport
	writes  []write
	// deletions is the ledger's decision on what the unit owns and would no longer want.
	deletions []ledger.Step
	// postponed says why some more would stay for now.
	postponed string
	// hooks are those of the install, upgrade or uninstall.
	hooks []contract.Hook
	// gained is what the unit would own afterwards.
	gained []wire.OwnedObject
}

// write is what would happen to one object that the unit wants.
type write struct {
	contract.ObjectStep
	wanted *kube.Object
}

// run returns what it has found so far with an error too.
func (d *dryRunner) run(ctx context.Context) (found dryRun, err error) {
	u := d.unit
	var wanted []wire.OwnedObject
	switch {
	case u.Inputs.Leaving:
	case !u.isHelm():
		wanted, err = d.manifests(ctx, &found)
	case !u.Spec.Release.Uninstall:
		wanted, err = d.release(ctx, &found)
	case !d.releaseDetails:
		err = d.uninstall(ctx, &found)
	}
	if err != nil || u.Inputs.LeaveInPlace || found.release != nil && !d.releaseDetails {
		return found, err
	}
	return found, d.deletions(ctx, wanted, &found)
}

func (d *dryRunner) manifests(ctx context.Context, found *dryRun) ([]wire.OwnedObject, error) {
	u := d.unit
	objects, err := u.manifests(ctx)
	if err != nil {
		return nil, err
	}
	items, err := apply.Observe(ctx, u.client, objects)
	if err != nil {
		return nil, err
	}
	wanted := apply.AllOwned(objects)
	claimed, err := d.attempt.claim(ctx, schedule.Claim{Wanted: wanted, Marked: markedFor(items, u.cluster)})
	if err != nil {
		return nil, err
	}
	found.gained = claimed.Free(wanted)
	writer := u.writer(ledger.Merge(d.attempt.outcome().Objects, wanted, false), d.attempt.permissions())
	for _, item := range items {
		found.writes = append(found.writes, d.write(ctx, writer, item, claimed.Conflicts[kube.IDOf(item.Wanted)]))
	}
	return wanted, ctx.Err()
}

// uninstall reports on a unit whose action is Uninstall. Its details are all deletions.
func (d *dryRunner) uninstall(ctx context.Context, found *dryRun) error {
	if err := d.claimRelease(ctx, schedule.Claim{}); err != nil {
		return err
	}
	installed, err := d.unit.release().Find(ctx)
	if err != nil {
		return err
	}
	found.release = d.releaseReport(api.ActionNone)
	if installed.Exists {
		found.release.Action = api.ActionDelete
	}
	return nil
}

func (d *dryRunner) releaseReport(action api.Action) *api.ReleaseReport {
	id := d.unit.releaseObject()
	return &api.ReleaseReport{ChartName: id.Name, ReleaseNamespace: id.Namespace, Action: action}
}

func (d *dryRunner) release(ctx context.Context, found *dryRun) ([]wire.OwnedObject, error) {
	u := d.unit
	release, err := u.wantedRelease(ctx, d.attempt.outcome().Release)
	if err != nil {
		return nil, err
	}
	marked, err := d.releaseMarkedFor(ctx, release)
	if err != nil {
		return nil, err
	}
	if err := d.claimRelease(ctx, schedule.Claim{Marked: marked}); err != nil {
		return nil, err
	}
	found.gained = []wire.OwnedObject{u.releaseObject()}
	if err := d.attempt.ticket.TakeHelm(ctx); err != nil {
		return nil, err
	}
	action, err := release.DryRun(ctx, d.releaseDetails)
	if err != nil {
		return nil, err
	}
	found.release = &action.Report
	if d.releaseDetails {
		return d.releaseObjects(ctx, release, action, found)
	}
	if action.Report.Action == api.ActionUpdateValues {
		found.release.Message = d.screen.valuesDiff(ctx, action.Deployed, release.Values)
	}
	return nil, nil
}

func (d *dryRunner) releaseObjects(ctx context.Context, release *helm.Release, action helm.DryRun, found *dryRun) ([]wire.OwnedObject, error) {
	items, err := apply.Observe(ctx, d.unit.client, action.Objects)
	if err != nil {
		return nil, err
	}
	wanted := append([]wire.OwnedObject{d.unit.releaseObject()}, apply.AllOwned(action.Objects)...)
	claimed, err := d.attempt.claim(ctx, schedule.Claim{Wanted: wanted})
	if err != nil {
		return nil, err
	}
	found.gained, found.hooks = claimed.Free(wanted), d.screen.hooks(ctx, action.Hooks)

	recorded := d.attempt.outcome().Objects
	writer := release.Writer(ledger.Merge(recorded, wanted, false))
	// The release's namespace, or one of the chart's own, would be there by then.
	writer.CreateNamespace, writer.Permissions = true, d.attempt.permissions()
	for i, item := range slices.Concat(action.CRDs, items) {
		id := kube.IDOf(item.Wanted)
		if item.Live != nil && action.WasConfidential {
			apply.Stamp(item.Live, nil, map[string]string{apply.MarkConfidential: "true"})
		}
		conflict, ofCRDFolder := claimed.Conflicts[id], i < len(action.CRDs)
		if conflict == "" && action.Admission != nil && !ofCRDFolder && !claimed.Inherited[id] {
			if err := action.Admission.Check(item, recorded); err != nil {
				conflict = d.screen.public(ctx, err)
			}
		}
		found.writes = append(found.writes, d.write(ctx, writer, item, conflict))
	}
	return wanted, ctx.Err()
}

// write says what writing an item would do, unless that is in conflict.
func (d *dryRunner) write(ctx context.Context, writer *apply.Writer, item *apply.Item, conflict string) write {
	step := contract.ObjectStep{Action: api.ActionConflict, Message: conflict}
	if conflict == "" {
		step = d.askServer(ctx, writer, item)
	}
	step.ObjectID = d.screen.id(ctx, item)
	return write{step, item.Wanted}
}

func (d *dryRunner) askServer(ctx context.Context, writer *apply.Writer, item *apply.Item) contract.ObjectStep {
	predicted, err := writer.DryRun(ctx, item)
	switch {
	case errors.Is(err, kube.ErrUnserved) && item.Live == nil:
		return contract.ObjectStep{Action: api.ActionCreate, Message: d.screen.public(ctx, redact.Errorf("%w yet", err))}
	case err != nil:
		replacement, err := writer.JudgeReplacement(ctx, item, err)
		if err != nil {
			return contract.ObjectStep{Action: api.ActionError, Message: d.screen.public(ctx, err)}
		}
		return deletionStep(replacement, contract.ActionReplace)
	case item.Live == nil:
		return contract.ObjectStep{Action: api.ActionCreate}
	}
	if diff := apply.Diff(item, predicted, d.screen.forDiff(ctx, item.Wanted)); diff != "" {
		return contract.ObjectStep{Action: api.ActionUpdate, Message: diff}
	}
	return contract.ObjectStep{Action: api.ActionNone}
}

func deletionStep(step ledger.Step, action api.Action) contract.ObjectStep {
	// A claim that is not bound yet may be by the time that it goes.
	isClaim := step.Group == "" && step.Kind == "PersistentVolumeClaim"
	return contract.ObjectStep{
		ObjectID: step.ObjectID, Action: action, NeedsConsent: step.NeedsConsent,
		Destructive: step.Live.Volume || isClaim || ledger.IsContainer(step.OwnedObject),
	}
}

// deletions asks the ledger what would become of the objects that the unit owns and that are not among the wanted.
func (d *dryRunner) deletions(ctx context.Context, wanted []wire.OwnedObject, found *dryRun) error {
	u, owned := d.unit, d.attempt.outcome().Objects
	facts := d.pruner.newFacts(u.remover())
	var uninstallHooks []contract.Hook
	if u.isHelm() && len(wanted) == 0 {
		installed, err := u.release().Find(ctx)
		if err != nil {
			return err
		}
		facts.release, uninstallHooks = u.releaseState(installed), installed.Hooks()
		owned = ledger.Add(owned, append(installed.Objects, u.releaseObject()))
	}
	owned = ledger.Merge(owned, wanted, false)
	if !ledger.HasStale(owned) {
		return nil
	}
	disposal, err := d.attempt.wouldDispose(ctx, owned)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(disposal.Unwanted, wire.OwnedObject.IsRelease) {
		facts.release = nil
	}
	decision, err := facts.decideAhead(ctx, disposal)
	found.deletions, found.postponed = decision.Steps, disposal.Postponed
	for _, left := range disposal.Abandon {
		container := ledger.Candidate{OwnedObject: wire.OwnedObject{ObjectID: left.ObjectID}}
		found.deletions = append(found.deletions, ledger.Step{Candidate: container, Action: ledger.Leave, Reason: left.Reason})
	}
	if found.uninstalls() {
		found.hooks = uninstallHooks
	}
	return err
}

func (found *dryRun) uninstalls() bool {
	return slices.ContainsFunc(found.deletions, func(step ledger.Step) bool { return step.IsRelease() && step.Goes() })
}
