package change

import (
	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// PutSetStatus gives a set another status. The set may be one that the draft stores already.
func (d *Draft) PutSetStatus(key api.Key, status api.SetStatus) {
	current := d.withdraw(key)
	set := *current.Object.(*api.Set)
	set.Status = status
	d.Put(&catalog.Entry{Object: &set, Memory: current.Memory})
}

// inheritChoice gives a set of the management cluster the choice that it has there, if the set is new to Tender or
// another controller chooses for it. Otherwise the status there is only a copy of Tender's, and may be behind.
func inheritChoice(entry, old *catalog.Entry, m wire.Mirrored) {
	if set, ok := entry.Object.(*api.Set); ok && (old == nil || m.Origin.Shared) {
		set.Status.SelectedClusterRefs = api.ClusterReferences(admission.MirroredChoice(m))
	}
}
