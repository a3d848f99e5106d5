package e2e

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

const (
	manualGate     = "trigger: {manual: {}}"
	rollingBack    = "onFailure: Rollback"
	refusedService = "apiVersion: v1\nkind: Service\nmetadata: {namespace: $NS, name: bad}\nspec: {clusterIP: None, ports: [{port: 70000}]}\n"
)

// promotion is the ClusterPromotion web. Its profileSpec is in flow style, without the braces.
func promotion(profileSpec string, spec ...string) string {
	return document("config.projectsveltos.io/v1beta1", "ClusterPromotion", "name: web", append(spec, "profileSpec: {"+profileSpec+"}"))
}

func stages(each ...string) string { return "stages: [" + strings.Join(each, ", ") + "]" }

// stage selects the clusters that addToStage adds under its name. More holds further fields in flow style.
func stage(name string, more ...string) string {
	return fmt.Sprintf("{name: %s, clusterSelector: {matchLabels: {%[1]s: member}}, %s}", name, strings.Join(more, ", "))
}

// twoStages is staging, with further fields, and then production.
func twoStages(staging ...string) string {
	return stages(stage("staging", staging...), stage("production"))
}

// webContent is the source web, which deploys the ConfigMap web and further documents.
func webContent(value string, more ...string) string {
	return source("web", append([]string{configMap("web", value)}, more...)...)
}

// addToStage adds a cluster whose name no other test has, since a restore finds objects by the names in their marks.
func (f *fleet) addToStage(stage string, on plane) *cluster {
	f.t.Helper()
	return f.addCluster(fmt.Sprint(f.ns, "-", on), on, "--label", stage+"=member")
}

func (f *fleet) promotionRun() api.PromotionRunSpec {
	f.t.Helper()
	return get[api.PromotionRun](f, "promotionrun", "web").Spec
}

func stageOf(run api.PromotionRunSpec, name string) api.StageRun {
	if i := slices.IndexFunc(run.Stages, func(s api.StageRun) bool { return s.Name == name }); i >= 0 {
		return run.Stages[i]
	}
	return api.StageRun{}
}

func (f *fleet) awaitRun(what string, check func(api.PromotionRunSpec) bool) (last api.PromotionRunSpec) {
	f.t.Helper()
	f.eventually(func() error {
		last = f.promotionRun()
		return unless(check(last), "want %s, got %+v", what, last)
	})
	return last
}

// awaitStep waits until a revision's run has brought the stage to one of the steps.
func (f *fleet) awaitStep(revision api.RevisionNumber, stage string, steps ...api.StageStep) api.StageRun {
	f.t.Helper()
	return stageOf(f.awaitRun(fmt.Sprintf("revision %d with %s at %v", revision, stage, steps), func(run api.PromotionRunSpec) bool {
		return run.Revision == revision && slices.Contains(steps, stageOf(run, stage).Step)
	}), stage)
}

func (f *fleet) awaitPhase(revision api.RevisionNumber, phase api.RunPhase) api.PromotionRunSpec {
	f.t.Helper()
	return f.awaitRun(fmt.Sprintf("revision %d to be %s", revision, phase), func(run api.PromotionRunSpec) bool {
		return run.Revision == revision && run.Phase == phase
	})
}

// wantRuns fails the test unless the promotion's runs, from the first, stand so.
func (f *fleet) wantRuns(want ...api.RunPhase) {
	f.t.Helper()
	var got []api.RunPhase
	for _, past := range f.promotionRun().History {
		got = append(got, past.Phase)
	}
	equal(f, "runs", got, want)
}

// promote opens the gate that the run stands at, waits for what follows, and returns what the command has shown.
func (f *fleet) promote() string {
	f.t.Helper()
	return f.run("promote", "web", "--wait", timeoutFlag())
}

// deployInVain is deploy for a run that must fail. It returns all that the command has printed.
func (f *fleet) deployInVain(documents ...string) string {
	f.t.Helper()
	return f.fail(join(documents...), "apply", "-f", "-", "--wait", timeoutFlag())
}

// wantUntouched fails the test if Tender has written to the cluster since the moment, or was about to.
func (c *cluster) wantUntouched(since time.Time) {
	c.f.t.Helper()
	c.settle()
	c.wantNoWrites(since)
}

// firstWrite is when the first write since the moment arrived.
func (c *cluster) firstWrite(since time.Time) time.Time {
	c.f.t.Helper()
	writes := c.writes().Since(since)
	if len(writes) == 0 {
		c.f.t.Fatalf("want a write to %s, got none", c.name)
	}
	return writes[0].Received
}
