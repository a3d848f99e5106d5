package e2e

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

func TestPromotionPassesItsGatesInOrder(t *testing.T) {
	f := newFleet(t)
	lab, staging, production := f.addToStage("lab", workloads), f.addToStage("staging", bare), f.addToStage("production", spare)
	began := time.Now()
	web := promotion(policyRefs("web"), stages(stage("lab", "trigger: {auto: {delay: 1s}}"), stage("staging", manualGate), stage("production")))
	f.mentions(f.pipe(join(webContent("first"), web), "apply", "-f", "-", "--wait", timeoutFlag()), "tender promote web")
	lab.want(values{"web": "first"})
	staging.want(values{"web": "first"})
	equal(f, "the soak has had its second", staging.firstWrite(began).Sub(lab.firstWrite(began)) >= time.Second, true)
	production.wantUntouched(began)
	status := get[api.ClusterPromotion](f, "clusterpromotion", "web").Status
	equal(f, "current stage", status.CurrentStageName, "staging")
	f.mentions(f.run("status", "promotion", "web"), "lab", "staging", "production", "tender promote web")
	f.mentions(f.fail(profile("web-staging", everywhere), "apply", "-f", "-"), "ClusterPromotion")
	f.mentions(f.fail("", "delete", "clusterprofile", "web-staging", "--yes"), "ClusterPromotion")
	f.promote()
	production.want(values{"web": "first"})
	f.fail("", "promote", "web")

	// A newer revision starts again from the first stage, and production never sees the one that it has overtaken.
	f.deploy(webContent("second"))
	overtaken := time.Now()
	f.deploy(webContent("third"))
	lab.want(values{"web": "third"})
	production.want(values{"web": "first"})
	shown := f.promote()
	f.mentions(shown, "first", "third")
	f.omits(shown, "second")
	production.want(values{"web": "third"})
	equal(f, "writes to production", production.writes().Since(overtaken).Names(), []string{"web"})
	f.wantRuns(api.RunCompleted, api.RunSuperseded, api.RunCompleted)
	for _, notice := range []string{"started", "stage.passed", "awaiting", "completed"} {
		f.awaitNotice("promotion."+notice, "web")
	}
}

func TestPromotionPinsAllItsContent(t *testing.T) {
	f := newFleet(t, "--collect-interval=1s")
	staging, production := f.addToStage("staging", bare), f.addToStage("production", spare)
	repo, registry := f.newGit(), sandbox.NewRegistry()
	commit := func(value string) { repo.commit(tree{"a.yaml": configMap("git", value)}) }
	push := func(tag string) {
		_, err := registry.PushFiles("platform", tag, f.expandTree(tree{"a.yaml": configMap("range", tag)}))
		f.must(err)
	}
	hidden := func(value string) string { return secretSource("hidden", configMap("hidden", value)) }
	setting := func(value string) string { return sourceOfFiles("setting", map[string]string{"value": value}) }
	chartValues := func(value string) string { return source("values", "value: "+value) }
	commit("1")
	push("1.0.0")
	f.deploy(webContent("1"), hidden("old-horse"), setting("1"), chartValues("one"),
		templated(source("rendered", renderedMap("rendered", `{{ (getResource "setting").data.value }}`))),
		fluxSource("GitRepository", "git", f.serveHTTP(repo).URL+sandbox.GitPath, "interval: 300ms"),
		fluxSource("OCIRepository", "range", f.serveHTTP(registry).oci("platform"), "insecure: true", "interval: 300ms", "ref: {semver: 1.x}"),
		promotion("policyRefs: [{kind: ConfigMap, namespace: default, name: web}, {kind: Secret, namespace: default, name: hidden}, "+
			"{kind: ConfigMap, namespace: default, name: rendered}, {kind: GitRepository, namespace: default, name: git}, {kind: OCIRepository, namespace: default, name: range}], "+
			"templateResourceRefs: [{identifier: setting, resource: {apiVersion: v1, kind: ConfigMap, namespace: default, name: setting}}], "+
			helmCharts(release{name: "chart", version: "1.x", more: "valuesFrom: [{kind: ConfigMap, namespace: default, name: values}]"}), twoStages(manualGate)))
	f.promote()
	first := values{"web": "1", "hidden": "old-horse", "rendered": "1", "chart": "one", "git": "1", "range": "1.0.0"}
	production.want(first)

	promoted, latest := time.Now(), maps.Clone(first)
	for i, edit := range []struct {
		name, value string
		do          func(value string)
	}{
		{"web", "2", func(value string) { f.apply(webContent(value)) }},
		{"hidden", "new-horse", func(value string) { f.apply(hidden(value)) }},
		{"rendered", "2", func(value string) { f.apply(setting(value)) }},
		{"chart", "two", func(value string) { f.apply(chartValues(value)) }},
		{"git", "2", commit},
		{"range", "1.1.0", push},
	} {
		edit.do(edit.value)
		latest[edit.name] = edit.value
		f.awaitStep(api.RevisionNumber(i+2), "staging", api.StageAwaitingApproval)
		staging.want(latest)
	}

	// A restart resolves the chart's range anew. After it no cache has the first revision's content, and no source offers it.
	f.must(f.repo.Publish(suite.app.At("1.1.0")))
	f.restart()
	f.awaitStep(8, "staging", api.StageAwaitingApproval)
	joined := f.addToStage("production", workloads)
	joined.await(first)
	equal(f, "chart on the cluster that has joined", joined.configMap("chart").Data["version"], "1.0.0")
	production.wantUntouched(promoted)
	f.omits(f.promote()+f.run("get", "promotionrun", "web", "-o", "yaml"), "horse")
	production.want(latest)
	joined.want(latest)
	equal(f, "chart in production", production.configMap("chart").Data["version"], "1.1.0")
	equal(f, "revision", f.promotionRun().Revision, 8)
}

func TestPromotionCountsAnApprovalOnce(t *testing.T) {
	f := newFleet(t)
	f.addToStage("staging", bare)
	production := f.addToStage("production", spare)
	web := func(approved bool) string {
		return promotion(policyRefs("web"), twoStages(fmt.Sprintf("trigger: {manual: {approved: %t}}", approved)))
	}
	f.deploy(webContent("1"), web(false))
	f.deploy(web(true))
	production.want(values{"web": "1"})

	// A GitOps tool sends the same approval with each later revision.
	promoted := time.Now()
	f.deploy(webContent("2"), web(true))
	f.deploy(web(true))
	f.restart()
	f.awaitStep(2, "staging", api.StageAwaitingApproval)
	// Nobody has seen a revision that comes together with its approval.
	f.deploy(web(false))
	f.deploy(webContent("3"), web(true))
	f.awaitStep(3, "staging", api.StageAwaitingApproval)
	production.wantUntouched(promoted)

	f.deploy(web(false))
	f.deploy(web(true))
	production.want(values{"web": "3"})
}

func TestPromotionChecksAStageUnderAManualTrigger(t *testing.T) {
	f := newFleet(t)
	staging, production := f.addToStage("staging", bare), f.addToStage("production", spare)
	staging.create(signal("verdict", "red"))
	began := time.Now()
	f.apply(webContent("1"), source("probe", configMap("probe", "1")), promotion(policyRefs("web"), twoStages("trigger: {manual: {"+
		"preHealthCheckDeployment: [{kind: ConfigMap, namespace: default, name: probe}], "+
		signalCheck("postDelayHealthChecks", "verdict", api.FeatureResources, greenInLua)+"}}")))
	staging.await(values{"web": "1", "probe": "1", "verdict": "red"})
	// The approval does not stand in for the check.
	f.run("promote", "web")
	staging.awaitSummary("preverification-web-staging", func(s summary) error { return missing(fmt.Sprint(s.Units), "it is red") })
	production.wantUntouched(began)

	staging.setValue("verdict", "green")
	f.awaitPhase(1, api.RunCompleted)
	production.want(values{"web": "1"})
	staging.await(values{"web": "1", "verdict": "green"})

	// The pass of one revision says nothing of the next.
	promoted := time.Now()
	staging.setValue("verdict", "red")
	f.apply(webContent("2"))
	f.run("promote", "web")
	staging.awaitSummary("preverification-web-staging", func(s summary) error { return missing(fmt.Sprint(s.Units), "it is red") })
	production.wantUntouched(promoted)
}

func TestPromotionWaitsForItsWindow(t *testing.T) {
	f := newFleet(t)
	f.addToStage("staging", bare)
	production := f.addToStage("production", spare)
	began := time.Now()
	// The window is about this time in UTC, which is nine hours off in Tokyo.
	hour := began.UTC().Hour()
	web := func(zone string) string {
		window := fmt.Sprintf("{from: '0 %d * * *', to: '0 %d * * *', timeZone: %s}", (hour+23)%24, (hour+2)%24, zone)
		return promotion(policyRefs("web"), twoStages("trigger: {auto: {promotionWindow: "+window+"}}"))
	}
	f.deploy(webContent("1"), web("Asia/Tokyo"))
	equal(f, "hour at which the window opens", f.awaitStep(1, "staging", api.StageAwaitingWindow).Until.UTC().Hour(), (hour+23+24-9)%24)
	production.wantUntouched(began)
	f.deploy(web("UTC"))
	production.want(values{"web": "1"})
}

func TestPromotionWarnsOfSharedClustersAndEmptyStages(t *testing.T) {
	f := newFleet(t)
	both, production := f.addCluster("both", bare, "--label", "staging=member", "--label", "production=member"), f.addToStage("production", spare)
	f.deploy(webContent("1"), promotion(policyRefs("web"), stages(stage("vacant"), stage("staging", manualGate), stage("production"))))
	f.promote()
	f.mentions(strings.Join(get[api.ClusterPromotion](f, "clusterpromotion", "web").Status.Warnings, "\n"), "vacant has no clusters", "belong to staging")
	equal(f, "state of production's profile on the shared cluster", both.summary("web-production").State, "")
	f.deploy(webContent("2"))
	both.want(values{"web": "2"})
	production.want(values{"web": "1"})

	// A new stage takes no cluster from production before it has a revision to give.
	f.run("label", "sveltoscluster", production.name, "canary=member")
	f.deploy(promotion(policyRefs("web"), stages(stage("vacant"), stage("staging", manualGate), stage("canary"), stage("production"))))
	production.settle()
	production.want(values{"web": "1"})

	// A cluster that moves to another stage gets that stage's revision, and loses nothing on the way.
	f.run("label", "sveltoscluster", "both", "staging-")
	both.await(values{"web": "1"})
	both.settle()
	f.promote()
	production.want(values{"web": "2"})
	both.wantNoDeletes("configmaps")
	production.wantNoDeletes("configmaps")
}

func TestPromotionIsDeletedWithOrWithoutItsProfiles(t *testing.T) {
	f := newFleet(t)
	staging, production := f.addToStage("staging", bare), f.addToStage("production", spare)
	web := promotion(policyRefs("web"), twoStages())
	f.deploy(webContent("1"), web)
	f.pipe(web, "delete", "-f", "-", "--yes", "--wait", timeoutFlag())
	staging.want(values{})
	production.want(values{})
	equal(f, "profiles and runs", len(list[api.Profile](f, "clusterprofiles"))+len(list[api.PromotionRun](f, "promotionruns")), 0)

	web = promotion(policyRefs("web"), twoStages(manualGate), "preserveClusterProfilesOnDelete: true")
	f.deploy(web)
	f.promote()
	f.deploy(webContent("2"))
	deleted := time.Now()
	f.pipe(web, "delete", "-f", "-", "--yes", "--wait", timeoutFlag())
	production.wantUntouched(deleted)
	// A promotion that takes the profiles over again lets nothing past its gate.
	f.deploy(web)
	f.pipe(web, "delete", "-f", "-", "--yes", "--wait", timeoutFlag())
	staging.wantUntouched(deleted)
	production.wantUntouched(deleted)
	// The profiles are now the user's.
	f.withdraw("web-staging")
	staging.want(values{})
	production.want(values{"web": "1"})
}
