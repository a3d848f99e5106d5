package e2e

import (
	"os"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// gatedWorkload is a Deployment that is not ready until cluster.open.
func gatedWorkload(gate string) string {
	return workload("Deployment", "web", "", "nodeSelector: {$NS/"+gate+": open}")
}

func TestPromotionRollsBadContentBackInStaging(t *testing.T) {
	f := newFleet(t)
	staging, production := f.addToStage("staging", bare), f.addToStage("production", spare)
	broken := suite.app.At("2.0.0")
	broken.Files["templates/bad.yaml"] = f.expand(refusedService)
	f.must(f.repo.Publish(broken))
	web := func(version string) string {
		return promotion(policyRefs("web")+", "+helmCharts(release{name: "chart", version: version}), twoStages(), rollingBack)
	}
	f.deploy(webContent("1"), web("1.0.0"))
	good := time.Now()
	for i, bad := range []struct{ documents, cause string }{
		{web("9.9.9"), "9.9.9"},
		{web("2.0.0"), "70000"},
		{join(web("1.0.0"), webContent("2", refusedService)), "70000"},
	} {
		f.mentions(f.deployInVain(bad.documents), "staging")
		f.mentions(stageOf(f.awaitPhase(api.RevisionNumber(i+2), api.RunRolledBack), "staging").Failure, bad.cause)
		staging.want(values{"web": "1", "chart": "default"})
		equal(f, "chart in staging", staging.configMap("chart").Data["version"], "1.0.0")
	}
	f.awaitNotice("promotion.failed", "staging")
	f.awaitNotice("promotion.rolledback", "web")

	// The bad revision is not tried again.
	rolledBack := f.restart()
	f.apply(web("1.0.0"), webContent("2", refusedService))
	staging.wantUntouched(rolledBack)
	production.wantUntouched(good)

	f.deploy(webContent("3"))
	production.want(values{"web": "3", "chart": "default"})
	f.wantRuns(api.RunCompleted, api.RunRolledBack, api.RunRolledBack, api.RunRolledBack, api.RunCompleted)
}

func TestPromotionHaltsUntilItIsAborted(t *testing.T) {
	f := newFleet(t)
	staging, production := f.addToStage("staging", bare), f.addToStage("production", spare)
	began := time.Now()
	// A first run has nothing to go back to.
	f.deployInVain(webContent("0", refusedService), promotion(policyRefs("web"), twoStages(), rollingBack))
	f.awaitPhase(1, api.RunHalted)
	production.wantUntouched(began)
	staging.wantNoDeletes("configmaps")

	f.deploy(webContent("1"), promotion(policyRefs("web"), twoStages()))
	good := time.Now()
	f.mentions(f.deployInVain(webContent("2", refusedService)), "staging", "70000")
	f.awaitPhase(3, api.RunHalted)
	staging.want(values{"web": "2"})
	f.fail("", "promote", "web")
	f.run("abort", "web", "--wait", timeoutFlag())
	staging.want(values{"web": "1"})
	production.wantUntouched(good)

	// A completed run goes back too, from its last stage.
	f.deploy(webContent("3"))
	aborted := time.Now()
	f.run("abort", "web", "--wait", timeoutFlag())
	staging.want(values{"web": "1"})
	production.want(values{"web": "1"})
	equal(f, "production went back first", production.firstWrite(aborted).Before(staging.firstWrite(aborted)), true)
}

func TestPromotionFailsAStageThatTurnsUnreadyInItsSoak(t *testing.T) {
	f := newFleet(t)
	staging, production := f.addToStage("staging", workloads), f.addToStage("production", spare)
	began := time.Now()
	f.apply(webContent("1", gatedWorkload("first")), promotion(policyRefs("web"), twoStages("trigger: {auto: {delay: 1h}}")))
	staging.awaitHealth("web-staging", sourceUnit("web"), api.HealthNotReady)
	staging.settle()
	equal(f, "step of a stage that is Provisioned and not ready", stageOf(f.promotionRun(), "staging").Step, api.StageDeploying)
	staging.open("first")
	f.awaitStep(1, "staging", api.StageSoaking)

	staging.kubectl("", "label", "node", sandbox.NodeName, f.ns+"/first-")
	staging.kubectl("", "delete", "pods", "--all", "--wait=false")
	f.mentions(stageOf(f.awaitPhase(1, api.RunHalted), "staging").Failure, staging.name, "Deployment")
	production.wantUntouched(began)
}

func TestPromotionCountsUnreachableClustersAndTime(t *testing.T) {
	f := newFleet(t, fastProbes)
	staging, production, lost := f.addToStage("staging", workloads), f.addToStage("production", spare), f.addProxiedCluster("lost", bare)
	f.run("label", "sveltoscluster", "lost", "staging=member")
	lost.awaitConnection(api.ConnectionHealthy)
	lost.proxy.Set(sandbox.Refuse)
	lost.awaitConnection(api.ConnectionDown)
	f.deploy(webContent("1"), promotion(policyRefs("web"), twoStages("maxFailures: 50%")))
	production.want(values{"web": "1"})

	good := time.Now()
	f.deployInVain(webContent("2"), promotion(policyRefs("web"), twoStages()))
	f.mentions(stageOf(f.awaitPhase(2, api.RunHalted), "staging").Failure, "lost")

	f.deployInVain(webContent("3", gatedWorkload("never")), promotion(policyRefs("web"), twoStages("maxFailures: 1", "timeout: 1s")))
	f.mentions(stageOf(f.awaitPhase(3, api.RunHalted), "staging").Failure, "1s")
	staging.await(values{"web": "3"})
	production.wantUntouched(good)
}

func TestPromotionToleratesNoRevisionThatIsReadyNowhere(t *testing.T) {
	f := newFleet(t)
	f.addToStage("staging", bare)
	production := f.addToStage("production", spare)
	began := time.Now()
	f.deployInVain(webContent("1", refusedService), promotion(policyRefs("web"), twoStages("maxFailures: 1")))
	f.awaitPhase(1, api.RunHalted)

	// A failed cluster that has the only slot must not hold the run for ever.
	f.addToStage("staging", workloads)
	f.apply(webContent("2", refusedService), promotion(policyRefs("web")+", maxUpdate: 1", twoStages("maxFailures: 1")))
	f.awaitPhase(2, api.RunHalted)
	production.wantUntouched(began)
}

// survive takes a promotion through every step and back, and has Tender die at each. With restores, it approves the
// removal that was pending at the last.
func survive(f *fleet, restores bool) {
	die := func() { f.restart() }
	if restores {
		die = f.restoreFromBackup
	}
	staging, production := f.addToStage("staging", workloads), f.addToStage("production", spare)
	staging.create(signal("verdict", "red"))
	f.deploy(webContent("1"), promotion(policyRefs("web"), twoStages()))
	good := time.Now()
	f.apply(webContent("2", gatedWorkload("first")), promotion(policyRefs("web"),
		twoStages("trigger: {manual: {delay: 2s, "+signalCheck("postDelayHealthChecks", "verdict", api.FeatureResources, greenInLua)+"}}")))
	staging.awaitHealth("web-staging", sourceUnit("web"), api.HealthNotReady)
	die()
	equal(f, "step", stageOf(f.promotionRun(), "staging").Step, api.StageDeploying)

	staging.open("first")
	// On a busy machine the soak may be over before the test has seen it.
	ready := f.awaitStep(2, "staging", api.StageSoaking, api.StageVerifying).Ready
	die()
	equal(f, "start of the soak", f.awaitStep(2, "staging", api.StageVerifying).Ready, ready)
	die()
	staging.setValue("verdict", "green")
	f.awaitStep(2, "staging", api.StageAwaitingApproval)
	die()
	production.wantUntouched(good)

	// Production has no node, so the run stays there.
	f.run("promote", "web")
	production.awaitHealth("web-production", sourceUnit("web"), api.HealthNotReady)
	die()
	production.want(values{"web": "2"})
	f.run("pause", "cluster", production.name)
	f.run("abort", "web")
	die()
	staging.settle()
	equal(f, "staging while production has yet to go back", staging.values()["web"], "2")
	f.run("resume", "cluster", production.name)
	if restores {
		production.awaitUnit("web-production", sourceUnit("web"), api.StateBlocked, "was yet to be removed")
		f.eventually(func() error { return missing(f.run("approve", "--list"), "web-production") })
		f.run("approve")
	}
	f.awaitPhase(2, api.RunRolledBack)
	staging.want(values{"web": "1", "verdict": "green"})
	production.want(values{"web": "1"})
	f.wantRuns(api.RunCompleted, api.RunRolledBack)
}

func (f *fleet) restoreFromBackup() {
	f.t.Helper()
	file := f.backUp()
	f.loseStore()
	f.run("restore", file)
	f.must(os.Remove(file))
	f.start()
}

func TestPromotionSurvivesAKillAtEachStep(t *testing.T) { survive(newFleet(t), false) }

func TestPromotionSurvivesARestoreAtEachStep(t *testing.T) { survive(newFleet(t), true) }
