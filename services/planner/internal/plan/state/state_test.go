package state_test

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

func key(name string) api.Key { return api.Key{Kind: api.KindCluster, Name: name} }

func TestPutNamesTheClustersWhoseTwinsComeAndGo(t *testing.T) {
	fleet := state.New()
	for _, step := range []struct{ cluster, server, affected string }{
		{"a", "one", ""}, {"b", "two", ""}, {"c", "one", "a"}, {"d", "one", ""}, {"d", "", ""}, {"c", "two", "ab"}, {"c", "two", ""},
	} {
		affected := ""
		for _, cluster := range fleet.Put(key(step.cluster), &wire.Plan{Cluster: key(step.cluster), Server: types.UID(step.server)}) {
			affected += cluster.Name
		}
		if affected != step.affected {
			t.Errorf("moving %s to %q affects %q, want %q", step.cluster, step.server, affected, step.affected)
		}
	}
}

func TestASpreadFollowsThePlans(t *testing.T) {
	fleet, web, base := state.New(), api.Key{Name: "web"}, api.Key{Name: "base"}
	for name, phase := range map[string]wire.Phase{"a": wire.HasSlot, "b": wire.AwaitsSlot, "c": wire.Leaving} {
		fleet.Put(key(name), &wire.Plan{Cluster: key(name), Jobs: []wire.Job{{Profile: web, Phase: phase, DependsOn: []api.Key{base}}}})
	}
	if s := fleet.Spreads[web]; s.Staying != 2 || s.Slots != 1 || !slices.Equal(slices.Collect(s.Queue()), []api.Key{key("b")}) {
		t.Errorf("the spread is %+v", s)
	}
	if s := fleet.Spreads[base]; len(slices.Collect(s.Clusters())) != 3 || s.Staying != 0 {
		t.Errorf("the spread of a prerequisite with no job is %+v", s)
	}
	for _, cluster := range state.Sorted(fleet.Plans) {
		fleet.Put(cluster, nil)
	}
	if len(fleet.Spreads) > 0 {
		t.Errorf("with no plan the spreads are %v", fleet.Spreads)
	}
}
