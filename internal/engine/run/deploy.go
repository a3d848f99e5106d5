package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/readiness"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// lightUnit is the size below which a unit's objects take so little memory that it may wait without a slot.
const lightUnit = 8 << 10

// deployer writes what a unit wants.
type deployer struct {
	*task
	// undone says that an atomic upgrade was written, and then rolled back.
	undone bool
	// wroteRelease says that a Helm action has got as far as writing.
	wroteRelease bool
}

func (d *deployer) deploy(ctx context.Context) error {
	deploy := d.deployManifests
	if d.unit.Spec.Release != nil {
		deploy = d.deployRelease
	}
	unanswered := d.unit.client.Unanswered()
	err := deploy(ctx)
	// A write that got no answer may have happened.
	if err != nil && d.wasRefused(err) && ctx.Err() == nil && d.unit.client.Unanswered() == unanswered {
		d.withdrawUnwritten()
	}
	if !errors.Is(err, apply.ErrAwaitsConsent) {
		return err
	}
	// All is written but for volumes that force may not replace yet, and pruning asks for the consent. It deletes nothing
	// of a release, whose new revision has failed and whose last one still needs its objects.
	postponed, err := d.pruner.prune(ctx, d.unit.remover(), func(wire.OwnedObject) bool { return !d.unit.isHelm() })
	if err != nil {
		return err
	}
	return Blocked(postponed.reason)
}

func (d *deployer) deployManifests(ctx context.Context) (err error) {
	u := d.unit
	objects, err := u.manifests(ctx)
	if err != nil {
		return err
	}
	rendered := canonical(objects, u.Spec.Manifests.Subresources)
	digest, light := wire.DigestOfCanonical(rendered), len(rendered) < lightUnit
	// A `tender redeploy` is left to the repairer, which runs no finished Job again.
	if d.attempt.outcome().Applied == digest {
		return nil
	}

	ctx, end := step(ctx, "apply")
	defer end(&err)
	created := false
	if d.mayCreateUnread(objects) {
		created, err = d.create(ctx, objects[0], light)
	}
	if err == nil && !created {
		err = d.readAndWrite(ctx, objects, light)
	}
	if err == nil {
		d.attempt.applied(digest)
	}
	return err
}

// readAndWrite claims the objects, knowing whose marks they have, and writes those that differ.
func (d *deployer) readAndWrite(ctx context.Context, objects []*kube.Object, light bool) error {
	u := d.unit
	items, err := apply.ObserveForWriting(ctx, u.client, objects)
	if err != nil {
		return err
	}
	if err := u.refuseForeignRoles(items); err != nil {
		return err
	}
	marked := markedFor(items, u.cluster)
	d.withdrawMistaken(marked)
	wanted, partial := apply.AllOwned(objects), u.Revision.ContinueOnConflict
	claimed, err := d.attempt.claim(ctx, schedule.Claim{Wanted: wanted, Marked: marked, Partial: partial})
	if err != nil {
		return err
	}
	conflict := firstConflict(wanted, claimed)
	if conflict != nil && !partial {
		return conflict
	}
	free := slices.DeleteFunc(items, func(item *apply.Item) bool { return claimed.Conflicts[kube.IDOf(item.Wanted)] != "" })
	if err := d.write(ctx, free, light); err != nil {
		return err
	}
	return conflict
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
	return kube.Encode(whole)
}

// firstConflict returns nil if there is none.
func firstConflict(wanted []wire.OwnedObject, claimed schedule.Claimed) error {
	for _, object := range wanted {
		message := claimed.Conflicts[object.ObjectID]
		if message == "" {
			continue
		}
		if more := len(claimed.Conflicts) - 1; more > 0 {
			message += fmt.Sprintf(" (and %d more)", more)
		}
		return Conflict(message)
	}
	return nil
}

// write applies the items that are not as they were last written, once the claim of them is on disk.
func (d *deployer) write(ctx context.Context, items []*apply.Item, light bool) error {
	u, recorded := d.unit, d.attempt.outcome().Objects
	writer, last := u.writer(recorded, d.attempt.permissions()), ledger.ByID(recorded)

	// What was inherited has been read while its last owner could still be deleting it.
	inherited := slices.DeleteFunc(slices.Clone(items), func(item *apply.Item) bool { return last[kube.IDOf(item.Wanted)].Former == "" })
	if err := apply.Refresh(ctx, u.client, inherited); err != nil {
		return err
	}
	if len(writer.Subresources) == 0 && !u.isLocal() {
		items = slices.DeleteFunc(items, func(item *apply.Item) bool {
			return apply.Untouched(item, last[kube.IDOf(item.Wanted)]) && !writer.MayReclaim(item)
		})
	}

	if err := d.syncClaim(ctx, light); err != nil {
		return err
	}

	defer d.noteWritten(items)
	// What the record does not know as written may be just as wanted even so, after a restore or the loss of the store.
	unrecorded := func(item *apply.Item) bool { return last[kube.IDOf(item.Wanted)].Hash != apply.Hash(item.Live) }
	return writer.Write(ctx, writer.Adopt(ctx, items, unrecorded))
}

// syncClaim returns once the unit's record is on disk.
func (d *deployer) syncClaim(ctx context.Context, light bool) error {
	if light {
		// More units can then share the next write to disk.
		return d.attempt.ticket.Without(ctx, d.attempt.sync)
	}
	return d.attempt.sync(ctx)
}

// noteWritten takes in what a write has done to its items, also if it has failed.
func (t *task) noteWritten(items []*apply.Item) {
	written := record.Written{}
	var replaced []api.ObjectID
	var withReadiness []*kube.Object
	for _, item := range items {
		id := kube.IDOf(item.Wanted)
		if item.Replaced {
			replaced = append(replaced, id)
		}
		if !item.Written {
			continue
		}
		written[id] = wire.OwnedObject{Fields: apply.Fields(item.Live, t.unit.manager()), Hash: apply.Hash(item.Live), Replicas: apply.RecordedReplicas(item)}
		if readiness.Applies(id) {
			withReadiness = append(withReadiness, item.Live)
		}
	}
	t.pruner.noteWritten(items)
	t.attempt.enter(written)
	if len(replaced) > 0 {
		t.attempt.enter(record.Pruned{Deleted: replaced})
	}
	if len(withReadiness) > 0 {
		t.attempt.watch(withReadiness)
	}
}
