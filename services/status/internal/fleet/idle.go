package fleet

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Idle lists by worker the clusters in question that are done or have stopped. A worker probes the others of its own accord.
func (f *Fleet) Idle(query contract.ProgressQuery) (map[api.WorkerID][]api.Key, error) {
	selector, err := parseSelector(query.ClusterSelector)
	if err != nil {
		return nil, err
	}
	idle, scope := map[api.WorkerID][]api.Key{}, f.newScope(query)
	for _, m := range scope.members() {
		if f.worker(m) == "" || m.unreachable() || !selector.Matches(labels.Set(m.object.Labels)) {
			continue
		}
		var p contract.Progress
		open := f.addCluster(&p, m, scope, false).open
		moving := open[urgencyOfWork]+open[urgencyOfNotes] > 0 || open[urgencyOfPending] > 0 && open[urgencyOfFailures] == 0
		if p.Units > 0 && !moving {
			idle[f.worker(m)] = append(idle[f.worker(m)], m.key)
		}
	}
	return idle, nil
}
