package query

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenderfleet/tender/internal/content/script"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/observe"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var (
	tooLarge   = fmt.Sprintf("the answer is larger than the limit of %d MiB", limits.FindingBytes>>20)
	errTooDeep = fmt.Errorf("an object is nested deeper than the limit of %d levels", limits.CollectedDepth)
)

func foundOf(entries []script.Entry) (objects []wire.Found) {
	for _, e := range entries {
		objects = append(objects, wire.Found{
			APIVersion: e.APIVersion, Kind: e.Kind, Namespace: e.Namespace, Name: e.Name, Object: e.Object, Health: e.Health, Message: e.Message,
		})
	}
	return objects
}

func compareIdentities(a, b wire.Found) int {
	return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.APIVersion, b.APIVersion), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

func compareEntries(a, b wire.Found) int {
	if order := compareIdentities(a, b); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Health, b.Health), strings.Compare(a.Message, b.Message), bytes.Compare(a.Object, b.Object))
}

// healthFinding sorts a HealthCheck's entries. The verdict on an empty pool becomes an entry for each selector.
func healthFinding(query *Query, entries []wire.Found, emptyPool bool) *wire.Finding {
	if emptyPool && len(entries) == 1 && compareIdentities(entries[0], wire.Found{}) == 0 {
		verdict := entries[0]
		entries = nil
		for selector, filter := range query.filters {
			entry := query.identify(place{selector: selector})
			entry.Namespace, entry.Health, entry.Message = filter.Namespace, verdict.Health, verdict.Message
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, compareEntries)
	return &wire.Finding{Objects: entries}
}

// namedClusters is a management classifier's finding. Skipped quotes nothing, since a Secret may have shaped it.
func namedClusters(entries []script.Entry) *wire.Finding {
	finding, skipped := &wire.Finding{}, 0
	for _, entry := range entries {
		if kind := api.Kind(entry.Kind); kind.IsCluster() && entry.Namespace != "" && entry.Name != "" {
			finding.Clusters = append(finding.Clusters, api.Key{Kind: kind, Namespace: entry.Namespace, Name: entry.Name})
		} else {
			skipped++
		}
	}
	slices.SortFunc(finding.Clusters, api.Key.Compare)
	finding.Clusters = slices.Compact(finding.Clusters)
	if skipped > 0 {
		finding.Skipped = fmt.Sprintf("skipped %d of the script's entries: each needs a namespace, a name, and the kind %s or %s", skipped, api.KindCluster, api.KindCAPICluster)
	}
	return finding
}

// prepare makes the collected objects fit for a report, or says why they are not.
func prepare(query *Query, finding *wire.Finding) (fault string) {
	size := 0
	for i := range finding.Objects {
		found := &finding.Objects[i]
		if found.Object == nil {
			continue
		}
		if isTooDeep(found.Object) {
			return errTooDeep.Error()
		}
		if query.bookkeeping {
			object, err := wire.DecodeUnstructured(found.Object)
			if err != nil {
				return "a collected object cannot be read"
			}
			found.Object = kube.Encode(observe.WithoutBookkeeping(object))
		}
		if size += len(found.Object); size > limits.FindingBytes {
			return tooLarge
		}
	}
	return ""
}

// isTooDeep finds an object with which no service could read the report.
func isTooDeep(object []byte) bool {
	if bytes.Count(object, []byte("{"))+bytes.Count(object, []byte("[")) <= limits.CollectedDepth {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true))
	for decoder.StackDepth() <= limits.CollectedDepth {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
