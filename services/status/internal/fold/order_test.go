package fold_test

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// subject is the messages of one subject, in order.
type subject []func(*fold.Fleet)

func drawSubjects(t *rapid.T, w *fleettest.World) (subjects []subject) {
	some := func(draw func(i int) func(*fold.Fleet)) {
		var messages subject
		for i := range rapid.IntRange(1, 3).Draw(t, "messages") {
			messages = append(messages, draw(i+1))
		}
		subjects = append(subjects, messages)
	}
	jobs := []wire.Job{w.Job("cni", "c"), fleettest.After(w.Job("app", "a", "web/nginx"), "cni")}
	states := []api.State{api.StateProvisioning, api.StateProvisioned, api.StateProvisioned, api.StateFailed, api.StateRemoved}
	stored := fleettest.ChangeOf(1, fleettest.ProbedCluster("one"), fleettest.ProbedCluster("two"), fleettest.Object[*api.Profile](fleettest.ProfileKey("app")))
	subjects = append(subjects, subject{func(f *fold.Fleet) { w.OK(f.Change(stored)) }}, subject{func(f *fold.Fleet) { f.Desired.Mark(&wire.Mark{Change: 1}) }})
	for _, cluster := range []string{"one", "two"} {
		// Two shards, whose plans have odd and even versions.
		for shard := range 2 {
			some(func(i int) func(*fold.Fleet) {
				plan := fleettest.PlanOf(cluster, slices.Clone(jobs[:rapid.IntRange(0, 2).Draw(t, "jobs")])...)
				plan.Version = wire.PlanVersion(2*i + shard)
				if last := len(plan.Jobs) - 1; last >= 0 {
					plan.Jobs[last].Phase = rapid.SampledFrom([]wire.Phase{wire.Active, wire.Leaving}).Draw(t, "phase")
				}
				return func(f *fold.Fleet) { f.Plan(plan) }
			})
		}
		some(func(int) func(*fold.Fleet) {
			report := rapid.SampledFrom([]*wire.Report{
				fleettest.ReportOf(cluster, fleettest.Reachable), fleettest.ReportOf(cluster, fleettest.Unreachable), {Cluster: fleettest.ClusterKey(cluster), Incarnation: "earlier", Gone: true},
			}).Draw(t, "report")
			return func(f *fold.Fleet) { f.Report(report) }
		})
		for _, unit := range [][2]string{{"cni", "c"}, {"app", "a"}, {"app", "web/nginx"}} {
			some(func(int) func(*fold.Fleet) {
				o := fleettest.OutcomeOf(cluster, unit[0], unit[1], rapid.SampledFrom(states).Draw(t, "state"))
				o.Incarnation = rapid.SampledFrom([]types.UID{o.Incarnation, o.Incarnation, "earlier"}).Draw(t, "incarnation")
				return func(f *fold.Fleet) { f.Outcome(o) }
			})
		}
	}
	return subjects
}

func everything(w *fleettest.World) string {
	text := string(wire.Canonical(w.Progress(contract.ProgressQuery{})))
	for _, kind := range []api.Kind{api.KindClusterProfile, api.KindCluster, api.KindClusterSummary, api.KindClusterConfiguration} {
		text += "\n" + string(wire.Canonical(w.List(contract.ListQuery{Kind: kind})))
	}
	return text
}

// A replica that starts late reads only the last message of each subject. It must agree with one that read them all.
func TestRepeatsAndTheOrderOfSubjectsChangeNothing(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		late, early := fleettest.New(t), fleettest.New(t)
		subjects := drawSubjects(r, late)
		early.Revisions = late.Revisions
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
				early.Settle()
			}
		}
		got, want := everything(early), everything(late)
		if got != want {
			r.Fatalf("the early replica says\n%s\nand the late one\n%s", got, want)
		}
	})
}

func TestARevisionThatWasMissingIsAskedForAgain(t *testing.T) {
	w := fleettest.New(t)
	job := w.Job("app", "a")
	revision := w.Revisions[job.Revision]
	delete(w.Revisions, job.Revision)
	w.Add("prod", job)
	w.Done("prod", "app", "a")
	fleettest.Same(t, w.Summary("app-sveltos-prod").State, api.StatePending)
	w.Revisions[job.Revision] = revision
	fleettest.Same(t, w.Summary("app-sveltos-prod").State, api.StateProvisioned)
	w.RetryRevisions()
	if w.Behind() {
		t.Error("a cluster that nothing touched is to be assessed again")
	}
}
