package change

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Label edits the labels of a stored object.
func (d *Draft) Label(edit contract.MetadataEdit) {
	if edit.Object.Kind == api.KindClusterSummary {
		d.Refuse(edit.Object, "", "takes its labels from its profile")
		return
	}
	d.Grant.noteLabels(edit.Object, edit.Set, edit.Remove)
	if !d.isEditable(edit.Object) {
		return
	}
	entry := d.storedOrNew(edit.Object)
	entry.Object.SetLabels(d.edited(edit, "metadata.labels", entry.Object.GetLabels()))
	if !d.tenant.IsZero() && api.TenantOf(entry.Object) != d.tenant {
		d.Forbid(edit.Object, "cannot be given another owner by tenant %s", d.tenant)
		return
	}
	if promotion, ok := entry.Object.(*api.ClusterPromotion); ok && !d.mayTakeRevisions(promotion) {
		return
	}
	if !d.mayTakeRollback(entry) || !d.mayTakeEvents(entry.Object) {
		return
	}
	if cluster, ok := entry.Object.(*api.Cluster); ok {
		disown(entry, slices.AppendSeq(slices.Clone(edit.Remove), maps.Keys(edit.Set)))
		asked := maps.Clone(cluster.Labels)
		keepClusterLabels(cluster)
		for _, kept := range []string{api.LabelAgent, api.LabelKubernetesVersion} {
			if asked[kept] != cluster.Labels[kept] {
				d.Refuse(edit.Object, "metadata.labels", "Tender keeps the label %s itself", kept)
			}
		}
	}
	d.storeEdited(entry)
}

// Annotate edits the annotations of a stored object, or of a ClusterSummary for which exists is true.
func (d *Draft) Annotate(edit contract.MetadataEdit, exists func(summary api.Key) bool) {
	key := edit.Object
	newSummary := key.Kind == api.KindClusterSummary && d.stored.Get(key) == nil && exists(key)
	if !newSummary && !d.isEditable(key) {
		return
	}
	entry := d.storedOrNew(key)
	entry.Object.SetAnnotations(d.edited(edit, "metadata.annotations", entry.Object.GetAnnotations()))
	d.storeEdited(entry)
}

func (d *Draft) isEditable(key api.Key) bool {
	if d.stored.Get(key) == nil {
		d.Refuse(key, "", "not found")
		return false
	}
	return d.mayEdit(key)
}

func (d *Draft) edited(edit contract.MetadataEdit, field string, old map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, old)
	for _, key := range slices.Sorted(maps.Keys(edit.Set)) {
		if value, set := old[key]; set && value != edit.Set[key] && !edit.Overwrite {
			// Viewers can see refusals, and a publisher may read nothing.
			value = " (" + value + ")"
			if d.Grant != nil || edit.Object.Kind.Confidential() {
				value = ""
			}
			d.Refuse(edit.Object, field, "%s already has a value%s; use --overwrite to replace it", key, value)
		}
		result[key] = edit.Set[key]
	}
	for _, key := range edit.Remove {
		delete(result, key)
	}
	return result
}

func (d *Draft) storeEdited(entry *catalog.Entry) {
	if err := admission.ValidateMetadata(entry.Object); err != nil {
		d.refuseFor(api.Key{}, err)
		return
	}
	effect := d.Put(entry)
	if effect == contract.Created {
		effect = contract.Configured
	}
	d.Report(api.KeyOf(entry.Object), effect)
}
