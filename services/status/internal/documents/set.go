package documents

import (
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// withCandidates completes the status that the planner has stored. The candidates are not stored, or each cluster that
// comes or goes would write their whole list.
func withCandidates(d *fold.Desired, set api.Set) *api.Set {
	status := &set.Status
	status.ObservedGeneration = observedGeneration(d, api.KeyOf(&set), set.Generation)
	status.MatchingClusterRefs = api.ClusterReferences(catalog.CandidatesOf(&set).In(&d.Catalog))
	status.Conditions = slices.Clone(status.Conditions)
	for i := range status.Conditions {
		status.Conditions[i].ObservedGeneration = status.ObservedGeneration
	}
	return &set
}
