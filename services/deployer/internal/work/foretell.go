package work

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer/internal/apply"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
)

// Foretell returns what Run would do to each object. It records and writes nothing, and shows no secret value.
func (t *Task) Foretell(ctx context.Context) (steps []wire.ObjectStep, err error) {
	err = guarded(func() error {
		if t.Client == nil {
			return errNoManagement
		}
		var wanted []wire.Holding
		if !t.Inputs.Leaving && t.Spec.Deploys() {
			if wanted, steps, err = t.foretellWrites(ctx); err != nil {
				return err
			}
		}
		doomed, err := t.doomed(ctx, wanted)
		for _, h := range doomed {
			steps = append(steps, wire.ObjectStep{ObjectID: h.ObjectID, Action: api.ActionDelete, Destructive: holdsData(h)})
		}
		return err
	})
	if err != nil {
		err = errors.New(t.secrets.Mask(err.Error()))
	}
	return steps, err
}

func holdsData(h wire.Holding) bool {
	return h.Defines != "" || h.Group == "" && slices.Contains([]string{"Namespace", "PersistentVolume", "PersistentVolumeClaim"}, h.Kind)
}

func (t *Task) foretellWrites(ctx context.Context) (wanted []wire.Holding, steps []wire.ObjectStep, err error) {
	var objects []*kube.Object
	var writer *apply.Writer
	wasConfidential := false
	if t.Spec.Release == nil {
		objects, err = t.renderManifests(ctx)
		writer = t.manifestWriter()
	} else {
		objects, writer, wasConfidential, err = t.foreseeRelease(ctx)
		wanted = append(wanted, t.releaseHolding())
	}
	if err != nil {
		return nil, nil, err
	}
	items, err := apply.Observe(ctx, t.Client, objects)
	if err != nil {
		return nil, nil, err
	}
	claim := Claim{Wanted: append(wanted, apply.Holdings(objects)...), DryRun: true}
	if t.Spec.Release == nil {
		claim.Marked = t.markedFor(items)
	}
	conflicts, err := t.Books.Claim(ctx, claim)
	if err != nil {
		return nil, nil, err
	}
	for _, item := range items {
		if item.Live != nil && wasConfidential {
			apply.Stamp(item.Live, nil, map[string]string{apply.MarkConfidential: "true"})
		}
		step := wire.ObjectStep{ObjectID: kube.IDOf(item.Wanted), Action: api.ActionConflict}
		if step.Message = conflicts[step.ObjectID]; step.Message == "" {
			step.Action, step.Message = t.previewWrite(ctx, writer, item)
		}
		if step.Action == api.ActionCreate {
			// What the server would add differs from cluster to cluster, and is not the change's doing.
			step.Message = t.secrets.Mask(apply.Creation(item.Wanted, &t.secrets))
		}
		if step.Action != api.ActionNone {
			steps = append(steps, step)
		}
	}
	return claim.Wanted, steps, ctx.Err()
}

func (t *Task) foreseeRelease(ctx context.Context) (objects []*kube.Object, writer *apply.Writer, wasConfidential bool, err error) {
	release, err := t.wantedRelease(ctx)
	claim := Claim{DryRun: true}
	if err == nil {
		claim.Marked, err = t.incumbent(ctx, release)
	}
	if err == nil {
		err = t.claimRelease(ctx, claim)
	}
	if err == nil {
		err = t.Books.Exert(ctx)
	}
	if err != nil {
		return nil, nil, false, err
	}
	objects, wasConfidential, err = release.Foresee(ctx)
	// The release's namespace, or one of the chart's own, would be there by then.
	writer = release.Writer()
	writer.CreateNamespace = true
	return objects, writer, wasConfidential, err
}

// doomed lists the objects that the unit holds, would no longer want, and would delete.
func (t *Task) doomed(ctx context.Context, wanted []wire.Holding) (doomed []wire.Holding, err error) {
	stays := byID(wanted)
	unwanted := slices.DeleteFunc(t.Books.Outcome().Objects, func(h wire.Holding) bool {
		_, listed := stays[h.ObjectID]
		return listed || t.Inputs.LeaveInPlace
	})
	disposal, err := t.Books.Foresee(ctx, unwanted)
	if err != nil {
		return nil, err
	}
	for _, h := range disposal.Delete {
		if h.IsRelease() {
			continue
		}
		live, err := t.Client.Live(ctx, h)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", h.ObjectID, err)
		}
		if live != nil && t.remover().Removes(h, live) {
			doomed = append(doomed, h)
		}
	}
	return doomed, nil
}
