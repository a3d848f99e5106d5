package fleettest

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// PromotionKey is that of the one promotion, and PromotedContent that of the ConfigMap which it reads.
var (
	PromotionKey    = api.Key{Kind: api.KindClusterPromotion, Name: "web"}
	PromotedContent = api.Key{Kind: api.KindConfigMap, Name: "w"}
)

// Promotion has the stages lab, with the clusters oslo and riga, and prod, which selects riga and rome.
func Promotion() *api.ClusterPromotion {
	stage := func(name string, clusters ...string) api.Stage {
		terms := []metav1.LabelSelectorRequirement{{Key: "name", Operator: metav1.LabelSelectorOpIn, Values: clusters}}
		return api.Stage{Name: name, ClusterSelector: &metav1.LabelSelector{MatchExpressions: terms}}
	}
	promotion := Object[*api.ClusterPromotion](PromotionKey)
	promotion.Spec.Stages = []api.Stage{stage("lab", "oslo", "riga"), stage("prod", "riga", "rome")}
	return promotion
}

// AddPromotion stores the promotion, its profiles and its clusters. All are Provisioned, and there is no run yet.
func (w *World) AddPromotion() {
	promotion := Promotion()
	change := ChangeOf(w.Desired.Stored()+1, promotion)
	var ahead []wire.StageAhead
	for _, stage := range promotion.Spec.Stages {
		profile := Object[*api.Profile](api.StageProfile(promotion.Name, stage.Name))
		profile.Spec.ClusterSelector = stage.ClusterSelector
		staged := &wire.Staged{Promotion: promotion.Name, Stage: stage.Name, Ahead: ahead}
		change.Put = append(change.Put, wire.Record{Object: wire.Canonical(profile), Memory: wire.Memory{Staged: staged}})
		ahead = append(ahead, wire.StageAhead{Selector: stage.ClusterSelector})
	}
	w.change(change)
	for cluster, profile := range map[string]string{"oslo": "web-lab", "riga": "web-lab", "rome": "web-prod"} {
		w.Add(cluster, w.Job(profile, PromotedContent.Name))
		w.Done(cluster, profile, PromotedContent.Name)
	}
}

// RunOf is the run of revision 2 at a step of the stage lab. The stage prod still has revision 1.
func RunOf(phase api.RunPhase, step api.StageStep) *api.PromotionRun {
	run, now := Object[*api.PromotionRun](api.Key{Kind: api.KindPromotionRun, Name: PromotionKey.Name}), metav1.NewTime(Now)
	run.Spec = api.PromotionRunSpec{Revision: 2, Phase: phase, Stage: "lab", Reads: []api.Key{PromotedContent}, Stages: []api.StageRun{
		{Name: "lab", Step: step, Revision: 2, GoodRevision: 1, Entered: now, Since: now},
		{Name: "prod", Step: api.StageWaiting, Revision: 1, GoodRevision: 1},
	}}
	run.Spec.Message = "revision 2 is " + string(step)
	return run
}
