package change

import (
	"slices"
	"strconv"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Rollback gives a profile an earlier spec and the content that went with it. One that was deleted comes back whole.
func (d *Draft) Rollback(earlier *api.Profile, content *wire.Rollback) {
	key := api.KeyOf(earlier)
	entry := merge(earlier, nil)
	if old := d.stored.Get(key); old != nil {
		if d.isBridged(key) {
			d.Refuse(key, "", "belongs to the bridge, so roll it back in the management cluster; `tender rollback` prints what to commit")
			return
		}
		if !d.mayEdit(key) {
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
