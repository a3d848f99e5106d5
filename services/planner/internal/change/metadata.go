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
	d.nameLabels(edit.Object, edit.Set, edit.Remove)
	entry := d.editable(edit.Object)
	if entry == nil {
		return
	}
	entry.Object.SetLabels(d.edited(edit, "metadata.labels", entry.Object.GetLabels()))
	if cluster, ok := entry.Object.(*api.Cluster); ok {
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
	var entry *catalog.Entry
	if key.Kind == api.KindClusterSummary && d.stored.Get(key) == nil && exists(key) {
		entry = &catalog.Entry{Object: api.New(key.Kind)}
		entry.Object.SetNamespace(key.Namespace)
		entry.Object.SetName(key.Name)
	} else if entry = d.editable(key); entry == nil {
		return
	}
	entry.Object.SetAnnotations(d.edited(edit, "metadata.annotations", entry.Object.GetAnnotations()))
	d.storeEdited(entry)
}

func (d *Draft) editable(key api.Key) *catalog.Entry {
	old := d.stored.Get(key)
	if old == nil {
		d.Refuse(key, "", "not found")
		return nil
	}
	if !d.mayEdit(key) {
		return nil
	}
	return clone(old)
}

func (d *Draft) edited(edit contract.MetadataEdit, field string, old map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, old)
	for _, key := range slices.Sorted(maps.Keys(edit.Set)) {
		if value, set := old[key]; set && value != edit.Set[key] && !edit.Overwrite {
			// Viewers hear of refusals, and a publisher may read nothing.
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
		d.refuseAll(api.Key{}, err)
		return
	}
	effect := d.store(entry)
	if effect == contract.Created {
		effect = contract.Configured
	}
	d.report(api.KeyOf(entry.Object), effect)
}
