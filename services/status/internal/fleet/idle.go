package fleet

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Idle lists by worker the clusters in question that are done. A worker probes the others of its own accord.
func (f *Fleet) Idle(query wire.ProgressQuery) (map[wire.WorkerID][]api.Key, error) {
	selector, err := parseSelector(query.ClusterSelector)
	if err != nil {
		return nil, err
	}
	idle, scope := map[wire.WorkerID][]api.Key{}, f.newScope(query)
	for _, m := range scope.members() {
		if f.worker(m) == "" || m.unreachable() || !selector.Matches(labels.Set(m.object.Labels)) {
			continue
		}
		var p wire.Progress
		if b := f.addCluster(&p, m, scope, false); p.Units > 0 && b.open == [urgencies]int32{} {
			idle[f.worker(m)] = append(idle[f.worker(m)], m.key)
		}
	}
	return idle, nil
}
