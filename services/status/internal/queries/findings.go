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
	contract.FindingAwaitsApproval, contract.FindingCommitRefused, contract.FindingFetchFailed, contract.FindingPromotionFailed, contract.FindingPromotionAwaits,
	contract.FindingFailed, contract.FindingUnreachable, contract.FindingStuck,
	contract.FindingNotReady, contract.FindingCheckFailed, contract.FindingCheckUnknown, contract.FindingPaused, contract.FindingOrphaned, contract.FindingTwin,
}

// finding is a contract.Finding in a form that adds up.
type finding struct {
	fold.Cause
	Clusters int
	// Message is the one that all the troubles have, or else the pattern.
	Message   string
	Profiles  []api.Key
	FleetSync api.Key
	Examples  []contract.Example
}

// widestFirst orders findings as an overview lists them.
func widestFirst(a, b *finding) int {
	return cmp.Or(slices.Index(findingOrder, a.Kind)-slices.Index(findingOrder, b.Kind), b.Clusters-a.Clusters, cmp.Compare(a.Pattern, b.Pattern))
}

// findingsOf gives all the findings, since one that is rare in each fold may be among the widest in the fleet.
func findingsOf(f fold.View, sum *fold.Sum, of api.Key, limit int) (findings []*finding) {
	for cause, found := range sum.Findings {
		findings = append(findings, &finding{Cause: cause, Clusters: len(found.Clusters)})
	}
	slices.SortFunc(findings, widestFirst)
	whole, listed := f.Whole(), map[contract.FindingKind]int{}
	for _, each := range findings {
		listed[each.Kind]++
		// A fold of the whole fleet knows already which findings are only counted.
		if whole && listed[each.Kind] > limit {
			continue
		}
		found := sum.Findings[each.Cause]
		each.Message, each.Profiles = fold.CommonMessage(found.Messages, each.Pattern), slices.Collect(maps.Keys(found.Profiles))
		for _, c := range fold.First(&f.Clusters, mostExamples, found.Clusters) {
			each.Examples = append(each.Examples, example(c, each.Cause, of))
		}
	}
	return findings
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

// addFindings adds up the folds' findings, lists the most widespread of each kind, and counts the rest.
func addFindings(o *contract.Overview, parts []*finding, limit int) {
	byCause := map[fold.Cause]*finding{}
	var sums []*finding
	for _, part := range parts {
		sum := byCause[part.Cause]
		if sum == nil {
			byCause[part.Cause], sums = part, append(sums, part)
			continue
		}
		sum.Clusters += part.Clusters
		sum.Profiles, sum.Examples = append(sum.Profiles, part.Profiles...), append(sum.Examples, part.Examples...)
		if sum.Message != part.Message {
			sum.Message = sum.Pattern
		}
	}
	slices.SortFunc(sums, widestFirst)
	o.Findings, o.More.Findings = []contract.Finding{}, map[contract.FindingKind]int{}
	listed := map[contract.FindingKind]int{}
	for _, sum := range sums {
		if listed[sum.Kind] == limit {
			o.More.Findings[sum.Kind]++
			continue
		}
		listed[sum.Kind]++
		profiles := fold.SortedKeys(sum.Profiles)
		slices.SortFunc(sum.Examples, func(a, b contract.Example) int { return a.Cluster.Compare(b.Cluster) })
		shown := contract.Finding{Kind: sum.Kind, Message: sum.Message, ClusterCount: sum.Clusters, ProfileCount: len(profiles), FleetSync: sum.FleetSync}
		shown.Profiles, _ = cut(profiles, mostProfiles)
		shown.Examples, _ = cut(sum.Examples, mostExamples)
		o.Findings = append(o.Findings, shown)
	}
	if len(o.More.Findings) == 0 {
		o.More.Findings = nil
	}
}
