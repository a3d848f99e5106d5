package work

import (
	"context"
	"errors"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// preview records what the unit would do. It takes nothing over and writes nothing.
func (t *Task) preview(ctx context.Context) (err error) {
	var preview wire.DryRunReport
	if t.ID.Feature == api.FeatureHelm {
		preview.Release, err = t.previewRelease(ctx)
	} else {
		preview.Objects, err = t.previewManifests(ctx)
	}
	t.Books.Amend(func(o *wire.Outcome) {
		o.DryRun = &preview
		if err != nil {
			o.DryRun = nil
		}
	})
	return err
}

func (t *Task) previewRelease(ctx context.Context) (*api.ReleaseReport, error) {
	held := t.releaseHolding()
	report := &api.ReleaseReport{ChartName: held.Name, ReleaseNamespace: held.Namespace, Action: api.ActionNone}
	if t.Inputs.Leaving {
		verdicts, _, err := t.doomed(ctx, nil)
		if slices.ContainsFunc(verdicts, func(v ledger.Step) bool { return v.IsRelease() && v.Goes() }) {
			report.Action = api.ActionDelete
		}
		return report, err
	}
	release, claim := t.release(), Claim{DryRun: true}
	var err error
	if !t.Spec.Release.Uninstall {
		if release, err = t.wantedRelease(ctx); err == nil {
			claim.Marked, err = t.incumbent(ctx, release)
		}
	}
	if err == nil {
		err = t.claimRelease(ctx, claim)
	}
	if conflict := Conflict(""); errors.As(err, &conflict) {
		report.Action, report.Message = api.ActionConflict, string(conflict)
		return report, nil
	}
	if err == nil && t.Spec.Release.Uninstall {
		found, err := release.Find(ctx)
		if err == nil && found.Exists {
			report.Action = api.ActionDelete
		}
		return report, err
	}
	if err == nil {
		err = t.Books.Exert(ctx)
	}
	if err != nil {
		return nil, err
	}
	*report, err = release.Preview(ctx)
	return report, err
}

func (t *Task) previewManifests(ctx context.Context) (reports []api.ResourceReport, err error) {
	var objects []*kube.Object
	if !t.Inputs.Leaving {
		if objects, err = t.renderManifests(ctx); err != nil {
			return nil, err
		}
		if reports, err = t.previewWrites(ctx, objects); err != nil {
			return nil, err
		}
	}
	verdicts, _, err := t.doomed(ctx, apply.AllOwned(objects))
	if err != nil {
		return nil, err
	}
	for _, verdict := range verdicts {
		if verdict.Goes() {
			reports = append(reports, api.ResourceReport{Resource: t.resourceOf(verdict.OwnedObject), Action: api.ActionDelete})
		}
	}
	return reports, nil
}

func (t *Task) previewWrites(ctx context.Context, objects []*kube.Object) (reports []api.ResourceReport, err error) {
	items, err := apply.Observe(ctx, t.Client, objects)
	if err != nil {
		return nil, err
	}
	conflicts, err := t.Books.Claim(ctx, Claim{Wanted: apply.AllOwned(objects), Marked: t.markedFor(items), DryRun: true})
	if err != nil {
		return nil, err
	}
	writer := t.manifestWriter()
	writer.Record = ledger.Merge(writer.Record, apply.AllOwned(objects), false)
	for _, item := range items {
		h := apply.Owned(item.Wanted)
		report := api.ResourceReport{Action: api.ActionConflict, Message: conflicts[h.ObjectID]}
		h.ObjectID = t.shownID(ctx, item)
		report.Resource = t.resourceOf(h)
		if report.Message == "" {
			step := t.previewWrite(ctx, writer, item)
			report.Action, report.Message = step.Action, step.Message
		}
		if report.Action == contract.ActionReplace {
			report.Action, report.Message = api.ActionUpdate, "force deletes it and makes it again"
		}
		reports = append(reports, report)
	}
	return reports, ctx.Err()
}

// previewWrite says what writing an item would do. It leaves the object's name to the caller.
func (t *Task) previewWrite(ctx context.Context, writer *apply.Writer, item *apply.Item) contract.ObjectStep {
	predicted, err := writer.DryRun(ctx, item)
	switch {
	case errors.Is(err, kube.ErrUnserved) && item.Live == nil:
		return contract.ObjectStep{Action: api.ActionCreate, Message: t.public(ctx, redact.Errorf("%w yet", err))}
	case err != nil:
		verdict, err := writer.JudgeReplacement(ctx, item, err)
		if err != nil {
			return contract.ObjectStep{Action: api.ActionError, Message: t.public(ctx, err)}
		}
		return deletionStep(verdict, contract.ActionReplace)
	case item.Live == nil:
		return contract.ObjectStep{Action: api.ActionCreate}
	}
	if diff := apply.Diff(item, predicted, t.screen(ctx, item.Wanted)); diff != "" {
		return contract.ObjectStep{Action: api.ActionUpdate, Message: diff}
	}
	return contract.ObjectStep{Action: api.ActionNone}
}

func (t *Task) resourceOf(h wire.OwnedObject) api.Resource {
	resource := api.Resource{Group: h.Group, Version: h.Version, Kind: h.Kind, Namespace: h.Namespace, Name: h.Name}
	if t.isLocal() {
		resource.DeploymentType = api.DeploymentLocal
	}
	return resource
}
