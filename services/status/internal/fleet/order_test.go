package fleet_test

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleet"
)

// subject is the messages of one subject, in order.
type subject []func(*fleet.Fleet)

func drawSubjects(t *rapid.T, w *world) (subjects []subject) {
	some := func(draw func(i int) func(*fleet.Fleet)) {
		var messages subject
		for i := range rapid.IntRange(1, 3).Draw(t, "messages") {
			messages = append(messages, draw(i+1))
		}
		subjects = append(subjects, messages)
	}
	jobs := []wire.Job{w.job("cni", "c"), after(w.job("app", "a", "web/nginx"), "cni")}
	states := []api.State{api.StateProvisioning, api.StateProvisioned, api.StateProvisioned, api.StateFailed, api.StateRemoved}
	stored := changeOf(1, probedCluster("one"), probedCluster("two"), object[*api.Profile](profileKey("app")))
	subjects = append(subjects, subject{func(f *fleet.Fleet) { w.ok(f.Change(stored)) }}, subject{func(f *fleet.Fleet) { f.Mark(&wire.Mark{Change: 1}) }})
	for _, cluster := range []string{"one", "two"} {
		// Two shards, whose plans have odd and even versions.
		for shard := range 2 {
			some(func(i int) func(*fleet.Fleet) {
				plan := planOf(cluster, slices.Clone(jobs[:rapid.IntRange(0, 2).Draw(t, "jobs")])...)
				plan.Version = wire.PlanVersion(2*i + shard)
				if last := len(plan.Jobs) - 1; last >= 0 {
					plan.Jobs[last].Phase = rapid.SampledFrom([]wire.Phase{wire.Active, wire.Leaving}).Draw(t, "phase")
				}
				return func(f *fleet.Fleet) { f.Plan(plan) }
			})
		}
		some(func(int) func(*fleet.Fleet) {
			report := rapid.SampledFrom([]*wire.Report{
				reportOf(cluster, reachable), reportOf(cluster, unreachable), {Cluster: clusterKey(cluster), Incarnation: "earlier", Gone: true},
			}).Draw(t, "report")
			return func(f *fleet.Fleet) { f.Report(report) }
		})
		for _, unit := range [][2]string{{"cni", "c"}, {"app", "a"}, {"app", "web/nginx"}} {
			some(func(int) func(*fleet.Fleet) {
				o := outcomeOf(cluster, unit[0], unit[1], rapid.SampledFrom(states).Draw(t, "state"))
				o.Incarnation = rapid.SampledFrom([]types.UID{o.Incarnation, o.Incarnation, "earlier"}).Draw(t, "incarnation")
				return func(f *fleet.Fleet) { f.Outcome(o) }
			})
		}
	}
	return subjects
}

func (w *world) everything() string {
	text := string(wire.Canonical(w.progress(contract.ProgressQuery{})))
	for _, kind := range []api.Kind{api.KindClusterProfile, api.KindCluster, api.KindClusterSummary, api.KindClusterConfiguration} {
		text += "\n" + string(wire.Canonical(w.list(contract.ListQuery{Kind: kind})))
	}
	return text
}

// A replica that starts late reads only the last message of each subject. It must agree with one that heard them all.
func TestRepeatsAndTheOrderOfSubjectsChangeNothing(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		late, early := newWorld(t), newWorld(t)
		subjects := drawSubjects(r, late)
		early.revisions = late.revisions
		for _, messages := range subjects {
			messages[len(messages)-1](late.Fleet)
		}
		for len(subjects) > 0 {
			i := rapid.IntRange(0, len(subjects)-1).Draw(r, "subject")
			for range rapid.IntRange(1, 2).Draw(r, "deliveries") {
				subjects[i][0](early.Fleet)
			}
			subjects[i] = subjects[i][1:]
			if len(subjects[i]) == 0 {
				subjects = slices.Delete(subjects, i, i+1)
			}
			if rapid.Bool().Draw(r, "queried") {
				early.assess()
			}
		}
		got, want := early.everything(), late.everything()
		if got != want {
			r.Fatalf("the early replica says\n%s\nand the late one\n%s", got, want)
		}
	})
}
