package inbound

import (
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// IsSuperseded reports whether Sveltos has generated an object for a trigger, and Tender's trigger has taken it over since.
// Tender then has its own version of the object, or has withdrawn that.
func (s *Stored) IsSuperseded(key api.Key, live *management.Object) bool {
	entry := s.Entries[key]
	if !s.Notes[key].Withdrawn && (entry == nil || entry.Generated == nil || !entry.Generated.Bridged) {
		return false
	}
	_, generated := catalog.CauseOf(live.GetLabels())
	return generated
}

// staysOut reports whether an object that Sveltos has generated for a trigger must not be imported. It would take its
// add-on back to what that was at the takeover, or bring it back from a removal.
func (w *world) staysOut(key api.Key, live *management.Object) bool {
	if !w.stored.IsSuperseded(key, live) {
		return false
	}
	// A source cluster that has gone back to a live Sveltos takes its profiles along.
	cause, _ := catalog.CauseOf(live.GetLabels())
	return !w.scope.Shared() || w.stored.Entries[key] != nil || w.stored.Entries[cause.Cluster] != nil
}
