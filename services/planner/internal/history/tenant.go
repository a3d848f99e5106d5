package history

import (
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// For returns the histories from which to answer about one profile, and only to be read. The platform gets all. A tenant
// gets the versions since the profile became its own, and of another's profile as little as of one that never was.
func (all *Histories) For(asker api.Tenant, profile api.Key) *Histories {
	if asker.IsZero() {
		return all
	}
	h, entry := all.byProfile[profile], all.stored.Get(profile)
	if h == nil || h.Versions[len(h.Versions)-1].Tenant != asker || entry != nil && api.TenantOf(entry.Object) != asker {
		empty := &catalog.Catalog{}
		return New(empty, resolve.New(empty, nil), all.pin, nil)
	}
	first := len(h.Versions) - 1
	for first > 0 && h.Versions[first-1].Tenant == asker {
		first--
	}
	own := *h
	own.Versions = h.Versions[first:]
	return New(all.stored, all.resolver, all.pin, map[api.Key]*wire.History{profile: &own})
}
