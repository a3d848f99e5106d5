package catalog

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/wire"
)

// stageAhead is a wire.StageAhead, parsed.
type stageAhead struct {
	selector labels.Selector
	shares   bool
}

// stagesAhead is empty for a profile that no promotion has generated.
func stagesAhead(staged *wire.Staged) (ahead []stageAhead) {
	if staged == nil {
		return nil
	}
	for _, stage := range staged.Ahead {
		ahead = append(ahead, stageAhead{ClusterSelector(stage.Selector), stage.Shares})
	}
	return ahead
}

// yields reports whether a cluster with these labels belongs to another stage of the profile's promotion.
func (p *Profile) yields(cluster labels.Set) bool {
	for _, stage := range p.ahead {
		if stage.selector.Matches(cluster) {
			return !stage.shares
		}
	}
	return false
}
