package state_test

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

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

// countedAfresh works out from the plans and reports what a profile's spread should say.
func countedAfresh(fleet *state.Fleet, profile api.Key) (clusters, queue []api.Key, slots int) {
	var others []api.Key
	for _, cluster := range state.Sorted(fleet.Plans) {
		if slices.ContainsFunc(fleet.Plans[cluster].Jobs, func(j wire.Job) bool { return j.Profile == profile || slices.Contains(j.DependsOn, profile) }) {
			clusters = append(clusters, cluster)
		}
		switch job, report := fleet.Job(profile, cluster), fleet.Report(cluster); {
		case job == nil:
		case job.Phase == wire.HasSlot:
			slots++
		case job.AwaitsSlot() && report != nil && slices.Contains(report.Failing, profile):
			queue = append(queue, cluster)
		case job.AwaitsSlot():
			others = append(others, cluster)
		}
	}
	return clusters, append(queue, others...), slots
}

func TestSpreadsAreWhatCountingAfreshGives(t *testing.T) {
	profiles := []api.Key{{Name: "p"}, {Name: "q"}, {Name: "r"}}
	some := rapid.SliceOfDistinct(rapid.SampledFrom(profiles), rapid.ID)
	clusters := rapid.Map(rapid.StringMatching("[a-f]"), key)
	incarnations := rapid.SampledFrom([]types.UID{"first", "second"})
	phases := rapid.SampledFrom([]wire.Phase{wire.AwaitsSlot, wire.Parked, wire.HasSlot, wire.Leaving})
	rapid.Check(t, func(t *rapid.T) {
		fleet := state.New()
		t.Repeat(map[string]func(*rapid.T){
			"plan": func(t *rapid.T) {
				plan := &wire.Plan{Cluster: clusters.Draw(t, "cluster"), Incarnation: incarnations.Draw(t, "incarnation")}
				for _, profile := range some.Draw(t, "jobs") {
					plan.Jobs = append(plan.Jobs, wire.Job{Profile: profile, Phase: phases.Draw(t, "phase"), DependsOn: some.Draw(t, "prerequisites")})
				}
				fleet.Put(plan.Cluster, plan)
			},
			"delete": func(t *rapid.T) { fleet.Put(clusters.Draw(t, "cluster"), nil) },
			"report": func(t *rapid.T) {
				fleet.Record(&wire.Report{Cluster: clusters.Draw(t, "cluster"), Incarnation: incarnations.Draw(t, "incarnation"), Failing: some.Draw(t, "failing")})
			},
			"": func(t *rapid.T) {
				for _, profile := range profiles {
					clusters, queue, slots := countedAfresh(fleet, profile)
					s := fleet.Spreads[profile]
					if (s != nil) != (clusters != nil) || (fleet.Queued[profile] != nil) != (queue != nil) {
						t.Fatalf("%s has the spread %+v, and should be on %v with the queue %v", profile, s, clusters, queue)
					}
					if s != nil && (s.Slots != slots || !slices.Equal(slices.Collect(s.Queue()), queue) || !slices.Equal(slices.SortedFunc(s.Clusters(), api.Key.Compare), clusters)) {
						t.Fatalf("%s has the spread %+v, want %v with the queue %v and %d slots", profile, s, clusters, queue, slots)
					}
				}
			},
		})
	})
}
