package work

import (
	"context"
	"errors"

	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer/internal/apply"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
)

// preview records what the unit would do. It takes nothing over and writes nothing.
func (t *Task) preview(ctx context.Context) (err error) {
	var preview wire.Preview
	if t.ID.Feature == api.FeatureHelm {
		preview.Release, err = t.previewRelease(ctx)
	} else {
		preview.Objects, err = t.previewManifests(ctx)
	}
	t.Books.Amend(func(o *wire.Outcome) {
		if o.Preview = &preview; err != nil {
			o.Preview = nil
		}
	})
	return err
}

func (t *Task) previewRelease(ctx context.Context) (*api.ReleaseReport, error) {
	held := t.releaseHolding()
	report := &api.ReleaseReport{ChartName: held.Name, ReleaseNamespace: held.Namespace, Action: api.ActionNone}
	if t.Inputs.Leaving {
		disposal, err := t.Books.Foresee(ctx, []wire.Holding{held})
		if len(disposal.Delete) > 0 && !t.Inputs.LeaveInPlace {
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
	doomed, err := t.doomed(ctx, apply.Holdings(objects))
	if err != nil {
		return nil, err
	}
	for _, h := range doomed {
		reports = append(reports, api.ResourceReport{Resource: t.resourceOf(h), Action: api.ActionDelete})
	}
	return reports, nil
}

func (t *Task) previewWrites(ctx context.Context, objects []*kube.Object) (reports []api.ResourceReport, err error) {
	items, err := apply.Observe(ctx, t.Client, objects)
	if err != nil {
		return nil, err
	}
	conflicts, err := t.Books.Claim(ctx, Claim{Wanted: apply.Holdings(objects), Marked: t.markedFor(items), DryRun: true})
	if err != nil {
		return nil, err
	}
	writer := t.manifestWriter()
	for _, item := range items {
		h := apply.HoldingOf(item.Wanted)
		report := api.ResourceReport{Action: api.ActionConflict, Message: conflicts[h.ObjectID]}
		h.ObjectID = t.shownID(ctx, item)
		report.Resource = t.resourceOf(h)
		if report.Message == "" {
			report.Action, report.Message = t.previewWrite(ctx, writer, item)
		}
		reports = append(reports, report)
	}
	return reports, ctx.Err()
}

func (t *Task) previewWrite(ctx context.Context, writer *apply.Writer, item *apply.Item) (api.Action, string) {
	predicted, err := writer.Predict(ctx, item)
	switch {
	case errors.Is(err, kube.ErrUnserved) && item.Live == nil:
		return api.ActionCreate, t.public(ctx, redact.Errorf("%w yet", err))
	case err != nil:
		return api.ActionError, t.public(ctx, err)
	case item.Live == nil:
		return api.ActionCreate, ""
	}
	if diff := apply.Diff(item, predicted, t.screen(ctx, item.Wanted)); diff != "" {
		return api.ActionUpdate, diff
	}
	return api.ActionNone, ""
}

func (t *Task) resourceOf(h wire.Holding) api.Resource {
	resource := api.Resource{Group: h.Group, Version: h.Version, Kind: h.Kind, Namespace: h.Namespace, Name: h.Name}
	if t.isLocal() {
		resource.DeploymentType = api.DeploymentLocal
	}
	return resource
}
