package match

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
)

// runOf is empty for a promotion that has no run.
func (m *Profiles) runOf(promotion string) *api.PromotionRunSpec {
	if run := catalog.Lookup[*api.PromotionRun](m.stored, api.Key{Kind: api.KindPromotionRun, Name: promotion}); run != nil {
		return &run.Spec
	}
	return &api.PromotionRunSpec{}
}

// Prerequisite returns the profile that a dependsOn brings to a cluster, or nil. A stage's profile goes only to the
// stage's own clusters, or its revision would pass by the gates. Nobody brings another owner's, or a tenant's roles.
func (m *Profiles) Prerequisite(key api.Key, owner api.Tenant) *catalog.Profile {
	if p := m.byKey[key]; p != nil && p.Staged == nil && p.Tenant == owner && p.RolesOf.IsZero() {
		return p
	}
	return nil
}

// StandsIn reports whether a cluster keeps a stage's profile that no longer selects it, since its own stage has no profile yet.
func (m *Profiles) StandsIn(profile api.Key, cluster *api.Cluster) bool {
	p := m.byKey[profile]
	if p == nil || p.Staged == nil || p.Staged.Verifies {
		return false
	}
	promotion := catalog.Lookup[*api.ClusterPromotion](m.stored, api.Key{Kind: api.KindClusterPromotion, Name: p.Staged.Promotion})
	for i := 0; promotion != nil && i < len(promotion.Spec.Stages); i++ {
		if stage := &promotion.Spec.Stages[i]; catalog.ClusterSelector(stage.ClusterSelector).Matches(labels.Set(cluster.Labels)) {
			return m.runOf(promotion.Name).StageNamed(stage.Name).Revision == 0
		}
	}
	return false
}

// StandIns lists the profiles of a promotion for which StandsIn may be true.
func (m *Profiles) StandIns(promotion string) (profiles []api.Key) {
	run := m.runOf(promotion)
	if slices.ContainsFunc(run.Stages, func(s api.StageRun) bool { return s.Revision == 0 }) {
		for _, s := range slices.Concat(run.Stages, run.Retired) {
			profiles = append(profiles, api.StageProfile(promotion, s.Name))
		}
	}
	return profiles
}

// SpareSlots is how many slots a stage's profile gets beyond maxUpdate, for those that tolerated failures hold.
func (m *Profiles) SpareSlots(profile api.Key) int {
	staged := m.byKey[profile].Staged
	if staged == nil {
		return 0
	}
	return m.runOf(staged.Promotion).StageNamed(staged.Stage).SpareSlots
}
