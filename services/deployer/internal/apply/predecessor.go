package apply

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/tenderfleet/tender/services/deployer/internal/kube"
)

// inheritFields returns the JSON patch that gives the writer the fields of whoever deployed the object before, or nil.
// Without it, a field that is dropped later would stay for ever. A predecessor is told by the mark that it wrote, since
// Sveltos and the helm command go by the names of their binaries.
func (w *Writer) inheritFields(live *kube.Object) ([]byte, error) {
	mark, sibling := annotationHash, ManagerHelm
	if w.Manager == ManagerHelm {
		mark, sibling = annotationRelease, ManagerPlain
	}
	predecessors, entries := sets.New(w.Manager), live.GetManagedFields()
	for i, entry := range entries {
		if entry.Manager == w.Manager || entry.Subresource != "" || entry.FieldsV1 == nil {
			continue
		}
		var set fieldSet
		_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &set)
		wrote := func(annotation string) bool {
			_, has := set["f:metadata"]["f:annotations"]["f:"+annotation]
			return has
		}
		// Sveltos adds extra labels to a release by applying each whole object again, without a plain object's marks.
		relabelled := entry.Manager == ManagerPlain && !wrote(annotationHash)
		if relabelled || entry.Manager != sibling && wrote(mark) {
			// The library merges only updates into an apply.
			predecessors.Insert(entry.Manager)
			entries[i].Operation = metav1.ManagedFieldsOperationUpdate
		}
	}
	head := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: live.GetResourceVersion(), ManagedFields: entries}}
	return csaupgrade.UpgradeManagedFieldsPatch(head, predecessors, w.Manager)
}
