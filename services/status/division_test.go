package status_test

import (
	"fmt"
	"testing"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// probedClusters stores clusters with a plan each, as change 1.
func (s *testStore) probedClusters(count int) (keys []api.Key) {
	change := wire.Change{Number: 1}
	for i := range count {
		cluster := named(api.KindCluster, fmt.Sprint("c", i))
		change.Put, keys = append(change.Put, wire.Record{Object: wire.Canonical(cluster)}), append(keys, api.KeyOf(cluster))
	}
	write(s, wire.ChangeSubject(1), wire.TypeChange, change)
	for _, key := range keys {
		write(s, wire.PlanSubject(api.DefaultShard, key), wire.TypePlan, wire.Plan{Cluster: key, Probed: true})
	}
	s.mark(1)
	return keys
}

func (s *testStore) probe(connection wire.Connection, keys ...api.Key) {
	var reports []bus.Message
	for _, key := range keys {
		reports = append(reports, bus.Compose(s.Context(), s.bus, wire.ReportSubject(key), wire.TypeReport, wire.Report{Cluster: key, Connection: connection}))
	}
	s.ok(s.bus.Publish(s.Context(), reports...))
}

func TestAnswersStayWholeAndFreshAsReplicasComeAndGo(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	keys := s.probedClusters(40)
	var stops []func()
	for i, key := range keys {
		switch i {
		case 0, 5, 10, 30:
			stops = append(stops, s.startReplica())
		case 20, 35:
			stops[0]()
			stops = stops[1:]
		}
		s.probe(wire.Connection{Failures: 1, Message: "refused"}, key)
		overview, err := client.Ask(t.Context(), s.client, contract.AskOverview, contract.OverviewQuery{})
		s.ok(err)
		if overview.Clusters.Total != len(keys) || overview.Clusters.Unreachable != i+1 {
			t.Fatalf("after %d reports: %+v", i+1, overview.Clusters)
		}
	}
}

func TestALongPollEndsWithNewsInAnyShare(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	keys := s.probedClusters(8)
	for range 3 {
		s.startReplica()
	}
	position := s.progress(contract.Freshness{}).Position
	for _, key := range keys {
		answered := make(chan contract.Progress)
		go func() {
			progress, err := s.client.Progress(t.Context(), contract.ProgressQuery{Freshness: contract.Freshness{After: position}})
			if err != nil {
				t.Error(err)
			}
			answered <- progress
		}()
		s.probe(wire.Connection{Reachable: true}, key)
		next := (<-answered).Position
		if next.Outcomes != position.Outcomes+1 {
			t.Fatalf("the poll after %v ended at %v", position, next)
		}
		position = next
	}
}

func TestTheSameNewsInAllSharesIsOneNotice(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	keys := s.probedClusters(30)
	stopLeader := s.startReplica()
	s.startReplica()
	s.startReplica()
	s.probe(wire.Connection{Failures: 3, Message: "refused"}, keys...)
	s.wantNotices("30 clusters went down: refused")
	stopLeader()
	s.probe(wire.Connection{Reachable: true}, keys...)
	s.wantNotices("30 clusters went down: refused", "30 clusters came back")
}
