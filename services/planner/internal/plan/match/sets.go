package match

import (
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
)

// NamingSet lists the profiles that have a set in their setRefs.
func (m *Profiles) NamingSet(set api.Key) (profiles []api.Key) {
	for key, p := range m.byKey {
		if key.Namespace == set.Namespace && slices.Contains(p.Spec.SetRefs, set.Name) {
			profiles = append(profiles, key)
		}
	}
	return profiles
}
