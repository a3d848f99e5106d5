package promotions

import (
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Lookup returns a stored object, or nil.
type Lookup func(api.Key) *catalog.Entry

// Profiles returns the profiles that a run calls for. The lookup must have the revisions of its stages.
func Profiles(promotion *catalog.Entry, run Run, lookup Lookup) (profiles []*catalog.Entry) {
	name, stages := promotion.Object.GetName(), promotion.Object.(*api.ClusterPromotion).Spec.Stages
	add := func(s api.StageRun, spec api.ProfileSpec, ahead []wire.StageAhead, verifies bool) {
		staged := wire.Staged{Promotion: name, Stage: s.Name, Revision: s.Revision, Verifies: verifies, Bridged: promotion.Origin != nil, Ahead: ahead}
		profile := profileOf(staged, spec)
		tenancy.Stamp(profile.Object, api.TenantOf(promotion.Object))
		profiles = append(profiles, profile)
	}
	specOf := func(s api.StageRun, selector *metav1.LabelSelector) api.ProfileSpec {
		spec := lookup(api.RevisionKey(name, s.Revision)).Object.(*api.PromotionRevision).Spec.ProfileSpec
		spec.ClusterSelector = selector
		return spec
	}
	var earlier, all []wire.StageAhead
	for i, s := range run.Stages {
		selector := stages[i].ClusterSelector
		if s.Revision != 0 {
			add(s, specOf(s, selector), earlier, false)
		}
		if s.Verifies {
			add(s, verificationSpec(specOf(s, selector), stages[i].Soak(), api.StageProfile(name, s.Name)), earlier, true)
		}
		earlier = append(earlier, wire.StageAhead{Selector: selector})
		all = append(all, wire.StageAhead{Selector: selector, Shares: s.Revision == 0})
	}
	// A retired stage serves the clusters that no other profile of the promotion does.
	var retired []wire.StageAhead
	for _, s := range run.Retired {
		if stored := lookup(api.StageProfile(name, s.Name)); stored != nil {
			selector := stored.Object.(*api.Profile).Spec.ClusterSelector
			add(s, specOf(s, selector), slices.Concat(retired, all), false)
			retired = append(retired, wire.StageAhead{Selector: selector})
		}
	}
	return profiles
}

func profileOf(staged wire.Staged, spec api.ProfileSpec) *catalog.Entry {
	profile := api.New(api.KindClusterProfile).(*api.Profile)
	profile.Name, profile.Spec = api.StageProfile(staged.Promotion, staged.Stage).Name, spec
	profile.Labels = map[string]string{api.LabelPromotion: catalog.LabelValue(staged.Promotion)}
	profile.Annotations = map[string]string{api.AnnotationStage: staged.Stage, api.AnnotationPromotionRevision: strconv.Itoa(int(staged.Revision))}
	if staged.Verifies {
		profile.Name = api.VerificationProfile(staged.Promotion, staged.Stage).Name
		profile.Labels[api.LabelPromotionVerification] = "true"
		staged.Revision = 0
	}
	return &catalog.Entry{Object: profile, Memory: wire.Memory{Staged: &staged}}
}

// verificationSpec deploys a stage's test objects and then runs all its checks, whatever feature they name.
func verificationSpec(stage api.ProfileSpec, soak api.Soak, stageProfile api.Key) api.ProfileSpec {
	spec := api.ProfileSpec{
		ClusterSelector: stage.ClusterSelector, SyncMode: api.SyncContinuous, Tier: stage.Tier,
		ContinueOnConflict: stage.ContinueOnConflict, ContinueOnError: stage.ContinueOnError,
		PolicyRefs: soak.PreHealthCheckDeployment, ValidateHealths: slices.Clone(soak.PostDelayHealthChecks),
		DependsOn: []string{stageProfile.Name}, // A cluster that joins now is not tested before it has the add-ons.
	}
	if stage.SyncMode == api.SyncDryRun {
		spec.SyncMode = api.SyncDryRun
	}
	for i := range spec.ValidateHealths {
		spec.ValidateHealths[i].FeatureID = api.FeatureResources
	}
	return spec
}
