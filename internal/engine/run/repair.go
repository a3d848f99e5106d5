package run

import (
	"context"
	"errors"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// repairer deals with what others have done to a unit that is deployed.
type repairer struct {
	*deployer
	// suspects may have drifted, and repaired had.
	suspects, repaired []api.ObjectID
}

// run repairs the unit if its profile or a user asks for that. Otherwise it only records a changed release.
func (r *repairer) run(ctx context.Context) error {
	switch outcome := r.attempt.outcome(); {
	case r.unit.asksForRedeploy(outcome):
		return r.redeploy(ctx, outcome.Objects)
	case r.unit.Revision.RepairDrift:
		return r.repair(ctx)
	case slices.ContainsFunc(r.suspects, api.ObjectID.IsRelease):
		return r.recordChangedRelease(ctx)
	}
	return nil
}

func (r *repairer) redeploy(ctx context.Context, objects []wire.OwnedObject) error {
	r.suspects = nil
	for _, object := range objects {
		if !object.IsRelease() {
			r.suspects = append(r.suspects, object.ObjectID)
		}
	}
	if err := r.repair(ctx); err != nil {
		return err
	}
	r.attempt.enter(record.Redeployed(r.unit.Inputs.Redeploy))
	return nil
}

// repair writes the suspects again that have drifted, and no other object. A release gets no new revision by it.
func (r *repairer) repair(ctx context.Context) error {
	drifted, err := r.readDrifted(ctx)
	if err != nil || len(drifted) == 0 && !slices.ContainsFunc(r.suspects, api.ObjectID.IsRelease) {
		return err
	}
	objects, writer, err := r.asDeployed(ctx)
	if errors.Is(err, helm.ErrNotDeployed) {
		return r.repairRelease(ctx)
	}
	if err != nil {
		return err
	}
	for _, o := range objects {
		if live, hasDrifted := drifted[kube.IDOf(o)]; hasDrifted && !ignoresDrift(o) {
			if err := r.repairObject(ctx, writer, &apply.Item{Wanted: o, Live: live}); err != nil {
				return redact.Errorf("repair drift: %w", err)
			}
		}
	}
	return nil
}

// repairRelease is for a release that somebody has uninstalled, upgraded or rolled back, which only Helm can repair.
func (r *repairer) repairRelease(ctx context.Context) error {
	r.attempt.enter(record.Applied(""))
	r.noteRepaired(r.unit.releaseObject().ObjectID)
	if err := r.deployRelease(ctx); err != nil {
		return err
	}
	// If the other's revision was just as wanted, Helm has kept it and written no object.
	return r.repair(ctx)
}

// readDrifted reads the suspects, since a watch lags behind the unit's own writes. Those that are gone map to nil.
func (r *repairer) readDrifted(ctx context.Context) (map[api.ObjectID]*kube.Object, error) {
	drifted := map[api.ObjectID]*kube.Object{}
	for _, object := range r.attempt.outcome().Objects {
		if object.Stale || object.IsRelease() || !slices.Contains(r.suspects, object.ObjectID) {
			continue
		}
		live, err := r.unit.client.Live(ctx, object)
		if err != nil {
			return nil, redact.Errorf("read %s: %w", object.ObjectID, err)
		}
		if hasDrifted(object, live, r.unit.manager()) {
			drifted[object.ObjectID] = live
		}
	}
	return drifted, nil
}

func hasDrifted(recorded wire.OwnedObject, live *kube.Object, manager string) bool {
	if live == nil {
		// A Job has run and was cleaned up. Making it again would run it again, without end.
		return !isJob(recorded)
	}
	return live.GetDeletionTimestamp() == nil && !ignoresDrift(live) && apply.Fields(live, manager) != recorded.Fields
}

func isJob(object wire.OwnedObject) bool { return object.Group == "batch" && object.Kind == "Job" }

func ignoresDrift(o *kube.Object) bool {
	_, ignores := o.GetAnnotations()[api.AnnotationIgnoreDrift]
	return ignores
}

// asDeployed returns the unit's objects as they should be, and their writer.
func (r *repairer) asDeployed(ctx context.Context) ([]*kube.Object, *apply.Writer, error) {
	u, outcome := r.unit, r.attempt.outcome()
	switch {
	case u.Spec.Release == nil:
		objects, err := u.manifests(ctx)
		return objects, u.writer(outcome.Objects, r.attempt.permissions()), err
	case outcome.Changed != "":
		return nil, nil, helm.ErrNotDeployed
	case outcome.Release == nil:
		return nil, nil, nil
	}
	release := u.release()
	objects, err := release.Stored(ctx, outcome.Release.Revision)
	u.secrets.Made = slices.ContainsFunc(objects, apply.IsSecret)
	writer := release.Writer(outcome.Objects)
	writer.CreateNamespace = true
	return objects, writer, err
}

func (r *repairer) repairObject(ctx context.Context, writer *apply.Writer, item *apply.Item) error {
	writer.Permissions.Repair = true
	valuesDiffer, fieldsLost := true, true
	if item.Live != nil {
		// If the dry run is refused, the write says why.
		predicted, err := writer.DryRun(ctx, item)
		valuesDiffer = err != nil || !apply.Same(item.Live, predicted)
		fieldsLost = valuesDiffer || apply.Fields(item.Live, writer.Manager) != apply.Fields(predicted, writer.Manager)
	}
	items := []*apply.Item{item}
	defer r.noteWritten(items)
	// Lost fields are taken back even if their values are right, or their next change would go unseen. That is not done
	// where some field is another's to set, such as an autoscaler's replicas.
	if !fieldsLost || !valuesDiffer && writer.Yields(ctx, item) {
		item.Written = true
		return nil
	}
	if err := writer.Write(ctx, items); err != nil {
		return err
	}
	if valuesDiffer {
		r.noteRepaired(kube.IDOf(item.Wanted))
	}
	return nil
}

func (r *repairer) noteRepaired(id api.ObjectID) {
	r.repaired = append(r.repaired, id)
	r.attempt.enter(record.Repaired(id))
}
