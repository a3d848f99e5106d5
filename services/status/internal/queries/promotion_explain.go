package queries

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// explainStage adds nothing for a profile that no promotion has generated.
func explainStage(f fold.View, e *contract.Explanation, c *fold.Cluster) {
	entry := f.Desired.Catalog.Get(e.Profile)
	if entry == nil || entry.Staged == nil {
		return
	}
	p := f.Desired.Promotion(entry.Staged.Promotion)
	if p == nil {
		return
	}
	stage := p.Run.StageNamed(entry.Staged.Stage)
	summary := fmt.Sprintf("the stage %s of %s has revision %d; %s", stage.Name, api.KeyOf(p.Object), stage.Revision, p.Describe())
	if stage.Revision == 0 {
		summary = fmt.Sprintf("the stage %s of %s keeps what it has; %s", stage.Name, api.KeyOf(p.Object), p.Describe())
	}
	e.Stage = &contract.StageExplanation{Name: stage.Name, Step: stage.Step, Revision: stage.Revision, Run: p.Progress(), Summary: summary}
	first := slices.IndexFunc(p.Object.Spec.Stages, func(s api.Stage) bool {
		return catalog.ClusterSelector(s.ClusterSelector).Matches(labels.Set(c.Object.Labels))
	})
	if !e.Match.Matches && first >= 0 && p.Object.Spec.Stages[first].Name != stage.Name {
		e.Match.Reason = fmt.Sprintf("the cluster belongs to the stage %s, which is the first that selects it", p.Object.Spec.Stages[first].Name)
	}
}
