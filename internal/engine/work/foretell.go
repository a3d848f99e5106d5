package work

import (
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Foretell adds to a step what Run would do to each object, and the hooks that it would run. It records and writes
// nothing, and shows no secret value.
func (t *Task) Foretell(ctx context.Context, step *contract.Step) error {
	return t.confide(ctx, func(ctx context.Context) (err error) {
		if t.Client == nil {
			return errNoManagement
		}
		if t.staysChanged(ctx) {
			step.Note = progress.DescribeChanged(t.Books.Outcome().Changed)
			return nil
		}
		var wanted []wire.OwnedObject
		if !t.Inputs.Leaving && t.Spec.Deploys() {
			if wanted, err = t.foretellWrites(ctx, step); err != nil {
				return err
			}
		}
		return t.foretellDeletes(ctx, step, wanted)
	})
}

func (t *Task) foretellWrites(ctx context.Context, into *contract.Step) (wanted []wire.OwnedObject, err error) {
	var seen helm.Foresight
	var writer *apply.Writer
	if t.Spec.Release == nil {
		seen.Objects, err = t.renderManifests(ctx)
		writer = t.manifestWriter()
	} else {
		seen, writer, err = t.foreseeRelease(ctx)
		wanted = append(wanted, t.releaseHolding())
	}
	if err != nil {
		return nil, err
	}
	items, err := apply.Observe(ctx, t.Client, seen.Objects)
	if err != nil {
		return nil, err
	}
	claim := Claim{Wanted: append(wanted, apply.AllOwned(seen.Objects)...), DryRun: true, Inherited: map[api.ObjectID]bool{}}
	if t.Spec.Release == nil {
		claim.Marked = t.markedFor(items)
	}
	conflicts, err := t.Books.Claim(ctx, claim)
	if err != nil {
		return nil, err
	}
	writer.Record = ledger.Merge(writer.Record, claim.Wanted, false)
	into.Hooks = t.shownHooks(ctx, seen.Hooks)
	for _, item := range slices.Concat(seen.CRDs, items) {
		if item.Live != nil && seen.WasConfidential {
			apply.Stamp(item.Live, nil, map[string]string{apply.MarkConfidential: "true"})
		}
		step := contract.ObjectStep{Action: api.ActionConflict, Message: conflicts[kube.IDOf(item.Wanted)]}
		if seen.Admit != nil && step.Message == "" && slices.Contains(items, item) && !claim.Inherited[kube.IDOf(item.Wanted)] {
			if err := seen.Admit(item); err != nil {
				step.Message = t.public(ctx, err)
			}
		}
		if step.Message == "" {
			step = t.previewWrite(ctx, writer, item)
		}
		step.ObjectID = t.shownID(ctx, item)
		if step.Action == api.ActionCreate {
			// What the server would add differs from cluster to cluster, and is not the change's doing.
			step.Message = apply.Creation(item.Wanted, t.screen(ctx, item.Wanted))
		}
		if step.Action != api.ActionNone {
			into.Objects = append(into.Objects, step)
		}
	}
	return claim.Wanted, ctx.Err()
}

func (t *Task) foreseeRelease(ctx context.Context) (seen helm.Foresight, writer *apply.Writer, err error) {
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
		return seen, nil, err
	}
	seen, err = release.Foresee(ctx)
	// The release's namespace, or one of the chart's own, would be there by then.
	writer = release.Writer()
	writer.CreateNamespace, writer.Terms = true, t.terms()
	return seen, writer, err
}
