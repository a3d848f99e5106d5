package catalog

import (
	"bytes"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Matches returns an EventSource's finding as records keep it. An object that two selectors have found counts once.
func Matches(source *api.EventSource, finding *wire.Finding) []api.RecordedResource {
	matches := make([]api.RecordedResource, 0, len(finding.Objects))
	first := make(map[api.ObjectID]int, len(finding.Objects))
	for _, found := range finding.Objects {
		match := api.RecordedResource{
			APIVersion: found.APIVersion, Kind: found.Kind, Namespace: found.Namespace, Name: found.Name,
			Object: found.Object, Confidential: finding.Confidential && mayHoldSecret(source, found),
		}
		at, seen := first[IdentityOf(match)]
		switch {
		case !seen:
			first[IdentityOf(match)] = len(matches)
		// A script may make up several objects with one name, or with none.
		case source.Spec.AggregatedSelection == "" || SameMatch(matches[at], match):
			continue
		}
		matches = append(matches, match)
	}
	return matches
}

// mayHoldSecret is for one object of a finding that is confidential. Only a script can carry values from one object to another.
func mayHoldSecret(source *api.EventSource, found wire.Found) bool {
	isMarked := bytes.Contains(found.Object, []byte(api.AnnotationConfidential))
	return found.Object != nil && (source.Spec.AggregatedSelection != "" || found.Kind == string(api.KindSecret) || isMarked)
}

// IdentityOf leaves out the version, so that an object keeps its profile when a selector moves on to another.
func IdentityOf(match api.RecordedResource) api.ObjectID {
	group := schema.FromAPIVersionAndKind(match.APIVersion, match.Kind).Group
	return api.ObjectID{Group: group, Kind: match.Kind, Namespace: match.Namespace, Name: match.Name}
}

// SameMatch reports whether templates would make the same of two matches.
func SameMatch(a, b api.RecordedResource) bool {
	sameName := a.APIVersion == b.APIVersion && a.Kind == b.Kind && a.Namespace == b.Namespace && a.Name == b.Name
	return sameName && a.Confidential == b.Confidential && bytes.Equal(a.Object, b.Object)
}

// MatchesLink is a key that no object has. The records of one trigger's matches on one cluster link to it.
func MatchesLink(trigger string, cluster api.Key) api.Key {
	return api.Key{Kind: api.KindEventRecord, Namespace: "matches", Name: trigger + " " + cluster.String()}
}

// RecordsOfMatches lists the stored records of a trigger's matches on a cluster.
func RecordsOfMatches(stored *Catalog, trigger string, cluster api.Key) (records []*api.EventRecord) {
	for _, key := range stored.Linked(MatchesLink(trigger, cluster)) {
		records = append(records, Lookup[*api.EventRecord](stored, key))
	}
	return records
}

// AreRecorded reports whether a trigger's records for a cluster hold just these matches of a query. Unconfirmed ones do not count.
func AreRecorded(t *api.EventTrigger, records []*api.EventRecord, query api.Digest, matches []api.RecordedResource) bool {
	var recorded []api.RecordedResource
	for _, record := range records {
		switch {
		case record.Spec.Unconfirmed:
		case record.Spec.Query != query:
			return false
		default:
			recorded = append(recorded, record.Spec.Resources...)
		}
	}
	if !t.Spec.OneForEvent {
		return slices.EqualFunc(recorded, matches, SameMatch)
	}
	wanted := ByIdentity(matches)
	return len(recorded) == len(wanted) && !slices.ContainsFunc(recorded, func(each api.RecordedResource) bool {
		return !SameMatch(each, wanted[IdentityOf(each)])
	})
}

// ByIdentity has the first match of each identity.
func ByIdentity(matches []api.RecordedResource) map[api.ObjectID]api.RecordedResource {
	first := make(map[api.ObjectID]api.RecordedResource, len(matches))
	for _, match := range slices.Backward(matches) {
		first[IdentityOf(match)] = match
	}
	return first
}
