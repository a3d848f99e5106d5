package change

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Apply stores the objects of an event. With a selector in prune it deletes the other objects that match it.
func (d *Draft) Apply(data []byte, prune string) {
	docs, ok := d.read(data)
	if !ok {
		return
	}
	admitted, err := admission.Admit(docs, "")
	if err != nil {
		d.refuseFor(api.Key{}, err)
		return
	}
	for _, each := range admitted {
		key := api.KeyOf(each.Object)
		d.Grant.stamp(each.Object)
		d.Grant.noteObject(each.Object)
		if d.mayApply(key) && d.mayDisown(each.Object) && d.mayReplace(each.Object) {
			d.Report(key, d.Put(merge(each.Object, d.stored.Get(key))))
		}
	}
	if prune != "" {
		d.prune(prune, d.prunableBy(admitted))
	}
}

// Delete deletes the objects that an event names.
func (d *Draft) Delete(data []byte) {
	docs, ok := d.read(data)
	if !ok {
		return
	}
	keys, err := admission.Identify(docs, "")
	if err != nil {
		d.refuseFor(api.Key{}, err)
	}
	for _, key := range keys {
		if d.stored.Get(key) == nil {
			d.Report(key, contract.NotFound)
		} else if d.mayDelete(key) && d.Forget(key) {
			d.Report(key, contract.Deleted)
		}
	}
}

// mayDelete lets a FleetSync go although it is in its own folder, since no commit can delete it.
func (d *Draft) mayDelete(key api.Key) bool {
	owner := d.stored.Get(key).Synced
	return key.Kind == api.KindEventRecord || owner != nil && owner.By == key || d.mayEdit(key)
}

// Forget deletes one stored object, and reports whether it did.
func (d *Draft) Forget(key api.Key) bool {
	entry := d.stored.Get(key)
	if entry == nil || d.deleted[key] {
		return false
	}
	if _, isProfile := entry.Object.(*api.Profile); isProfile {
		for _, pause := range []string{api.AnnotationProfilePaused, api.AnnotationPaused} {
			if _, paused := entry.Object.GetAnnotations()[pause]; paused {
				d.Refuse(key, "", "is paused, so it cannot be deleted; remove its annotation %s first", pause)
				return false
			}
		}
	}
	return d.Remove(key)
}

func (d *Draft) read(data []byte) ([]document.Document, bool) {
	docs, err := document.Read("the event", data)
	switch {
	case err != nil:
		d.Refuse(api.Key{}, "", "%v", err)
	case len(docs) == 0:
		d.Refuse(api.Key{}, "", "the event holds no object")
	}
	if err := admission.CheckCount(docs); err != nil {
		d.Verdict.Refusal = contract.TooLarge
		d.Refuse(api.Key{}, "", "%v", err)
	}
	return docs, len(d.Verdict.Problems) == 0
}

// refuseFor adds an error's problems to the verdict. They are the given object's, or with the zero key those of the objects that they name.
func (d *Draft) refuseFor(object api.Key, err error) {
	var problems admission.Problems
	if !errors.As(err, &problems) {
		d.Refuse(object, "", "%v", err)
	}
	for _, problem := range problems {
		d.Refuse(cmp.Or(object, problem.Object), problem.Field, "%s", problem.Message)
	}
}

func (d *Draft) prune(text string, prunable func(api.Key) bool) {
	selector, err := labels.Parse(text)
	if err != nil || selector.Empty() {
		d.Refuse(api.Key{}, contract.ExtensionPrune, "%q is not a label selector", text)
		return
	}
	for _, key := range d.stored.Keys() {
		entry := d.stored.Get(key)
		if prunable(key) && d.Grant.allowsDeleting(entry) && !isOwned(entry) && selector.Matches(labels.Set(entry.Object.GetLabels())) {
			d.Forget(key)
			d.Report(key, contract.Pruned)
		}
	}
}

// isOwned reports whether the bridge, a FleetSync, a trigger, a promotion or a RoleRequest keeps an object.
func isOwned(entry *catalog.Entry) bool {
	return entry.Origin != nil || entry.Synced != nil || entry.Generated != nil || entry.Staged != nil || entry.Roles != nil
}

// merge makes the entry of an applied object: what the user wrote, and what was set in other ways.
func merge(object api.Object, old *catalog.Entry) *catalog.Entry {
	entry := &catalog.Entry{Object: object}
	entry.AppliedLabels = slices.Sorted(maps.Keys(object.GetLabels()))
	entry.AppliedAnnotations = slices.Sorted(maps.Keys(object.GetAnnotations()))
	if old != nil {
		// Whose an object is goes by its document alone, however the stored one got its labels.
		owner := api.TenantOf(object)
		object.SetLabels(threeWay(old.Object.GetLabels(), old.AppliedLabels, object.GetLabels()))
		tenancy.Stamp(object, owner)
		object.SetAnnotations(threeWay(old.Object.GetAnnotations(), old.AppliedAnnotations, object.GetAnnotations()))
	}
	switch object := object.(type) {
	case *api.Cluster:
		if old != nil {
			probed := old.Object.(*api.Cluster).Status
			object.Status.Ready, object.Status.Version = probed.Ready, probed.Version
			keepClassified(entry, old)
		}
		keepClusterLabels(object)
	case *api.Set:
		if old != nil {
			object.Status = old.Object.(*api.Set).Status
		}
	case *api.FleetSync:
		if old != nil {
			object.Status, entry.Claims = old.Object.(*api.FleetSync).Status, old.Claims
		}
	case *corev1.Secret:
		if old != nil {
			keepRenewal(entry, old)
		}
	}
	return entry
}

func threeWay(stored map[string]string, lastApplied []string, applied map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, stored)
	for _, key := range lastApplied {
		delete(merged, key)
	}
	maps.Copy(merged, applied)
	return merged
}

// mayReplace refuses an edit of a trigger that would orphan its records, and a profile or a promotion whose names are taken.
func (d *Draft) mayReplace(object api.Object) bool {
	if promotion, isPromotion := object.(*api.ClusterPromotion); isPromotion {
		return d.mayTakeRevisions(promotion) && d.hasFreeNames(promotion)
	}
	if !d.mayTakeEvents(object) {
		return false
	}
	key := api.KeyOf(object)
	if d.IsReserved(key, api.TenantOf(object)) {
		d.Refuse(key, "", "does not belong to tenant %s, and its name is taken", api.TenantOf(object))
		return false
	}
	old := catalog.Lookup[*api.EventTrigger](d.stored, key)
	if old != nil && old.Spec.OneForEvent != object.(*api.EventTrigger).Spec.OneForEvent {
		d.Refuse(key, "spec.oneForEvent", "cannot be changed; make a new trigger")
		return false
	}
	return true
}

// refuseGenerated refuses an edit of a generated object, which the next event would only set back.
func (d *Draft) refuseGenerated(key api.Key) bool {
	entry := d.stored.Get(key)
	if entry != nil && entry.Roles != nil {
		d.Refuse(key, "", "is generated by RoleRequest %s; edit that", entry.Roles.Request)
		return true
	}
	if entry == nil || entry.Generated == nil {
		return d.RefuseStaged(key)
	}
	if record := catalog.Lookup[*api.EventRecord](d.stored, api.Key{Kind: api.KindEventRecord, Name: entry.Generated.Record}); record != nil && len(record.Spec.Resources) > 0 {
		d.Refuse(key, "", "is generated by EventTrigger %s from %s on %s; edit one of those", entry.Generated.Trigger, record.Spec.Resources[0], record.Spec.Cluster)
		return true
	}
	d.Refuse(key, "", "is generated by EventTrigger %s; edit that, or forget the event with: tender delete eventrecord %s",
		entry.Generated.Trigger, entry.Generated.Record)
	return true
}

func (d *Draft) isBridged(key api.Key) bool {
	entry := d.stored.Get(key)
	return entry != nil && entry.Origin != nil
}

// mayEdit refuses an edit of an object that has another writer, which would only set it back.
func (d *Draft) mayEdit(key api.Key) bool { return !d.refuseSynced(key) && d.mayApply(key) }

// mayApply is mayEdit for a whole new document, which with Force also takes an object from its FleetSync.
func (d *Draft) mayApply(key api.Key) bool {
	if !d.Force && d.refuseSynced(key) {
		return false
	}
	if d.isBridged(key) && !d.Force {
		d.Refuse(key, "", "belongs to the bridge, so change it in the management cluster; if it is gone from there for good, apply or delete it with --force")
		return false
	}
	return !d.refuseGenerated(key)
}

// Rollback gives a profile an earlier spec and the content that went with it. One that was deleted comes back whole.
func (d *Draft) Rollback(earlier *api.Profile, content *wire.Rollback) {
	key := api.KeyOf(earlier)
	entry := merge(earlier, nil)
	if old := d.stored.Get(key); old != nil {
		if d.isBridged(key) {
			d.Refuse(key, "", "belongs to the bridge, so roll it back in the management cluster; `tender rollback` prints what to commit")
			return
		}
		if old.Synced != nil {
			d.Refuse(key, "", "belongs to %s, so roll it back with a commit; `tender rollback` prints what to commit", old.Synced.By)
			return
		}
		if !d.mayEdit(key) {
			return
		}
		if api.TenantOf(earlier) != api.TenantOf(old.Object) {
			d.Refuse(key, "", "had another owner in version %d, and would deploy that with other rights; read it with `tender history`, and apply what you want", content.To)
			return
		}
		entry = clone(old)
		entry.Object.(*api.Profile).Spec = earlier.Spec
	}
	markRolledBack(entry, content)
	d.Put(entry)
	d.Report(key, contract.RolledBack)
}

// markRolledBack counts the annotation as applied, so that the next apply takes it off along with the content.
func markRolledBack(entry *catalog.Entry, content *wire.Rollback) {
	entry.Rollback = content
	entry.Object.SetAnnotations(threeWay(entry.Object.GetAnnotations(), nil, map[string]string{api.AnnotationRolledBack: strconv.Itoa(int(content.To))}))
	entry.AppliedAnnotations = slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(entry.AppliedAnnotations), api.AnnotationRolledBack))))
}
