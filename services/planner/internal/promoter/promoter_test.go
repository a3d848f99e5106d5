package promoter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/promoter"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

const (
	manual    = "trigger: {manual: {}}"
	soak      = "trigger: {auto: {delay: 1h}}"
	rollback  = "onFailure: Rollback"
	completed = "1 Completed prod Passed"
)

// seasoned has taken v1 through the stages dev and prod, and has then given dev some fields.
func seasoned(t *testing.T, fields string, dev ...string) *world {
	t.Helper()
	w := newWorld(t, "dev", "prod")
	w.apply(promotion(refs("kit"), "", stage("dev"), stage("prod")))
	w.expect("1 Progressing dev Deploying", "dev=v1 prod=")
	w.ready("dev", "prod")
	w.apply(promotion(refs("kit"), fields, stage("dev", dev...), stage("prod")))
	w.expect(completed, "dev=v1 prod=v1")
	return w
}

func (w *world) expectMessage(want string) {
	w.t.Helper()
	if got := w.run().Message; !strings.Contains(got, want) {
		w.t.Fatalf("the run says %q, want %q", got, want)
	}
}

func TestAnEditOfContentGoesThroughTheStages(t *testing.T) {
	w := seasoned(t, "", manual)
	before := w.published
	w.apply(configMap("kit", "v2"))
	w.ready("dev")
	w.restart()
	w.pass(time.Minute)
	w.expect("2 Progressing dev AwaitingApproval", "dev=v2 prod=v1")
	w.send(contract.TypePromote, `{"promotion": "web", "stage": "dev", "revision": 2}`)
	w.expect("2 Progressing prod Deploying", "dev=v2 prod=v2")
	if published := w.published - before; published != 2 {
		t.Errorf("the run has published %d plans for two clusters", published)
	}
	run := w.run()
	if last := run.History[1]; last.Cause != "ConfigMap default/kit changed" || last.Author != "admin" {
		t.Errorf("the history says %+v", last)
	}
	if trace := w.plans[change.ClusterKey("", "prod")].Jobs[0].Trace; trace == "" || trace != run.Trace {
		t.Errorf("the second stage has the trace %q, and the run %q", trace, run.Trace)
	}
}

func TestAnEditThatChangesNoResultStartsNoRun(t *testing.T) {
	w := seasoned(t, "")
	w.send(contract.TypeLabel, string(wire.Canonical(contract.MetadataEdit{Object: w.run().Reads[0], Set: map[string]string{"team": "a"}})))
	w.restart()
	w.expect(completed, "dev=v1 prod=v1")
}

func TestOnlyRevisionsThatMayBeNeededAreKept(t *testing.T) {
	w := seasoned(t, "")
	for i := range 5 {
		w.apply(configMap("kit", fmt.Sprint("v", i+2)))
		w.ready("dev", "prod")
	}
	if kept := w.stored.Count(api.KindPromotionRevision); kept != 2 {
		t.Errorf("%d revisions are kept, want the last and the one before", kept)
	}
}

func TestAClusterThatJoinsGetsWhatItsStageHas(t *testing.T) {
	w := seasoned(t, "", manual)
	w.apply(configMap("kit", "v2"))
	w.apply(cluster("late", "prod"))
	w.expect("2 Progressing dev Deploying", "dev=v2 late=v1 prod=v1")
}

func TestContentThatOnlyANewClusterReadsIsPinnedWithNoRun(t *testing.T) {
	w := newWorld(t, "dev", "prod")
	w.apply(configMap("dev", "d1"), configMap("prod", "p1"), promotion(refs("{{ .Cluster.metadata.name }}"), "", stage("dev"), stage("prod")))
	w.ready("dev", "prod")
	w.apply(configMap("late", "l1"), cluster("late", "prod"))
	w.expect(completed, "dev=d1 late=l1 prod=p1")
	w.apply(promotion(refs("{{ .Cluster.metadata.name }}"), "", stage("dev", manual), stage("prod")), configMap("late", "l2"))
	w.restart()
	w.expect("2 Progressing dev AwaitingApproval", "dev=d1 late=l1 prod=p1")
}

func TestBadContentIsRolledBackAndNotTriedAgain(t *testing.T) {
	w := seasoned(t, rollback)
	w.apply(configMap("kit", "bad"))
	w.report("dev", broken)
	w.expect("2 RollingBack dev RollingBack", "dev=v1 prod=v1")
	w.ready("dev")
	w.restart()
	w.expect("2 RolledBack dev RolledBack", "dev=v1 prod=v1")
	w.expectMessage("cluster default/dev: it is broken")
	w.apply(configMap("kit", "v3"))
	w.ready("dev", "prod")
	w.apply(configMap("kit", "bad"))
	w.expect("4 RolledBack dev Waiting", "dev=v3 prod=v3")
	w.expectMessage("the same as revision 2")
	w.send(contract.TypeRetry, string(wire.Canonical(api.Scope{Profile: api.StageProfile("web", "dev")})))
	w.expect("4 Progressing dev Deploying", "dev=bad prod=v3")
}

func TestARetryWaitsForTheWorkerToTryAgain(t *testing.T) {
	w := seasoned(t, "")
	dev := api.StageProfile("web", "dev")
	w.apply(configMap("kit", "v2"))
	w.report("dev", broken, func(r *wire.Report, _ *wire.Standing) { r.Failing = []api.Key{dev} })
	w.send(contract.TypeRetry, string(wire.Canonical(api.Scope{Profile: dev})))
	w.expect("2 Progressing dev Deploying", "dev=v2 prod=v1")
	w.report("dev", broken)
	w.expect("2 Halted dev Failed", "dev=v2 prod=v1")
}

func TestOnlyALapseDuringTheSoakFailsTheStage(t *testing.T) {
	w := seasoned(t, "", soak)
	w.apply(configMap("kit", "v2"))
	w.report("dev", lapsed)
	w.restart()
	w.pass(time.Second)
	w.apply(cluster("late", "dev"))
	w.report("late", func(_ *wire.Report, s *wire.Standing) { s.State = wire.StandingNotReady })
	w.expect("2 Progressing dev Soaking", "dev=v2 late=v2 prod=v1")
	w.report("dev", lapsed, lapsed)
	w.expect("2 Halted dev Failed", "dev=v2 late=v2 prod=v1")
}

func TestAClusterThatIsDownCountsAsFailed(t *testing.T) {
	for limit, want := range map[string][2]string{
		"maxFailures: 0": {"2 Halted dev Failed", "dev=v2 far=v2 prod=v1"},
		"maxFailures: 1": {"2 Progressing prod Deploying", "dev=v2 far=v2 prod=v2"},
	} {
		w := seasoned(t, "", limit)
		w.apply(cluster("far", "dev"), configMap("kit", "v2"))
		w.report("far", down)
		w.ready("dev")
		w.expect(want[0], want[1])
	}
}

func TestAStageDoesNotPassOnTheLastWordOfAnAgentThatIsAway(t *testing.T) {
	w := seasoned(t, "", soak)
	w.apply(configMap("kit", "v2"))
	w.ready("dev")
	w.report("dev", func(r *wire.Report, _ *wire.Standing) {
		r.Agent, r.Connection.Reachable = &wire.AgentReport{Version: "v1", Away: true}, false
	})
	w.pass(2 * time.Hour)
	w.expect("2 Progressing dev Soaking", "dev=v2 prod=v1")
	w.ready("dev")
	w.expect("2 Progressing prod Deploying", "dev=v2 prod=v2")
}

func TestAnOutageOfTendersOwnPassesNothingAndFailsNothing(t *testing.T) {
	for name, outage := range map[string]func(w *world, on bool){
		"no worker in the roster": func(w *world, on bool) { w.core.Serve(map[api.Shard]bool{api.DefaultShard: !on}) },
		"a dead worker":           func(w *world, on bool) { w.deserted = on },
	} {
		t.Run(name, func(t *testing.T) {
			w := seasoned(t, "", soak, "timeout: 1m")
			during := func(want, clusters string) {
				outage(w, true)
				w.pass(2 * time.Hour)
				w.pass(2 * time.Hour)
				w.expect(want, clusters)
				outage(w, false)
				w.ready("dev")
			}
			w.apply(configMap("kit", "v2"))
			during("2 Progressing dev Deploying", "dev=v2 prod=v1")
			during("2 Progressing dev Soaking", "dev=v2 prod=v1")
			w.pass(10 * time.Second)
			w.expect("2 Progressing prod Deploying", "dev=v2 prod=v2")
		})
	}
}

func TestAToleratedFailureDoesNotKeepTheOthersFromTheirSlots(t *testing.T) {
	for limit, want := range map[string][2]string{
		"maxFailures: 0": {"2 Halted dev Failed", "dev=v2 dev2=v1 prod=v1"},
		"maxFailures: 1": {"2 Progressing dev Deploying", "dev=v2 dev2=v2 prod=v1"},
	} {
		w := newWorld(t, "dev", "prod")
		w.apply(cluster("dev2", "dev"), promotion(refs("kit"), "", stage("dev"), stage("prod")))
		w.ready("dev", "dev2", "prod")
		for _, name := range []string{"dev", "dev2", "prod"} {
			w.report(name, func(r *wire.Report, _ *wire.Standing) { r.Connection.Version = "v1.34.0" })
		}
		w.apply(promotion(refs("kit")+", maxUpdate: 1", "", stage("dev", limit), stage("prod")), configMap("kit", "v2"))
		w.ready("dev2")
		w.report("dev", broken, func(r *wire.Report, _ *wire.Standing) { clear(r.Finished) })
		w.expect(want[0], want[1])
	}
}

func TestAClusterKeepsWhatItHasUntilItsNewStageIsReached(t *testing.T) {
	w := seasoned(t, "")
	w.apply(cluster("prod", "canary"), promotion(refs("kit"), "", stage("dev", manual), stage("canary"), stage("prod")))
	w.restart()
	w.expect("1 Progressing dev AwaitingApproval", "dev=v1 prod=v1")
	w.apply(promotion(refs("kit"), "", stage("dev", manual), stage("prod")))
	w.expectClusters("dev=v1 prod=held")
}

func TestDependsOnTakesNoRevisionPastAGate(t *testing.T) {
	w := seasoned(t, "", manual)
	w.apply(configMap("kit", "v2"), configMap("app", "app"), "{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: app},"+
		" spec: {clusterSelector: {matchLabels: {ring: prod}}, dependsOn: [web-dev], "+refs("app")+"}}")
	w.expectClusters("dev=v2 prod=app+v1")
}

func TestAVerificationRunsAnewForEachRevisionAndLeavesWithNoApproval(t *testing.T) {
	for trigger, content := range map[string]string{
		"preHealthCheckDeployment: [{kind: ConfigMap, namespace: default, name: smoke}]":                  "job",
		"postDelayHealthChecks: [{name: up, featureID: Resources, version: v1, kind: Pod, namespace: a}]": "checks",
	} {
		w := seasoned(t, "", "trigger: {manual: {"+trigger+"}}")
		w.apply(configMap("smoke", "job"), configMap("kit", "v2"))
		w.ready("dev")
		w.expect("2 Progressing dev Verifying", "dev=v2+"+content+" prod=v1")
		w.ready("dev")
		w.expect("2 Progressing dev AwaitingApproval", "dev=v2+"+content+" prod=v1")
		w.apply(configMap("kit", "v3"))
		w.report("dev", func(r *wire.Report, _ *wire.Standing) { clear(r.Finished) })
		w.expect("3 Progressing dev Verifying", "dev=v3+leaving prod=v1")
		w.ready("dev")
		w.expect("3 Progressing dev Verifying", "dev=v3+"+content+" prod=v1")
	}
}

func TestAClusterInTwoStagesBelongsToTheFirst(t *testing.T) {
	w := newWorld(t, "dev", "prod")
	w.apply(promotion(refs("kit"), "", stage("none"), stage("dev"), "{name: all, clusterSelector: {matchExpressions: [{key: ring, operator: Exists}]}}"))
	w.ready("dev")
	w.expect("1 Progressing all Deploying", "dev=v1 prod=v1")
	want := []string{"stage none has no clusters, so it passes with nothing tested", "stages dev and all select some of the same clusters, which belong to dev"}
	if got := w.run().Warnings; !slices.Equal(got, want) {
		t.Errorf("the warnings are %q", got)
	}
}

func TestARenamedStageKeepsItsClustersUntilTheRunReachesIt(t *testing.T) {
	w := seasoned(t, "")
	renamed := "{name: live, clusterSelector: {matchLabels: {ring: prod}}}"
	w.apply(promotion(refs("kit"), "", stage("dev"), renamed), configMap("kit", "v2"))
	w.expect("2 Progressing dev Deploying", "dev=v2 prod=v1")
	w.ready("dev")
	w.expect("2 Progressing live Deploying", "dev=v2 prod=v2+leaving")
	w.ready("prod")
	if w.stored.Get(api.StageProfile("web", "prod")) != nil {
		t.Error("the former stage still has its profile")
	}
}

func TestNewLabelsAndSelectorsTogetherTakeNothingAway(t *testing.T) {
	w := seasoned(t, "")
	before := w.published
	w.apply(cluster("prod", "live"), promotion(refs("kit"), "", stage("dev"), "{name: prod, clusterSelector: {matchLabels: {ring: live}}}"))
	w.expect(completed, "dev=v1 prod=v1")
	if w.published != before {
		t.Errorf("%d plans were published", w.published-before)
	}
}

func TestASourceIsPinned(t *testing.T) {
	w := newWorld(t, "dev", "prod")
	password := func(text string) string {
		return "{apiVersion: v1, kind: Secret, type: addons.projectsveltos.io/cluster-profile, metadata: {name: login}, stringData: {token: " + text + "}}"
	}
	remote := func(path string) string {
		return promotion("policyRefs: [{remoteURL: {url: 'https://example.invalid/"+path+"', secretRef: {namespace: default, name: login}}}]", "", stage("dev"), stage("prod"))
	}
	w.apply(password("old"), remote("a"))
	if run := w.run(); !run.Fetching || run.Revision != 0 {
		t.Fatalf("before the fetch, the run is %+v", run)
	}
	w.fetch("c1", "")
	w.ready("dev", "prod")
	w.fetch("", "no answer")
	w.expect(completed, "dev=c1 prod=c1")
	w.apply(password("new"))
	w.expect(completed, "dev=c1 prod=c1")
	w.fetch("c1", "")
	w.expect(completed, "dev=c1 prod=c1")
	w.fetch("c2", "")
	w.restart()
	w.expect("2 Progressing dev Deploying", "dev=c2 prod=c1")

	w.apply(remote("a?version=typo"))
	w.fetch("", "not found")
	w.fetch("", "still not found")
	w.expect("3 Progressing dev Deploying", "dev=Failed prod=c1")
	w.fetch("c3", "")
	w.expect("4 Progressing dev Deploying", "dev=c3 prod=c1")
}

func TestAGeneratedProfileIsThePromotions(t *testing.T) {
	w := seasoned(t, "")
	profile := func(name string) string {
		return "{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: " + name + "}, spec: {" + refs("kit") + "}}"
	}
	w.apply(profile("web-mine"))
	for _, c := range []struct {
		kind       contract.Type
		data, want string
	}{
		{contract.TypeApply, profile("web-dev"), "is generated by ClusterPromotion web"},
		{contract.TypeDelete, profile("web-dev"), "is generated by ClusterPromotion web"},
		{contract.TypeRollback, string(wire.Canonical(contract.RollbackRequest{Profile: api.StageProfile("web", "dev")})), "is generated by ClusterPromotion web"},
		{contract.TypeApply, promotion(refs("kit"), "", stage("mine")), "web-mine exists and is not this promotion's"},
		{contract.TypeAbort, `{"promotion": "other"}`, "not found"},
	} {
		if accepted, verdict := w.decide(c.kind, c.data); accepted != nil || !strings.Contains(fmt.Sprint(verdict.Problems), c.want) {
			t.Errorf("%s %s: got %v, want %q", c.kind, c.data, verdict.Problems, c.want)
		}
	}
}

func TestDeletingAPromotion(t *testing.T) {
	for fields, want := range map[string]string{"": "dev=held prod=held", "preserveClusterProfilesOnDelete: true": "dev=v2 prod=v1"} {
		w := seasoned(t, fields)
		w.apply(configMap("kit", "v2"))
		w.send(contract.TypeDelete, promotion("", ""))
		w.restart()
		w.expectClusters(want)
		if left := w.stored.Count(api.KindPromotionRun) + w.stored.Count(api.KindPromotionRevision); left != 0 {
			t.Errorf("%d runs and revisions are left", left)
		}
	}
}

func TestAPromotionThatComesBackDoesNotRushItsPreservedStages(t *testing.T) {
	w := seasoned(t, "preserveClusterProfilesOnDelete: true")
	w.apply(configMap("kit", "v2"))
	w.send(contract.TypeDelete, promotion("", ""))
	w.apply(promotion(refs("kit"), "", stage("dev"), stage("prod")))
	w.expect("1 Progressing dev Deploying", "dev=v2 prod=v1")
	w.ready("dev")
	w.expect("1 Progressing prod Deploying", "dev=v2 prod=v2")
}

func TestATakeoverMovesNoStage(t *testing.T) {
	w := newWorld(t, "dev", "mid", "prod")
	left := func(ring, content string) string {
		return fmt.Sprintf("{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: web-%s, labels: {%s: web}},"+
			" spec: {clusterSelector: {matchLabels: {ring: %[1]s}}, %[3]s}}", ring, api.LabelPromotion, refs(content))
	}
	found := strings.TrimSuffix(promotion(refs("new"), "", stage("dev", manual), stage("mid", manual), stage("prod")), "}") + ", status: {currentStageName: mid}}"
	w.sync(left("dev", "new"), left("mid", "new"), left("prod", "old"), found)
	w.sync(configMap("new", "n1"), configMap("old", "o1"))
	w.ready("mid")
	w.expect("2 Progressing mid AwaitingApproval", "dev=n1 mid=n1 prod=o1")
	w.sync(left("prod", "new"), configMap("old", "o2"))
	w.expect("2 Progressing mid AwaitingApproval", "dev=n1 mid=n1 prod=o1")
	w.send(contract.TypeAbort, `{"promotion": "web"}`)
	w.expect("2 RollingBack mid RollingBack", "dev=n1 mid=o1 prod=o1")
}

func TestADiffShowsNoSecret(t *testing.T) {
	w := newWorld(t, "dev", "prod")
	secret := func(text string) string {
		return "{apiVersion: v1, kind: Secret, type: addons.projectsveltos.io/cluster-profile, metadata: {name: keys}, stringData: {key: " + text + "}}"
	}
	w.apply(secret("first"), promotion("policyRefs: [{kind: ConfigMap, name: kit}, {kind: Secret, name: keys}]", "", stage("dev"), stage("prod")))
	w.ready("dev", "prod")
	w.apply(secret("second"), configMap("kit", "v2"))
	diff, err := promoter.Diff(&w.stored, api.Tenant{}, contract.PromotionDiffQuery{Promotion: "web", From: 1, To: 2})
	w.must(err)
	if len(diff.Items) != 2 || !strings.Contains(diff.Items[0].Diff, "-  key: v1\n+  key: v2\n") ||
		diff.Items[1] != (contract.RevisionDifference{Name: "Secret default/keys", Summary: "changed"}) {
		t.Errorf("the diff is %+v", diff.Items)
	}
	if _, err := promoter.Diff(&w.stored, api.Tenant{}, contract.PromotionDiffQuery{Promotion: "web", To: 9}); err == nil {
		t.Error("a revision that does not exist has a diff")
	}
}

func TestAPreviewNamesTheRunThatWouldStart(t *testing.T) {
	w := seasoned(t, "")
	accepted, _ := w.decide(contract.TypeApply, configMap("kit", "v2"))
	after := w.stored.Clone()
	touched, err := after.Fold(accepted)
	w.must(err)
	previews, more, err := promoter.Preview(after, resolve.New(after, w), w.Last, promoter.Concerned(w.core.Resolver, touched), w.now)
	w.must(err)
	if got := fmt.Sprint(previews); got != "[{web 2 [{dev 1 1} {prod 1 1}]}]" {
		t.Errorf("the preview is %s", got)
	}
	if !slices.Contains(more, api.StageProfile("web", "dev")) || slices.Contains(more, api.StageProfile("web", "prod")) {
		t.Errorf("the preview touches %v", more)
	}
	w.expect(completed, "dev=v1 prod=v1")
}

// BenchmarkReport has one cluster of a stage change its standing. The cost must not grow with the stage.
func BenchmarkReport(b *testing.B) {
	for _, size := range []int{100, 4000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			w := newWorld(b, "dev")
			documents := []string{promotion(refs("kit"), "", stage("dev"))}
			for i := range size {
				documents = append(documents, cluster(fmt.Sprint("c", i), "dev"))
			}
			w.apply(documents...)
			for b.Loop() {
				w.report("dev")
				w.report("dev", func(_ *wire.Report, s *wire.Standing) { s.State = wire.StandingProgressing })
			}
		})
	}
}
