package queries

import (
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// addFleetSyncs adds all of them to the fleet's overview, and to that of one object its owner. Only the first fold does.
func (p *overviewPart) addFleetSyncs(f fold.View, of api.Key) {
	if !f.First() {
		return
	}
	var owner api.Key
	var file string
	if entry := f.Desired.Catalog.Get(of); entry != nil && entry.Synced != nil {
		owner, file = entry.Synced.By, entry.Synced.File
	}
	var stalled, others []contract.FleetSyncOverview
	for _, sync := range f.Desired.FleetSyncs() {
		key := api.KeyOf(sync)
		if of != (api.Key{}) && key != owner {
			continue
		}
		shown := contract.FleetSyncOverview{FleetSync: key, Reason: sync.Ready().Reason, Applied: sync.Status.Applied, File: file}
		if found := syncFinding(sync); found != nil {
			p.Findings, stalled = append(p.Findings, found), append(stalled, shown)
		} else {
			others = append(others, shown)
		}
	}
	p.FleetSyncs = slices.Concat(stalled, others)
}

// syncFinding is nil for a FleetSync that nothing keeps from its repository's present commit.
func syncFinding(sync *api.FleetSync) *finding {
	key, ready := api.KeyOf(sync), sync.Ready()
	found := &finding{FleetSync: key, Examples: []contract.Example{}}
	switch refused := sync.Status.Refused; {
	case ready.Reason == api.ReasonFetchFailed:
		found.Kind, found.Message = contract.FindingFetchFailed, fmt.Sprintf("%s: %s", key, ready.Message)
	case ready.Reason == api.ReasonCommitRefused && refused != nil:
		found.Kind, found.Message = contract.FindingCommitRefused, fmt.Sprintf("%s refused %s: %s", key, refused.Short(), refused.Problems[0])
		if more := len(refused.Problems) - 1; more > 0 {
			found.Message += fmt.Sprintf(" (and %d more)", more)
		}
	default:
		return nil
	}
	found.Pattern = found.Message
	return found
}
