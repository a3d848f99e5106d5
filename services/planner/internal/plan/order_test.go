package plan_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

func inTurn(name, order string) string {
	return strings.Replace(cluster(name, "env: prod", ""), "metadata: {", fmt.Sprintf("metadata: {annotations: {%s: %q}, ", api.AnnotationRolloutOrder, order), 1)
}

// orderedWorld has the clusters d, b, c and a, in that order.
func orderedWorld(t *testing.T) *world {
	w := newWorld(t)
	w.addClusters("a", "b", "c", "d")
	w.apply(inTurn("a", "10"), inTurn("c", "9"), inTurn("d", "-1"), configMap("kit", "1"))
	return w
}

func TestSlotsGoByTheRolloutOrder(t *testing.T) {
	w := orderedWorld(t)
	w.apply(profile("web", onProd, uses("kit"), "maxUpdate: 1"))
	w.expect("d", "web[slot]", "b", "web[awaits slot]")
	w.report("d", true, "web")
	w.expect("b", "web[slot]", "a", "web[awaits slot]", "c", "web[awaits slot]")

	// An edit of the order reaches the rollout that is under way.
	w.apply(inTurn("a", "8"))
	w.report("b", true, "web")
	w.expect("a", "web[slot]", "c", "web[awaits slot]")
}

func TestANewPlannerKeepsTheOrderWhicheverReportItReadsFirst(t *testing.T) {
	w := orderedWorld(t)
	w.resolver = resolve.New(&w.stored, noPins{})
	w.fleet = plan.NewFleet(&w.stored, w.resolver, guard.Config{Limit: w.limit, Revision: w.revision}, maps.Clone(w.plans))
	w.apply(profile("web", onProd, uses("kit"), "maxUpdate: 1"))
	for _, name := range []string{"a", "c", "b", "d"} {
		w.report(name, true)
	}
	w.expect("d", "web[slot]", "a", "web[awaits slot]")
}

func TestAPreviewHasTheTurns(t *testing.T) {
	w := orderedWorld(t)
	draft := change.New(&w.stored, w.now)
	draft.Apply(stream([]string{profile("web", onProd, uses("kit"), "maxUpdate: 50%"), profile("free", onProd, uses("other"))}), "")
	accepted, _ := draft.Finish()
	after := w.stored.Clone()
	touched, err := after.Fold(accepted)
	if err != nil {
		t.Fatal(err)
	}
	w.resolver = resolve.New(after, noPins{})
	got := w.fleet.Snapshot(touched).Preview(after, w.resolver, guard.Config{Limit: w.limit, Revision: w.revision}, w.now).Turns
	want := []contract.Turns{{
		Profile: api.Key{Kind: api.KindClusterProfile, Name: "web"}, AtOnce: 2,
		Clusters: []api.Key{clusterKey("d"), clusterKey("b"), clusterKey("c"), clusterKey("a")},
	}}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the turns are %v, want %v", got, want)
	}
}
