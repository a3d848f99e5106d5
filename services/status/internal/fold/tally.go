package fold

import (
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// What is counted, each list from the worst. A bundle is Rancher Fleet's word for a pair that is not in DryRun.
var (
	States = [...]api.State{
		api.StateFailed, api.StateConflict, api.StateProvisioning, api.StateRemoving, api.StateBlocked, api.StatePending, api.StateProvisioned,
	}
	BundleStates = [...]api.BundleState{api.BundleErrApplied, api.BundleWaitApplied, api.BundleOutOfSync, api.BundlePending, api.BundleNotReady}
	phases       = [...]contract.Phase{contract.PhaseFailed, contract.PhaseProgressing, contract.PhaseNotReady, contract.PhaseReady}
)

// Counter is an index into a Tally.
type Counter int

// Each of these begins a run of counters: one for each entry of a list above, or for each Urgency.
const (
	pairsIn       Counter = 0
	unitsIn               = pairsIn + Counter(len(States))
	bundlesIn             = unitsIn + Counter(len(States))
	clustersIn            = bundlesIn + Counter(len(BundleStates))
	outstandingAt         = clustersIn + Counter(len(phases))
)

// The single counters.
const (
	// AwaitedUnits and DoneUnits include those of withdrawals that are over.
	AwaitedUnits = outstandingAt + Counter(Obstructed) + 1 + iota
	DoneUnits
	Bundles
	// StayingPairs are not leaving, and WantedPairs are not in DryRun either.
	StayingPairs
	WantedPairs
	NotReadyPairs
	DryRunPairs
	PairsAwaitingApproval
	PausedPairs
	readyUnits
	notReadyUnits
	unknownUnits
	readyObjects
	waitingObjects
	notReadyObjects
	missingObjects
	unknownObjects
	orphanedObjects
	UnreachableClusters
	// NearlyDownClusters have failed a probe, and are not down yet.
	NearlyDownClusters
	PausedClusters
	// agentsIn begins a run, with a counter for each of AgentStates.
	agentsIn
	counters = agentsIn + Counter(len(AgentStates))
)

func (c Counter) state(state api.State) Counter {
	if at := slices.Index(States[:], state); at >= 0 {
		return c + Counter(at)
	}
	return c.state(api.StatePending)
}

// PairsIn counts the pairs in a state.
func PairsIn(state api.State) Counter { return pairsIn.state(state) }

// BundlesIn counts the bundles in a state other than ready.
func BundlesIn(state api.BundleState) Counter {
	return bundlesIn + Counter(slices.Index(BundleStates[:], state))
}

// ClustersIn counts the clusters in a phase. A worse phase has a lower counter.
func ClustersIn(phase contract.Phase) Counter {
	return clustersIn + Counter(slices.Index(phases[:], phase))
}

// OutstandingAt counts what Outstanding yields with an urgency.
func OutstandingAt(urgency Urgency) Counter { return outstandingAt + Counter(urgency) }

// Tally is all that can be added up of pairs and clusters.
type Tally [counters]int32

// Add adds another tally, which may be nil. With a negative sign it subtracts.
func (t *Tally) Add(other *Tally, sign int) {
	if other == nil {
		return
	}
	for i, n := range other {
		t[i] += int32(sign) * n
	}
}

// Get reads a counter.
func (t *Tally) Get(c Counter) int { return int(t[c]) }

func (t *Tally) countIf(c Counter, condition bool) {
	if condition {
		t[c]++
	}
}

func (t *Tally) sum(from Counter, n int) (sum int) {
	for i := range Counter(n) {
		sum += t.Get(from + i)
	}
	return sum
}

// Pairs counts the pairs by state.
func (t *Tally) Pairs() api.Counts { return t.byState(pairsIn) }

func (t *Tally) byState(run Counter) api.Counts {
	in := func(state api.State) int { return t.Get(run.state(state)) }
	return api.Counts{
		Total: t.sum(run, len(States)), Provisioned: in(api.StateProvisioned), Provisioning: in(api.StateProvisioning), Pending: in(api.StatePending),
		Blocked: in(api.StateBlocked), Failed: in(api.StateFailed), Conflict: in(api.StateConflict), Removing: in(api.StateRemoving),
	}
}

// Worst is the state of the worst pair, or empty if there is no pair.
func (t *Tally) Worst() api.State {
	for _, state := range States {
		if t[PairsIn(state)] > 0 {
			return state
		}
	}
	return ""
}

// NonReadyBundles counts the bundles in any of BundleStates.
func (t *Tally) NonReadyBundles() int { return t.sum(bundlesIn, len(BundleStates)) }

// Phase is that of the worst bundle.
func (t *Tally) Phase() contract.Phase {
	switch nonReady := t.NonReadyBundles(); {
	case t[BundlesIn(api.BundleErrApplied)] > 0:
		return contract.PhaseFailed
	case nonReady > t.Get(NotReadyPairs):
		return contract.PhaseProgressing
	case nonReady > 0:
		return contract.PhaseNotReady
	}
	return contract.PhaseReady
}

// Clusters counts the clusters by phase.
func (t *Tally) Clusters() contract.ClusterCounts {
	in := func(phase contract.Phase) int { return t.Get(ClustersIn(phase)) }
	return contract.ClusterCounts{
		Total: t.sum(clustersIn, len(phases)), Ready: in(contract.PhaseReady), NotReady: in(contract.PhaseNotReady), Progressing: in(contract.PhaseProgressing),
		Failed: in(contract.PhaseFailed), Unreachable: t.Get(UnreachableClusters), Paused: t.Get(PausedClusters),
	}
}

// Work counts pairs, units and objects.
func (t *Tally) Work() contract.Work {
	objects := api.ResourceCounts{
		Ready: t.Get(readyObjects), WaitApplied: t.Get(waitingObjects), NotReady: t.Get(notReadyObjects),
		Missing: t.Get(missingObjects), Unknown: t.Get(unknownObjects), Orphaned: t.Get(orphanedObjects),
	}
	objects.DesiredReady = objects.Ready + objects.WaitApplied + objects.NotReady + objects.Missing + objects.Unknown
	return contract.Work{
		Pairs: t.Pairs(), NotReadyPairs: t.Get(NotReadyPairs), DryRunPairs: t.Get(DryRunPairs), Units: t.byState(unitsIn), Objects: objects,
		Health: contract.HealthCounts{Ready: t.Get(readyUnits), NotReady: t.Get(notReadyUnits), Unknown: t.Get(unknownUnits)},
	}
}
