package fleet

import (
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// states are those that a pair or unit is counted in, from the worst.
var states = [...]api.State{
	api.StateFailed, api.StateConflict, api.StateProvisioning, api.StateRemoving, api.StateBlocked, api.StatePending, api.StateProvisioned,
}

// bundleStates and phases begin with the worst too.
var (
	bundleStates = [...]api.BundleState{api.BundleErrApplied, api.BundleWaitApplied, api.BundleOutOfSync, api.BundlePending, api.BundleNotReady}
	phases       = [...]contract.Phase{contract.PhaseFailed, contract.PhaseProgressing, contract.PhaseNotReady, contract.PhaseReady}
)

// counter is a place in a tally.
type counter int

// Each of these begins a run of counters, one for each entry of a list above.
const (
	pairsIn    counter = 0
	unitsIn            = pairsIn + counter(len(states))
	bundlesIn          = unitsIn + counter(len(states))
	clustersIn         = bundlesIn + counter(len(bundleStates))
	// openAt counts the lines of a Progress by their urgency.
	openAt = clustersIn + counter(len(phases))
)

const (
	// obstructed counts the lines of a Progress for which one about the whole cluster stands.
	obstructed = openAt + urgencies + iota
	// awaitedUnits and doneUnits include those of withdrawals that are over.
	awaitedUnits
	doneUnits
	bundles
	// stayingPairs are not leaving, and wantedPairs are not in DryRun either.
	stayingPairs
	wantedPairs
	notReadyPairs
	dryRunPairs
	heldPairs
	pausedPairs
	readyUnits
	notReadyUnits
	unknownUnits
	readyObjects
	waitingObjects
	notReadyObjects
	missingObjects
	unknownObjects
	orphanedObjects
	unreachableClusters
	// falteringClusters have failed a probe, and are not down yet.
	falteringClusters
	pausedClusters
	counters
)

// tally is all that can be added up of pairs and clusters.
type tally [counters]int32

func (t *tally) add(other *tally, sign int) {
	if other == nil {
		return
	}
	for i, n := range other {
		t[i] += int32(sign) * n
	}
}

func (t *tally) get(c counter) int { return int(t[c]) }

func (t *tally) countIf(c counter, condition bool) {
	if condition {
		t[c]++
	}
}

func (c counter) state(state api.State) counter {
	if at := slices.Index(states[:], state); at >= 0 {
		return c + counter(at)
	}
	return c.state(api.StatePending)
}

func bundlesOf(state api.BundleState) counter {
	return bundlesIn + counter(slices.Index(bundleStates[:], state))
}

func clustersOf(phase contract.Phase) counter {
	return clustersIn + counter(slices.Index(phases[:], phase))
}

func (t *tally) sum(from counter, n int) (sum int) {
	for i := range counter(n) {
		sum += t.get(from + i)
	}
	return sum
}

// counts reads the run of pairsIn or unitsIn.
func (t *tally) counts(run counter) api.Counts {
	in := func(state api.State) int { return t.get(run.state(state)) }
	return api.Counts{
		Total: t.sum(run, len(states)), Provisioned: in(api.StateProvisioned), Provisioning: in(api.StateProvisioning), Pending: in(api.StatePending),
		Blocked: in(api.StateBlocked), Failed: in(api.StateFailed), Conflict: in(api.StateConflict), Removing: in(api.StateRemoving),
	}
}

// worst is the state of the worst pair, or empty if there is none.
func (t *tally) worst() api.State {
	for _, state := range states {
		if t[pairsIn.state(state)] > 0 {
			return state
		}
	}
	return ""
}

func (t *tally) nonReadyBundles() int { return t.sum(bundlesIn, len(bundleStates)) }

// phase is that of the worst bundle.
func (t *tally) phase() contract.Phase {
	switch nonReady := t.nonReadyBundles(); {
	case t[bundlesOf(api.BundleErrApplied)] > 0:
		return contract.PhaseFailed
	case nonReady > t.get(notReadyPairs):
		return contract.PhaseProgressing
	case nonReady > 0:
		return contract.PhaseNotReady
	}
	return contract.PhaseReady
}

func (t *tally) clusters() contract.ClusterCounts {
	in := func(phase contract.Phase) int { return t.get(clustersOf(phase)) }
	return contract.ClusterCounts{
		Total: t.sum(clustersIn, len(phases)), Ready: in(contract.PhaseReady), NotReady: in(contract.PhaseNotReady), Progressing: in(contract.PhaseProgressing),
		Failed: in(contract.PhaseFailed), Unreachable: t.get(unreachableClusters), Paused: t.get(pausedClusters),
	}
}

func (t *tally) objects() api.ResourceCounts {
	c := api.ResourceCounts{
		Ready: t.get(readyObjects), WaitApplied: t.get(waitingObjects), NotReady: t.get(notReadyObjects),
		Missing: t.get(missingObjects), Unknown: t.get(unknownObjects), Orphaned: t.get(orphanedObjects),
	}
	c.DesiredReady = c.Ready + c.WaitApplied + c.NotReady + c.Missing + c.Unknown
	return c
}

func (t *tally) work() contract.Work {
	return contract.Work{
		Pairs: t.counts(pairsIn), NotReadyPairs: t.get(notReadyPairs), DryRunPairs: t.get(dryRunPairs), Units: t.counts(unitsIn), Objects: t.objects(),
		Health: contract.HealthCounts{Ready: t.get(readyUnits), NotReady: t.get(notReadyUnits), Unknown: t.get(unknownUnits)},
	}
}
