package notify

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// longestMessage is the most bytes of an error in a notice, and in the record of a notice.
const longestMessage = 1000

// topic is what one notice is about.
type topic struct {
	kind contract.Type
	// In news of a check, profile is the ClusterHealthCheck and pattern the check.
	profile api.Key
	pattern string
	// gone sets units that are wanted no more apart from those that have recovered.
	gone bool
	// unknown sets checks that cannot be judged apart from those that fail.
	unknown bool
	// restored sets what waits since a restore apart from what the removal limit holds.
	restored bool
	// reason is set for deletions that workers hold back.
	reason contract.HoldReason
}

// item is one way in which a cluster differs from what notices have said of it.
type item struct {
	topic   topic
	profile api.Key
	unit    api.UnitID
	message string
	// job is nil for news of the whole cluster, and of a profile that has left the cluster.
	job *wire.Job
	// One of cleanup and request may be set, for news of deletions.
	cleanup *wire.Cleanup
	request *contract.DeletionRequest
	check   *checkNews
}

// news compares a cluster with what notices have said of it, and collects the differences as items.
type news struct {
	fleet    *fold.Fleet
	cluster  *fold.Cluster
	notified *wire.NotifiedCluster
	items    []item
}

func (n *news) add(it item) { n.items = append(n.items, it) }

func (n *news) pattern(message string) string { return n.fleet.Pattern(message, n.cluster.Key) }

func (n *news) findAll() {
	c := n.cluster
	switch connection := c.Connection(); {
	case c.Down() && !n.notified.Down:
		message := wording.Shorten(connection.Message, longestMessage)
		n.add(item{topic: topic{kind: contract.TypeClusterDown, pattern: n.pattern(message)}, message: message})
	case connection.Reachable && connection.Failures == 0 && n.notified.Down:
		n.add(item{topic: topic{kind: contract.TypeClusterUp}})
	}
	n.findCleanups(c.Cleanups)
	for profile, pair := range n.notified.Pairs {
		if _, has := c.Position(profile); !has {
			for _, failure := range pair.Failures {
				n.add(item{topic: topic{kind: contract.TypeUnitRecovered, pattern: n.pattern(failure.Message), gone: true}, profile: profile, unit: failure.Unit, message: failure.Message})
			}
		}
	}
	for at := range c.Cells {
		n.findInPair(at)
	}
}

func (n *news) findInCell(at int) {
	n.findCleanups(n.cluster.CleanupsOf(n.cluster.Cells[at].Job.Profile))
	n.findInPair(at)
}

func (n *news) findCleanups(cleanups []fold.Cleanup) {
	for _, cleanup := range cleanups {
		if n.cluster.Is(cleanup.Incarnation) && cleanup.Time.After(n.notified.Cleaned) {
			n.add(item{topic: topic{kind: contract.TypeRemovalDone}, profile: cleanup.Profile, unit: cleanup.Unit, cleanup: cleanup.Cleanup})
		}
	}
}

func (n *news) findInPair(at int) {
	cell := &n.cluster.Cells[at]
	job, profile := cell.Job, cell.Job.Profile
	notified := n.notified.Pairs[profile]
	if cell.State == api.StateProvisioned && !job.DryRun && !n.wasCalledReady(job) {
		n.add(item{topic: topic{kind: contract.TypeProfileReady, profile: profile}, profile: profile, job: job})
	}
	if cell.Tally[fold.PairsAwaitingApproval] > 0 {
		n.findRemovals(at, notified)
	}
	drift := n.cluster.Drift(profile)
	moreInSameSecond := drift.LastRepairTime.Time.Equal(notified.Repaired) && drift.Repairs > notified.Repairs
	if drift.LastRepairTime.After(notified.Repaired) || moreInSameSecond {
		n.add(item{topic: topic{kind: contract.TypeDriftRepaired, profile: profile}, profile: profile, job: job, message: drift.LastObject})
	}
	if !job.DryRun {
		n.findFailures(cell, notified.Failures)
	}
	n.findRecoveries(at, notified.Failures)
}

func (n *news) wasCalledReady(job *wire.Job) bool {
	if job.Generation > n.notified.Through {
		return false
	}
	_, open := slices.BinarySearchFunc(n.notified.Open, job.Profile, api.Key.Compare)
	return !open
}

// findRemovals is for a cell that waits for approval.
func (n *news) findRemovals(at int, notified wire.NotifiedPair) {
	job := n.cluster.Cells[at].Job
	if since := n.awaitsApprovalSince(at); since != 0 && since != notified.AwaitsApprovalSince {
		n.add(item{topic: topic{kind: contract.TypeRemovalHeld, restored: job.AwaitsApprovalSince == 0}, profile: job.Profile, job: job})
	}
	for _, request := range n.cluster.Pair(at).RequestsAwaitingApproval() {
		if !slices.Contains(notified.Requests, request.ID) {
			n.add(item{topic: topic{kind: contract.TypeRemovalHeld, reason: request.Reason}, profile: job.Profile, job: job, request: &request})
		}
	}
}

// awaitsApprovalSince is the change of a mass removal or of a restore. It is zero if only a worker's requests wait.
func (n *news) awaitsApprovalSince(at int) api.ChangeNumber {
	cell := &n.cluster.Cells[at]
	diverged := slices.ContainsFunc(cell.Troubles, func(t fold.Trouble) bool { return t.Message == wire.MessageDiverged })
	if cell.Job.AwaitsApprovalSince == 0 && diverged {
		return n.cluster.Plan.Restored
	}
	return cell.Job.AwaitsApprovalSince
}

func (n *news) findFailures(cell *fold.Cell, notified []wire.NotifiedFailure) {
	for _, trouble := range cell.Troubles {
		if trouble.Kind != contract.FindingFailed {
			continue
		}
		message := wording.Shorten(trouble.Message, longestMessage)
		pattern := n.pattern(message)
		// Retries may fail in several ways. Only an edit that fails in a new way is news again.
		known := slices.ContainsFunc(notified, func(failure wire.NotifiedFailure) bool {
			return failure.Unit == trouble.Unit && (failure.Generation == cell.Job.Generation || n.pattern(failure.Message) == pattern)
		})
		if !known {
			n.add(item{topic: topic{kind: contract.TypeUnitFailed, pattern: pattern}, profile: cell.Job.Profile, unit: trouble.Unit, message: message, job: cell.Job})
		}
	}
}

func (n *news) findRecoveries(at int, notified []wire.NotifiedFailure) {
	cell := &n.cluster.Cells[at]
	var pair *progress.Pair
	for _, failure := range notified {
		if slices.ContainsFunc(cell.Troubles, func(t fold.Trouble) bool { return t.Kind == contract.FindingFailed && t.Unit == failure.Unit }) {
			continue
		}
		if pair == nil {
			pair = n.cluster.Pair(at)
		}
		unit := slices.IndexFunc(pair.Units, func(u progress.Unit) bool { return u.ID == failure.Unit })
		// A pair that lacks its revision lists no units, which does not mean that they are gone.
		gone := unit < 0 && pair.Revision != nil
		recovered := unit >= 0 && pair.Units[unit].Done && !cell.Job.DryRun
		if gone || recovered {
			t := topic{kind: contract.TypeUnitRecovered, pattern: n.pattern(failure.Message), gone: gone}
			n.add(item{topic: t, profile: cell.Job.Profile, unit: failure.Unit, message: failure.Message, job: cell.Job})
		}
	}
}

// nextRecord is the cluster's record once the items are sent. It is a copy, since the last record may still be on its
// way to the store.
func (n *news) nextRecord() *wire.NotifiedCluster {
	c := n.cluster
	next := &wire.NotifiedCluster{Incarnation: c.Object.UID, Through: c.Plan.Version, Down: n.notified.Down, Cleaned: n.notified.Cleaned, Pairs: map[api.Key]wire.NotifiedPair{}}
	maps.Copy(next.Pairs, n.notified.Pairs)
	next.AddonsDown, next.Checks = n.notified.AddonsDown, n.notified.Checks
	ready := map[*wire.Job]bool{}
	for _, it := range n.items {
		switch it.topic.kind {
		case contract.TypeClusterDown, contract.TypeClusterUp:
			next.Down = it.topic.kind == contract.TypeClusterDown
		case contract.TypeAddonDown, contract.TypeAddonUp:
			next.AddonsDown = nextAddonsDown(next.AddonsDown, it)
		case contract.TypeHealthCheckFailed, contract.TypeHealthCheckPassed:
			next.Checks = n.nextChecks(next.Checks, it)
		case contract.TypeProfileReady:
			ready[it.job] = true
		case contract.TypeRemovalDone:
			if it.cleanup.Time.After(next.Cleaned) {
				next.Cleaned = it.cleanup.Time
			}
		default:
			next.Pairs[it.profile] = n.nextPair(next.Pairs[it.profile], it)
		}
	}
	for i := range c.Cells {
		if job := c.Cells[i].Job; !job.IsLeaving() && !ready[job] && !n.wasCalledReady(job) {
			next.Open = append(next.Open, job.Profile)
		}
	}
	slices.SortFunc(next.Open, api.Key.Compare)
	maps.DeleteFunc(next.Pairs, func(profile api.Key, pair wire.NotifiedPair) bool {
		at, has := c.Position(profile)
		needed := has && (pair.Repairs > 0 || c.Cells[at].Tally[fold.PairsAwaitingApproval] > 0)
		return len(pair.Failures) == 0 && !needed
	})
	return next
}

func (n *news) nextPair(pair wire.NotifiedPair, it item) wire.NotifiedPair {
	at, _ := n.cluster.Position(it.profile)
	switch {
	case it.request != nil:
		// The requests that wait no more are dropped on the way.
		var ids []api.Digest
		for _, request := range n.cluster.Pair(at).RequestsAwaitingApproval() {
			if request.ID == it.request.ID || slices.Contains(pair.Requests, request.ID) {
				ids = append(ids, request.ID)
			}
		}
		pair.Requests = ids
	case it.topic.kind == contract.TypeRemovalHeld:
		pair.AwaitsApprovalSince = n.awaitsApprovalSince(at)
	case it.topic.kind == contract.TypeDriftRepaired:
		drift := n.cluster.Drift(it.profile)
		pair.Repairs, pair.Repaired = drift.Repairs, drift.LastRepairTime.UTC()
	default:
		pair.Failures = slices.DeleteFunc(slices.Clone(pair.Failures), func(known wire.NotifiedFailure) bool { return known.Unit == it.unit })
		if it.topic.kind == contract.TypeUnitFailed {
			pair.Failures = append(pair.Failures, wire.NotifiedFailure{Unit: it.unit, Message: it.message, Generation: it.job.Generation})
		}
	}
	return pair
}
