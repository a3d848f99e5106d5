package queries

import (
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// promotionFindings has one for each run that has failed or awaits approval, on the clusters of the stage that it is at.
func promotionFindings(f fold.View, of api.Key) (findings []*finding) {
	for _, p := range f.Desired.Promotions() {
		kind := contract.FindingPromotionFailed
		if p.AwaitsApproval() {
			kind = contract.FindingPromotionAwaits
		} else if p.Run.Phase == api.RunProgressing || p.Run.Phase == api.RunCompleted {
			continue
		}
		profile := f.Totals.Profile(api.StageProfile(p.Object.Name, p.Run.Stage))
		clusters, concerned := clustersOfStage(f, profile, of)
		if !concerned || p.Preparing() {
			continue
		}
		message := p.Progress().Summary
		found := &finding{Cause: fold.Cause{Kind: kind, Pattern: message}, Clusters: len(clusters), Message: message, Profiles: []api.Key{profile.Key}}
		for _, c := range fold.First(&f.Clusters, mostExamples, clusters) {
			found.Examples = append(found.Examples, contract.Example{Cluster: c.Key, Profile: profile.Key, Message: message})
		}
		findings = append(findings, found)
	}
	return findings
}

// clustersOfStage returns those that an overview is about, and whether it is about the stage at all.
func clustersOfStage(f fold.View, profile *fold.Profile, of api.Key) (clusters map[*fold.Cluster]int, concerned bool) {
	if of == (api.Key{}) || of == profile.Key {
		return profile.Positions, true
	}
	var members fold.Set
	if g := f.Totals.Groups[of]; g != nil {
		members = g.Members
	} else if c := f.Clusters.Get(of); c != nil {
		members = fold.Set{c: {}}
	}
	clusters = map[*fold.Cluster]int{}
	for c := range members {
		if at, has := profile.Positions[c]; has {
			clusters[c] = at
		}
	}
	return clusters, len(clusters) > 0
}
