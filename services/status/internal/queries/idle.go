package queries

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Idle lists, by worker, the clusters asked about whose work is done or has stopped. A worker probes the other clusters
// of its own accord.
var Idle = Question[contract.ProgressQuery, byWorker, byWorker]{"idle", partOfIdle, mergeIdle}

type byWorker = map[api.WorkerID][]api.Key

func partOfIdle(f fold.View, query contract.ProgressQuery) (byWorker, error) {
	selector, err := parseSelector(query.ClusterSelector)
	if err != nil {
		return nil, err
	}
	idle, s := byWorker{}, newScope(f, query)
	for _, c := range s.clusters() {
		worker := f.Roster.WorkerOf(c.Key)
		if worker == "" || c.Unreachable() != "" || !selector.Matches(labels.Set(c.Object.Labels)) {
			continue
		}
		b := s.backlogOf(c)
		moving := b.lines[fold.UrgencyWork]+b.lines[fold.UrgencyNote] > 0
		aboutToMove := b.lines[fold.UrgencyPending] > 0 && b.lines[fold.UrgencyFailure] == 0
		if b.units > 0 && !moving && !aboutToMove {
			idle[worker] = append(idle[worker], c.Key)
		}
	}
	return idle, nil
}

func mergeIdle(_ contract.ProgressQuery, _ basis, parts []byWorker) byWorker {
	idle := parts[0]
	for _, part := range parts[1:] {
		for worker, clusters := range part {
			idle[worker] = fold.SortedKeys(idle[worker], clusters)
		}
	}
	return idle
}
