package work

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// repair writes the suspects again that have drifted, and no other object. A release gets no new revision by it.
func (t *Task) repair(ctx context.Context) error {
	drifted, err := t.confirm(ctx)
	if err != nil || len(drifted) == 0 && !slices.ContainsFunc(t.Suspects, api.ObjectID.IsRelease) {
		return err
	}
	objects, writer, err := t.asDeployed(ctx)
	if errors.Is(err, helm.ErrNotDeployed) {
		// Somebody uninstalled, upgraded or rolled back the release, which only Helm repairs.
		t.Books.Amend(func(o *wire.Outcome) { o.Applied = "" })
		t.noteRepair(t.releaseHolding().ObjectID)
		if err = t.deployRelease(ctx); err == nil {
			return t.repair(ctx) // A revision that was just as wanted is kept, and has repaired nothing.
		}
	}
	if err != nil {
		return err
	}
	for _, o := range objects {
		if live, suspect := drifted[kube.IDOf(o)]; suspect && !ignoresDrift(o) {
			if err := t.repairOne(ctx, writer, &apply.Item{Wanted: o, Live: live}); err != nil {
				return redact.Errorf("repair drift: %w", err)
			}
		}
	}
	return nil
}

// confirm reads the suspects, since a watch lags behind the unit's own writes. Those that are gone map to nil.
func (t *Task) confirm(ctx context.Context) (map[api.ObjectID]*kube.Object, error) {
	drifted := map[api.ObjectID]*kube.Object{}
	for _, h := range t.Books.Outcome().Objects {
		if h.Stale || h.IsRelease() || !slices.Contains(t.Suspects, h.ObjectID) {
			continue
		}
		switch live, err := t.Client.Live(ctx, h); {
		case err != nil:
			return nil, redact.Errorf("read %s: %w", h.ObjectID, err)
		case live == nil && isJob(h):
			// It has run and was cleaned up. Making it again would run it again, without end.
		case live == nil, live.GetDeletionTimestamp() == nil && !ignoresDrift(live) && apply.Fields(live, Manager(t.ID.Feature)) != h.Fields:
			drifted[h.ObjectID] = live
		}
	}
	return drifted, nil
}

func isJob(h wire.OwnedObject) bool { return h.Group == "batch" && h.Kind == "Job" }

func ignoresDrift(o *kube.Object) bool {
	_, ignores := o.GetAnnotations()[api.AnnotationIgnoreDrift]
	return ignores
}

func (t *Task) asDeployed(ctx context.Context) ([]*kube.Object, *apply.Writer, error) {
	if t.Spec.Release == nil {
		objects, err := t.renderManifests(ctx)
		return objects, t.manifestWriter(), err
	}
	release, deployed := t.release(), t.Books.Outcome().Release
	if t.Books.Outcome().Changed != "" {
		return nil, nil, helm.ErrNotDeployed
	}
	if deployed == nil {
		return nil, nil, nil
	}
	objects, err := release.Stored(ctx, deployed.Revision)
	t.secrets.rendering.Made = slices.ContainsFunc(objects, apply.IsSecret)
	writer := release.Writer()
	writer.CreateNamespace = true
	return objects, writer, err
}

func (t *Task) repairOne(ctx context.Context, writer *apply.Writer, item *apply.Item) error {
	writer.Terms.Repair = true
	differs, lost := true, true
	if item.Live != nil {
		// If the dry run is refused, the write says why.
		predicted, err := writer.DryRun(ctx, item)
		differs = err != nil || !apply.Same(item.Live, predicted)
		lost = differs || apply.Fields(item.Live, writer.Manager) != apply.Fields(predicted, writer.Manager)
	}
	items := []*apply.Item{item}
	defer t.written(items)
	// Where no field is another's to set, a write takes back the ones that were lost, or their next change would go unseen.
	if !lost || !differs && writer.Yields(ctx, item) {
		item.Written = true
		return nil
	}
	if err := writer.Write(ctx, items); err != nil || !differs {
		return err
	}
	t.noteRepair(kube.IDOf(item.Wanted))
	return nil
}

func (t *Task) noteRepair(id api.ObjectID) {
	t.Repaired = append(t.Repaired, id)
	t.Books.Amend(func(o *wire.Outcome) {
		o.Drift = api.Drift{Repairs: o.Drift.Repairs + 1, LastObject: id.String(), LastRepairTime: metav1.Now()}
	})
}
