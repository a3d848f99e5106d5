package promoter

import (
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
)

// members knows which stage of one promotion each cluster belongs to.
type members struct {
	selectors []labels.Selector
	places    map[api.Key]place
	// ofStage has each stage's clusters, and counts how many clusters are in each place.
	ofStage []map[api.Key]bool
	counts  map[place]int
}

// place has the indexes of the first two stages that select a cluster, or -1.
type place struct{ stage, alsoIn int }

func newMembers(stages []api.Stage) *members {
	m := &members{places: map[api.Key]place{}, counts: map[place]int{}}
	for _, stage := range stages {
		m.selectors = append(m.selectors, catalog.ClusterSelector(stage.ClusterSelector))
		m.ofStage = append(m.ofStage, map[api.Key]bool{})
	}
	return m
}

// put files a cluster, whose entry is nil if it is deleted, and reports whether it is in any stage.
func (m *members) put(cluster api.Key, entry *catalog.Entry) bool {
	if old, known := m.places[cluster]; known {
		delete(m.places, cluster)
		delete(m.ofStage[old.stage], cluster)
		m.counts[old]--
	}
	at := place{-1, -1}
	for i := 0; entry != nil && i < len(m.selectors) && at.alsoIn < 0; i++ {
		switch {
		case !m.selectors[i].Matches(labels.Set(entry.Object.GetLabels())):
		case at.stage < 0:
			at.stage = i
		default:
			at.alsoIn = i
		}
	}
	if at.stage < 0 {
		return false
	}
	m.places[cluster], m.ofStage[at.stage][cluster] = at, true
	m.counts[at]++
	return true
}

// warnings name no count, so that a cluster's coming or going seldom changes the run.
func (m *members) warnings(stages []api.Stage) (warnings []string) {
	for i, stage := range stages {
		if len(m.ofStage[i]) == 0 {
			warnings = append(warnings, fmt.Sprintf("stage %s has no clusters, so it passes with nothing tested", stage.Name))
		}
		for later := i + 1; later < len(stages); later++ {
			if m.counts[place{i, later}] > 0 {
				warnings = append(warnings, fmt.Sprintf("stages %s and %s select some of the same clusters, which belong to %[1]s", stage.Name, stages[later].Name))
			}
		}
	}
	return warnings
}
