package e2e

import (
	"reflect"
	"runtime"
	"strings"
	"testing"
)

// inBothModes are the main cases. Each runs by itself in push mode, and under TestInPullMode with agents.
var inBothModes = []func(*testing.T){
	TestReleasesAreOrdinaryHelmReleases,
	TestHooksRunAroundTheWait,
	TestLookupAndRandomValuesRenderOnce,
	TestGraphLandsInOrderAndLeavesInReverse,
	TestDependentWaitsForAPacedPrerequisite,
	TestDriftIsRepairedObjectByObject,
	TestFourListsOfChecksGateDeploymentAndRemoval,
	TestHealthFollowsWorkloads,
	TestFactsFollowACluster,
	TestTenantCannotLeaveItsShareOfACluster,
	TestPromotionPassesItsGatesInOrder,
	TestPlanShowsEachDiffOnceAndLeavesNoTrace,
	TestSourceThatCannotBeReadPrunesNothing,
	TestRenamedProfilePassesItsAddOnsOverInPlace,
	TestWhatOnlyWorkersSeeCountsAsAMassRemoval,
	TestADroppedVolumeIsHeldForConsent,
	TestTraceContinuesItsCaller,
	TestSummaryHasSveltosFields,
	TestSecretValuesAppearInNoStatusOrLog,
	TestKilledAtAnyStageConverges,
}

func TestInPullMode(t *testing.T) {
	t.Parallel()
	for _, test := range inBothModes {
		_, name, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name(), ".Test")
		t.Run(name, test)
	}
}
