package admission

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/pkg/api"
)

func (p profileRules) checkPromotion(c *fields.Checker, promotion *api.ClusterPromotion) {
	at, spec := field.NewPath("spec"), &promotion.Spec
	if len(promotion.Name) > validation.LabelValueMaxLength {
		c.Refuse(field.NewPath("metadata", "name"), "a promotion's name has at most %d characters, since it is a label of its profiles", validation.LabelValueMaxLength)
	}
	p.checkPromoted(c, at.Child("profileSpec"), promotion)
	fields.OneOf(c, at.Child("onFailure"), spec.OnFailure, api.OnFailureHalt, api.OnFailureRollback)
	if len(spec.Stages) == 0 {
		c.Refuse(at.Child("stages"), "is required")
	}
	for i := range spec.Stages {
		stage, at := &spec.Stages[i], at.Child("stages").Index(i)
		checkStageName(c, at.Child("name"), promotion.Name, stage)
		checkStage(c, at, stage)
		p.checkStageTrigger(c, at.Child("trigger"), stage.Trigger, &spec.ProfileSpec)
	}
	fields.Distinct(c, at.Child("stages"), spec.Stages, "name", func(stage api.Stage) string { return stage.Name })
}

// checkPromoted checks profileSpec.
func (p profileRules) checkPromoted(c *fields.Checker, at *field.Path, promotion *api.ClusterPromotion) {
	const stagesChoose = "is a profile's field; in a promotion, each stage's clusterSelector chooses the clusters"
	profile := promotion.Spec.ProfileSpec
	if profile.ClusterSelector != nil {
		c.Refuse(at.Child("clusterSelector"), stagesChoose)
	}
	if len(profile.ClusterRefs) > 0 {
		c.Refuse(at.Child("clusterRefs"), stagesChoose)
	}
	if len(profile.SetRefs) > 0 {
		c.Refuse(at.Child("setRefs"), stagesChoose)
	}
	profile.ClusterSelector, profile.ClusterRefs, profile.SetRefs = nil, nil, nil
	// The rehearsal of `tender preflight` is a bridged promotion in DryRun.
	if profile.SyncMode == api.SyncDryRun && !p.bridged {
		c.Refuse(at.Child("syncMode"), "DryRun deploys nothing, so no stage could pass; `tender plan` shows what a promotion would do")
	}
	if profile.SyncMode == api.SyncOneTime {
		c.Refuse(at.Child("syncMode"), "OneTime keeps each cluster at its first revision, so no later one could pass a stage")
	}
	for _, stage := range promotion.Spec.Stages {
		if i := slices.Index(profile.DependsOn, api.StageProfile(promotion.Name, stage.Name).Name); i >= 0 {
			c.Refuse(at.Child("dependsOn").Index(i), "is the profile of the stage %s, which would depend on itself", stage.Name)
		}
	}
	p.checkProfileAt(c, at, &profile)
}

func checkStageName(c *fields.Checker, at *field.Path, promotion string, stage *api.Stage) {
	c.Required(at, stage.Name)
	if stage.Name == "" || !IsName(api.Key{Kind: api.KindClusterPromotion, Name: promotion}) {
		return
	}
	// It is the longer of the two names. A later edit of the trigger may call for it.
	if !IsName(api.VerificationProfile(promotion, stage.Name)) {
		c.Refuse(at, "%q gives no valid name for the stage's profiles; use lower-case letters, digits, - and ., with a letter or digit at the end, and at most %d of them",
			stage.Name, validation.DNS1123SubdomainMaxLength-len(api.VerificationProfile(promotion, "").Name))
	}
}

func checkStage(c *fields.Checker, at *field.Path, stage *api.Stage) {
	c.Selector(at.Child("clusterSelector"), stage.ClusterSelector)
	if stage.MaxFailures != nil && !isCountOrPercentage(*stage.MaxFailures) {
		c.Refuse(at.Child("maxFailures"), "must be a number of clusters, or a percentage from 0%% to 100%%")
	}
	if stage.Timeout != nil && stage.Timeout.Duration == 0 {
		c.Refuse(at.Child("timeout"), "must be more than 0s; leave it out for no limit")
	}
}

func (p profileRules) checkStageTrigger(c *fields.Checker, at *field.Path, trigger *api.StageTrigger, profile *api.ProfileSpec) {
	switch {
	case trigger == nil:
	case trigger.Auto != nil && trigger.Manual != nil:
		c.Refuse(at, "has both auto and manual; keep one")
	case trigger.Auto != nil:
		p.checkSoak(c, at.Child("auto"), trigger.Auto.Soak, profile)
		checkPromotionWindow(c, at.Child("auto", "promotionWindow"), trigger.Auto.PromotionWindow)
	case trigger.Manual != nil:
		p.checkSoak(c, at.Child("manual"), trigger.Manual.Soak, profile)
	case !c.Unreadable(at.Child("auto")) && !c.Unreadable(at.Child("manual")):
		c.Refuse(at, "needs auto or manual; write `manual: {}` for a gate with no settings")
	}
}

func (p profileRules) checkSoak(c *fields.Checker, at *field.Path, soak api.Soak, profile *api.ProfileSpec) {
	p.checkPolicyRefs(c, at.Child("preHealthCheckDeployment"), soak.PreHealthCheckDeployment)
	checks := at.Child("postDelayHealthChecks")
	checkChecks(c, checks, soak.PostDelayHealthChecks)
	used := map[api.Feature]bool{
		api.FeatureHelm:      len(profile.HelmCharts) > 0,
		api.FeatureKustomize: len(profile.KustomizationRefs) > 0,
		api.FeatureResources: len(profile.PolicyRefs)+len(soak.PreHealthCheckDeployment) > 0,
	}
	for i, check := range soak.PostDelayHealthChecks {
		if isUsed, isFeature := used[check.FeatureID]; isFeature && !isUsed {
			c.Refuse(checks.Index(i).Child("featureID"), "the check would never run, since neither profileSpec nor preHealthCheckDeployment deploys anything of the feature %s", check.FeatureID)
		}
	}
}

func checkPromotionWindow(c *fields.Checker, at *field.Path, window *api.PromotionWindow) {
	if window == nil {
		return
	}
	if window.TimeZone != "" {
		if _, err := clock.LoadZone(window.TimeZone); err != nil {
			c.Refuse(at.Child("timeZone"), "%v", err)
		}
	}
	for _, edge := range []struct{ name, expression string }{{"from", window.From}, {"to", window.To}} {
		if _, err := clock.ParseWindowEdge(edge.expression, ""); err != nil {
			c.Refuse(at.Child(edge.name), "%v", err)
		}
	}
}

// Warnings lists what is valid in the objects, and yet does not do what it seems to.
func Warnings(admitted []Admitted) (warnings Problems) {
	for _, each := range admitted {
		promotion, isPromotion := each.Object.(*api.ClusterPromotion)
		if !isPromotion {
			continue
		}
		last := len(promotion.Spec.Stages) - 1
		at := field.NewPath("spec", "stages").Index(last).Child("trigger")
		switch trigger := promotion.Spec.Stages[last].Trigger; {
		case trigger != nil && trigger.Manual != nil:
			at = at.Child("manual")
		case trigger != nil && trigger.Auto.PromotionWindow != nil:
			at = at.Child("auto", "promotionWindow")
		default:
			continue
		}
		warnings = append(warnings, Problem{
			Origin: each.Origin, Object: api.KeyOf(promotion), Field: at.String(),
			Message: "holds nothing back: a trigger guards the way out of a stage, and this is the last; to guard the way in, put it on the stage before",
		})
	}
	return warnings
}
