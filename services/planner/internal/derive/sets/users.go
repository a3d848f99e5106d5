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

// settledOn has the clusters that a set's users have now, and keep only if the set chooses them.
func (s *Sets) settledOn(d *change.Draft, set api.Key) map[api.Key]bool {
	settled := map[api.Key]bool{}
	for _, user := range usersOf(d, set) {
		if !api.TenantOf(d.Current(user).Object).IsZero() {
			continue // A tenant has no say in what the platform's set chooses.
		}
		if trigger, isTrigger := d.Current(user).Object.(*api.EventTrigger); isTrigger {
			s.addRecorded(d, trigger, settled)
		} else {
			s.addDeployed(d, catalog.NewProfile(d.Current(user)), settled)
		}
	}
	return settled
}

func (s *Sets) addDeployed(d *change.Draft, p *catalog.Profile, to map[api.Key]bool) {
	spread := s.fleet.Spreads[p.Key]
	if spread == nil {
		return
	}
	for key := range spread.Clusters() {
		if job, cluster := s.fleet.Job(p.Key, key), d.Current(key); job != nil && !job.IsLeaving() && cluster != nil && !p.Matches(key, cluster.Object) {
			to[key] = true
		}
	}
}

func (s *Sets) addRecorded(d *change.Draft, trigger *api.EventTrigger, to map[api.Key]bool) {
	isSource := catalog.SourceClusters(trigger, catalog.Choice{})
	for _, key := range s.stored.Linked(api.KeyOf(trigger)) {
		record := catalog.Lookup[*api.EventRecord](s.stored, key)
		if cluster := d.Current(record.Spec.Cluster); !record.Status.Dormant && cluster != nil && !isSource(cluster.Object.(*api.Cluster)) {
			to[record.Spec.Cluster] = true
		}
	}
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
