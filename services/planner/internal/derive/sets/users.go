package sets

import (
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

const mostWarnings = 10

// usersOf lists the profiles and triggers that name a set, as the draft would leave them.
func usersOf(d *change.Draft, set api.Key) []api.Key {
	users := map[api.Key]bool{}
	test := func(key api.Key) {
		if entry := d.Current(key); entry != nil && slices.Contains(api.SetsOf(entry.Object), set) {
			users[key] = true
		}
	}
	for key := range d.Stored().All(api.KindClusterProfile, api.KindProfile, api.KindEventTrigger) {
		test(key)
	}
	for _, key := range d.Touched() {
		test(key)
	}
	return state.Sorted(users)
}

func profilesNaming(d *change.Draft, set api.Key) (profiles []*catalog.Profile) {
	for _, key := range usersOf(d, set) {
		if key.Kind.IsProfile() {
			profiles = append(profiles, catalog.NewProfile(d.Current(key)))
		}
	}
	return profiles
}

// warnOfMissingSets tells the sender when its event names a set that does not exist, or deletes one that is named.
func warnOfMissingSets(d *change.Draft) {
	warn := func(object api.Key, message string) {
		if message != "" && len(d.Verdict.Warnings) < mostWarnings {
			d.Verdict.Warnings = append(d.Verdict.Warnings, contract.Problem{Object: object, Message: message})
		}
	}
	for _, result := range d.Verdict.Results {
		key := result.Object
		switch {
		case key.Kind.IsProfile(), key.Kind == api.KindEventTrigger:
			if entry := d.Current(key); entry != nil {
				warn(key, catalog.ChoiceFor(entry.Object, d.Current).Warning())
			}
		// The users go unnamed, since a publisher may read nothing.
		case key.Kind.IsSet() && result.Effect != contract.NotFound && d.Current(key) == nil && len(usersOf(d, key)) > 0:
			warn(key, "is still named by profiles or triggers, which keep their clusters; to withdraw them, stop naming the set")
		}
	}
}
