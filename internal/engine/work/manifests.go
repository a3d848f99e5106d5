package work

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// lightUnit is the size below which a unit's objects take so little memory that it may wait without a slot.
const lightUnit = 8 << 10

func (t *Task) renderManifests(ctx context.Context) (_ []*kube.Object, err error) {
	ctx, end := step(ctx, "render")
	defer end(&err)
	rendering, err := t.store.Begin(ctx, t.renderer(), t.Revision, t.Spec, t.View, &t.secrets.rendering)
	if err != nil {
		return nil, err
	}
	objects, err := rendering.Objects(ctx)
	if err != nil {
		return nil, err
	}
	if objects, err = apply.Place(ctx, t.Client, objects, metav1.NamespaceDefault); err != nil {
		return nil, err
	}
	m, last := t.Spec.Manifests, byID(t.secrets.record.Objects)
	for _, o := range objects {
		if t.isLocal() && t.Profile.Namespace != "" && o.GetNamespace() != t.Profile.Namespace {
			return nil, fault.Lasting(redact.Errorf("%s: profile can only deploy resource in same namespace in the management cluster", kube.IDOf(o)))
		}
		t.mark(o, apply.Provenance{
			Cluster: t.Cluster, Profile: t.Profile, Source: m.Content.Source, Unit: t.ID, Tier: t.Revision.Tier, ReferenceTier: m.Tier,
		}, last[kube.IDOf(o)])
	}
	return objects, nil
}

func (t *Task) manifestWriter() *apply.Writer {
	m := t.Spec.Manifests
	writer := &apply.Writer{
		Cluster: t.Client, Manager: apply.ManagerPlain, Force: m.Force, CreateNamespace: !m.SkipNamespaceCreation,
		Subresources: m.Subresources, Share: t.share(), Terms: t.terms(), Record: t.Books.Outcome().Objects,
	}
	if t.Revision.RepairDrift || t.Inputs.DryRun {
		writer.Exclusions = t.Revision.DriftExclusions
	}
	return writer
}

func (t *Task) deployManifests(ctx context.Context) (err error) {
	objects, err := t.renderManifests(ctx)
	if err != nil {
		return err
	}
	rendered := canonical(objects, t.Spec.Manifests.Subresources)
	digest, sync := wire.DigestOfCanonical(rendered), t.Books.Sync
	if len(rendered) < lightUnit {
		sync = t.Books.SyncAside
	}
	// A redeployment is left to the repairs, which run no finished Job again.
	if t.Books.Outcome().Applied == digest {
		return nil
	}
	ctx, end := step(ctx, "apply")
	defer end(&err)
	items, err := apply.ObserveForWriting(ctx, t.Client, objects)
	if err != nil {
		return err
	}
	wanted := apply.AllOwned(objects)
	conflicts, err := t.Books.Claim(ctx, Claim{Wanted: wanted, Marked: t.markedFor(items), Partial: t.Revision.ContinueOnConflict})
	if err != nil {
		return err
	}
	if len(conflicts) == 0 || t.Revision.ContinueOnConflict {
		items = slices.DeleteFunc(items, func(item *apply.Item) bool { return conflicts[kube.IDOf(item.Wanted)] != "" })
		if err := t.write(ctx, items, sync); err != nil {
			return err
		}
	}
	if len(conflicts) > 0 {
		return firstConflict(wanted, conflicts)
	}
	t.applied(ctx, digest)
	return nil
}

// canonical is all that a unit would write. Its digest is on record, so the form must stay.
func canonical(objects []*kube.Object, subresources []string) []byte {
	var contents []any
	for _, o := range objects {
		contents = append(contents, o.Object)
	}
	whole := map[string]any{"objects": contents}
	if len(subresources) > 0 {
		whole["subresources"] = subresources
	}
	return wire.Canonical(whole)
}

// applied records a success, unless the work was cut short because another unit took something over.
func (t *Task) applied(ctx context.Context, digest api.Digest) {
	t.Books.Note(func(o *wire.Outcome) {
		if ctx.Err() == nil {
			o.Applied = digest
		}
	})
}

// write applies the objects that are not as they were last written.
func (t *Task) write(ctx context.Context, items []*apply.Item, sync func(context.Context) error) error {
	writer, last := t.manifestWriter(), byID(t.Books.Outcome().Objects)
	// What was inherited has been read while its last owner could still be deleting it.
	inherited := slices.DeleteFunc(slices.Clone(items), func(item *apply.Item) bool { return last[kube.IDOf(item.Wanted)].Former == "" })
	if err := apply.Refresh(ctx, t.Client, inherited); err != nil {
		return err
	}
	items = slices.DeleteFunc(items, func(item *apply.Item) bool {
		return len(writer.Subresources) == 0 && !t.isLocal() && apply.Untouched(item, last[kube.IDOf(item.Wanted)]) && !writer.MayReclaim(item)
	})
	if err := sync(ctx); err != nil {
		return err
	}
	defer t.written(items)
	// What the record does not know as written may be just as wanted even so, after a restore or the loss of the store.
	return writer.Write(ctx, writer.Adopt(ctx, items, func(item *apply.Item) bool { return last[kube.IDOf(item.Wanted)].Hash != apply.Hash(item.Live) }))
}

func firstConflict(wanted []wire.OwnedObject, conflicts map[api.ObjectID]string) error {
	first := wanted[slices.IndexFunc(wanted, func(h wire.OwnedObject) bool { return conflicts[h.ObjectID] != "" })]
	if len(conflicts) > 1 {
		return Conflict(fmt.Sprintf("%s (and %d more)", conflicts[first.ObjectID], len(conflicts)-1))
	}
	return Conflict(conflicts[first.ObjectID])
}

func byID(holdings []wire.OwnedObject) map[api.ObjectID]wire.OwnedObject {
	index := make(map[api.ObjectID]wire.OwnedObject, len(holdings))
	for _, h := range holdings {
		index[h.ObjectID] = h
	}
	return index
}
