package queries

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

const (
	mostExamples = 5
	mostProfiles = 10
)

var findingOrder = []contract.FindingKind{
	contract.FindingAwaitsApproval, contract.FindingFailed, contract.FindingUnreachable, contract.FindingStuck,
	contract.FindingNotReady, contract.FindingPaused, contract.FindingOrphaned, contract.FindingTwin,
}

// addFindings lists the most widespread findings of each kind, and counts the rest.
func addFindings(o *contract.Overview, all *fold.Clusters, findings map[fold.Cause]*fold.Finding, limit int) {
	byKind := map[contract.FindingKind][]fold.Cause{}
	for cause := range findings {
		byKind[cause.Kind] = append(byKind[cause.Kind], cause)
	}
	o.Findings = []contract.Finding{}
	for _, kind := range findingOrder {
		slices.SortFunc(byKind[kind], func(a, b fold.Cause) int {
			return cmp.Or(len(findings[b].Clusters)-len(findings[a].Clusters), cmp.Compare(a.Pattern, b.Pattern))
		})
		causes, rest := cut(byKind[kind], limit)
		if rest > 0 {
			if o.More.Findings == nil {
				o.More.Findings = map[contract.FindingKind]int{}
			}
			o.More.Findings[kind] = rest
		}
		for _, cause := range causes {
			found := findings[cause]
			listed := contract.Finding{Kind: kind, Message: fold.CommonMessage(found.Messages, cause.Pattern), ClusterCount: len(found.Clusters), ProfileCount: len(found.Profiles)}
			listed.Profiles, _ = cut(slices.SortedFunc(maps.Keys(found.Profiles), api.Key.Compare), mostProfiles)
			for _, c := range fold.First(all, mostExamples, found.Clusters) {
				listed.Examples = append(listed.Examples, example(c, cause, o.Of))
			}
			o.Findings = append(o.Findings, listed)
		}
	}
}

// example finds a trouble that the cluster is known to have. In the overview of a profile, it is not another profile's.
func example(c *fold.Cluster, cause fold.Cause, of api.Key) contract.Example {
	fits := func(t fold.Trouble) bool {
		return t.Cause == cause && (!of.Kind.IsProfile() || t.Profile == of || t.Profile == api.Key{})
	}
	troubles := c.Own.Troubles
	for i := 0; !slices.ContainsFunc(troubles, fits); i++ {
		troubles = c.Cells[i].Troubles
	}
	found := troubles[slices.IndexFunc(troubles, fits)]
	return contract.Example{Cluster: c.Key, Profile: found.Profile, Unit: found.Unit, Message: found.Message}
}
