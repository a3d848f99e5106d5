package fold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Promotion is a stored promotion with its run. Every fold has the same ones.
type Promotion struct {
	Object *api.ClusterPromotion
	// Run has only a phase until the planner has stored one.
	Run api.PromotionRunSpec
	// Unplanned says that the run may know nothing of the promotion's last edit.
	Unplanned bool
}

// Promotion returns nil for one that is not stored.
func (d *Desired) Promotion(name string) *Promotion {
	key := api.Key{Kind: api.KindClusterPromotion, Name: name}
	object := catalog.Lookup[*api.ClusterPromotion](&d.Catalog, key)
	if object == nil {
		return nil
	}
	run := catalog.Lookup[*api.PromotionRun](&d.Catalog, api.Key{Kind: api.KindPromotionRun, Name: name})
	if run == nil {
		return &Promotion{Object: object, Run: api.PromotionRunSpec{Phase: api.RunProgressing}, Unplanned: true}
	}
	return &Promotion{Object: object, Run: run.Spec, Unplanned: d.Unplanned[key] != 0}
}

// Promotions lists them in order.
func (d *Desired) Promotions() (all []*Promotion) {
	for key := range d.Catalog.All(api.KindClusterPromotion) {
		all = append(all, d.Promotion(key.Name))
	}
	slices.SortFunc(all, func(a, b *Promotion) int { return strings.Compare(a.Object.Name, b.Object.Name) })
	return all
}

// Preparing reports whether a change has yet to become a revision.
func (p *Promotion) Preparing() bool { return p.Unplanned || p.Run.Fetching || p.Run.Revision == 0 }

// Failed reports whether the run has ended badly, with no other in sight.
func (p *Promotion) Failed() bool {
	return !p.Preparing() && (p.Run.Phase == api.RunHalted || p.Run.Phase == api.RunRolledBack)
}

// AwaitsApproval reports whether the run stands at a manual gate that is closed.
func (p *Promotion) AwaitsApproval() bool {
	return p.Run.Phase == api.RunProgressing && p.Run.StageNamed(p.Run.Stage).Step == api.StageAwaitingApproval
}

// Rests reports whether the run has completed, or has come as far as a gate or a window lets it.
func (p *Promotion) Rests() bool {
	awaitsWindow := p.Run.Phase == api.RunProgressing && p.Run.StageNamed(p.Run.Stage).Step == api.StageAwaitingWindow
	return !p.Preparing() && (p.Run.Phase == api.RunCompleted || p.AwaitsApproval() || awaitsWindow)
}

// Progress says where the run stands.
func (p *Promotion) Progress() contract.PromotionProgress {
	return contract.PromotionProgress{
		Promotion: p.Object.Name, Revision: p.Run.Revision, Phase: p.Run.Phase, Stage: p.Run.Stage, Step: p.Run.StageNamed(p.Run.Stage).Step,
		Preparing: p.Preparing(), Summary: fmt.Sprintf("%s: %s", api.KeyOf(p.Object), p.Describe()),
	}
}

// Describe says what the run waits for, or how it has ended.
func (p *Promotion) Describe() string {
	switch {
	case p.Unplanned:
		return "no planner has taken the last change up yet"
	case p.Preparing():
		return "the content of the next revision is being fetched"
	}
	return p.Run.Message
}

// Profiles lists those that the promotion has or may get.
func (p *Promotion) Profiles() (keys []api.Key) {
	for _, stage := range p.Object.Spec.Stages {
		keys = append(keys, api.StageProfile(p.Object.Name, stage.Name), api.VerificationProfile(p.Object.Name, stage.Name))
	}
	return keys
}
