package queries

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// explainStage adds nothing for a profile that no promotion has generated.
func explainStage(f fold.View, e *contract.Explanation, c *fold.Cluster) {
	profile := catalog.Lookup[*api.Profile](&f.Desired.Catalog, e.Profile)
	if profile == nil || e.Profile.Kind != api.KindClusterProfile {
		return
	}
	p := f.Desired.Promotion(profile.Labels[api.LabelPromotion])
	if p == nil {
		return
	}
	stage := p.Run.StageNamed(profile.Annotations[api.AnnotationStage])
	summary := fmt.Sprintf("the stage %s of %s has revision %d; %s", stage.Name, api.KeyOf(p.Object), stage.Revision, p.Describe())
	if stage.Revision == 0 {
		summary = fmt.Sprintf("the stage %s of %s keeps what it has; %s", stage.Name, api.KeyOf(p.Object), p.Describe())
	}
	e.Stage = &contract.StageExplanation{Name: stage.Name, Step: stage.Step, Revision: stage.Revision, Run: p.Progress(), Summary: summary}
	if first := firstStageOf(p.Object, c); e.Match.Matches && first != "" && first != stage.Name {
		e.Match.Matches = false
		e.Match.Reason += fmt.Sprintf(", but the cluster belongs to the stage %s, which is the first that selects it", first)
	}
}

func firstStageOf(promotion *api.ClusterPromotion, c *fold.Cluster) string {
	for _, stage := range promotion.Spec.Stages {
		selector, err := metav1.LabelSelectorAsSelector(stage.ClusterSelector)
		if err == nil && !selector.Empty() && selector.Matches(labels.Set(c.Object.Labels)) {
			return stage.Name
		}
	}
	return ""
}
