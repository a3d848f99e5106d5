package deployer_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer"
)

// A release that is tried again, since its answer was lost, finds the store as this test leaves it.
func TestAReleaseLeavesTheNextWorkersClaimAlone(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server := natstest.Start(t)
	b, err := store.Open(ctx, natstest.Connect(t, server), "test")
	must(err)
	cluster := func(name string) api.Key { return api.Key{Kind: api.KindCluster, Namespace: "default", Name: name} }
	want := map[api.Key]api.WorkerID{cluster("a"): "", cluster("b"): "next", cluster("c"): "", cluster("d"): ""}
	for key := range want {
		plan := wire.Plan{Cluster: key, Incarnation: "1", Shard: api.DefaultShard, Version: 1, Access: wire.Access{Problem: "it has no kubeconfig"}}
		must(b.Publish(ctx, bus.Compose(ctx, b, wire.PlanSubject(plan.Shard, key), wire.TypePlan, plan)))
	}

	config := deployer.Config{Conn: natstest.Connect(t, server), Log: slog.New(slog.DiscardHandler)}
	serving, stop := context.WithCancel(ctx)
	var worker sync.WaitGroup
	defer worker.Wait()
	defer stop()
	worker.Go(func() { _ = deployer.Run(serving, config) })
	for key := range want {
		for report := (bus.Message{}); report.Sequence == 0; time.Sleep(10 * time.Millisecond) {
			report, err = b.Last(ctx, bus.Outcomes, wire.ReportSubject(key))
			must(err)
		}
	}
	must(b.Publish(ctx, bus.Compose(ctx, b, wire.ClaimSubject(cluster("b")), wire.TypeClaim, wire.Claim{Cluster: cluster("b"), Worker: "next"})))
	stop()
	worker.Wait()

	for key, holder := range want {
		claim, _, err := bus.LastOf[wire.Claim](ctx, b, bus.Outcomes, wire.ClaimSubject(key))
		must(err)
		if claim.Worker != holder {
			t.Errorf("%s is claimed by %q, want %q", key, claim.Worker, holder)
		}
	}
}
