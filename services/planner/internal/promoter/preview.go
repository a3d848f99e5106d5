package promoter

import (
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/derive/promotions"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// Concerned names the promotions that a change of some objects may revise. The resolver has not taken that change in.
func Concerned(resolver *resolve.Resolver, touched []api.Key) (names []string) {
	for _, key := range slices.Concat(touched, resolver.Surveying(touched)) {
		if key.Kind == api.KindClusterPromotion || key.Kind == api.KindPromotionRun {
			names = append(names, key.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Preview folds into a copy of the catalog the steps that some promotions would take before any cluster has reported.
// It also returns the objects that those touch. The resolver must be that copy's own.
func Preview(stored *catalog.Catalog, resolver *resolve.Resolver, pins LastFetch, names []string, now time.Time) (previews []contract.PromotionPreview, touched []api.Key, err error) {
	p := &Promoter{stored: stored, resolver: resolver, pins: pins, moved: map[api.Key]bool{}}
	before := map[string]promotions.Run{}
	for _, name := range names {
		before[name] = p.watchOf(name).run()
	}
	noTrace := func() string { return "" }
	for step := p.Revise(now, noTrace); step != nil; step = p.Revise(now, noTrace) {
		keys, err := stored.Fold(step.Change)
		if err != nil {
			return nil, nil, err
		}
		touched = append(touched, keys...)
	}
	for _, w := range p.watches {
		old, run := before[w.name], w.run()
		preview := contract.PromotionPreview{Promotion: w.name}
		if !sameStart(old, run) && run.Phase == api.RunProgressing {
			preview.Revision = run.Revision
		}
		for i, s := range run.Stages {
			preview.Stages = append(preview.Stages, contract.StagePreview{Name: s.Name, Clusters: len(w.members.ofStage[i]), Revision: old.StageNamed(s.Name).Revision})
		}
		previews = append(previews, preview)
	}
	return previews, touched, nil
}
