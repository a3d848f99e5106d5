package promotions

import (
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
)

// FinishedProfiles returns the profiles that a promotion has once its first run has passed every stage.
func FinishedProfiles(promotion *catalog.Entry) []*catalog.Entry {
	spec := &promotion.Object.(*api.ClusterPromotion).Spec
	var run Run
	for _, stage := range spec.Stages {
		run.Stages = append(run.Stages, api.StageRun{Name: stage.Name, Revision: 1})
	}
	revision := &catalog.Entry{Object: &api.PromotionRevision{Spec: api.PromotionRevisionSpec{ProfileSpec: spec.ProfileSpec}}}
	return Profiles(promotion, run, func(api.Key) *catalog.Entry { return revision })
}
