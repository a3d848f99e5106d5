// Package notify makes notices and publishes them.
//
// News is any way in which a cluster differs from the stored record of what notices have said of it. A Batcher gathers
// the same news of many clusters into one notice, and Refusals does that for refused events. The Outbox stores the
// notices together with the new record, and only then publishes them.
package notify

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

const (
	// A batch is due once no cluster has joined it for quiet or, while more clusters are likely to join, for longQuiet.
	quiet     = time.Second
	longQuiet = 10 * time.Second
	// longestWait ends the wait of a batch that goes on growing.
	longestWait = time.Minute
	mostAtOnce  = 50
)

// Batcher makes one notice of the same news on many clusters. Only the replica that publishes notices has one.
// It does no I/O and reads no clock. It reads the fleet, which must be assessed before each call.
type Batcher struct {
	fleet    *fold.Fleet
	notified map[api.Key]*wire.NotifiedCluster
	// rolling has the profiles that a notice has called ready on some clusters, and none has since on all.
	rolling map[api.Key]bool
	batches map[topic]*batch
	// draft is the round that is being made, if any.
	draft *draft
}

// batch has the clusters that had news of a topic. Whether they still have is checked when the batch is due.
type batch struct {
	clusters fold.Set
	profiles map[api.Key]bool
	// grown says that a cluster or profile has joined since dueTopics last looked. It then sets first and last.
	grown       bool
	first, last time.Time
}

// NewBatcher starts from the stored record of earlier notices. Observe must then get an update for each cluster.
func NewBatcher(fleet *fold.Fleet, notified map[api.Key]*wire.NotifiedCluster, rolling []api.Key) *Batcher {
	b := &Batcher{fleet: fleet, notified: notified, rolling: map[api.Key]bool{}, batches: map[topic]*batch{}}
	for _, key := range rolling {
		b.rolling[key] = true
	}
	return b
}

// Waiting reports whether any news waits for its notice.
func (b *Batcher) Waiting() bool { return len(b.batches) > 0 }

// Observe takes in what the fleet's Assess has just returned.
func (b *Batcher) Observe(updates []fold.Update) {
	for _, update := range updates {
		if update.Cluster.Plan == nil {
			continue
		}
		n := b.newsOf(update.Cluster)
		if update.At == fold.WholeCluster {
			n.findAll()
		} else {
			n.findInCell(update.At)
		}
		for _, it := range n.items {
			b.add(update.Cluster, it)
		}
	}
}

// newsOf has no items yet. The cluster must have a plan.
func (b *Batcher) newsOf(c *fold.Cluster) news {
	n := news{fleet: b.fleet, cluster: c, notified: b.notified[c.Key]}
	if n.notified == nil || !c.Is(n.notified.Incarnation) {
		n.notified = &wire.NotifiedCluster{}
	}
	return n
}

func (b *Batcher) add(c *fold.Cluster, it item) {
	to := b.batches[it.topic]
	if to == nil {
		to = &batch{clusters: fold.Set{}, profiles: map[api.Key]bool{}}
		b.batches[it.topic] = to
	}
	before := len(to.clusters) + len(to.profiles)
	to.clusters[c], to.profiles[it.profile] = struct{}{}, true
	to.grown = to.grown || len(to.clusters)+len(to.profiles) > before
}

// dueTopics are in the order of contract.Notices, so that a recovery comes before the readiness that follows from it.
func (b *Batcher) dueTopics(now time.Time) (topics []topic) {
	for t, batch := range b.batches {
		if batch.grown {
			batch.grown = false
			batch.first, batch.last = cmp.Or(batch.first, now), now
		}
		still := now.Sub(batch.last)
		overdue := still >= longQuiet || now.Sub(batch.first) >= longestWait
		if overdue || still >= quiet && !b.expectsMore(t, batch) {
			topics = append(topics, t)
		}
	}
	rank := map[contract.Type]int{}
	for i, notice := range contract.Notices() {
		rank[notice.Type] = i
	}
	slices.SortFunc(topics, func(a, b topic) int {
		return cmp.Or(rank[a.kind]-rank[b.kind], a.profile.Compare(b.profile), cmp.Compare(a.pattern, b.pattern))
	})
	return topics[:min(len(topics), mostAtOnce)]
}

// expectsMore reports whether other clusters are on their way to the same news.
func (b *Batcher) expectsMore(t topic, batch *batch) bool {
	total, unplanned := &b.fleet.Totals.Tally, !b.fleet.Desired.AllPlanned()
	switch t.kind {
	case contract.TypeClusterDown:
		return total[fold.NearlyDownClusters] > 0
	case contract.TypeClusterUp:
		return total[fold.UnreachableClusters] > 0
	case contract.TypeDriftRepaired:
		return len(batch.clusters) > 1
	case contract.TypeRemovalHeld:
		// Most finalizers go before anybody needs to know of them.
		return unplanned || t.reason == contract.HoldFinalizer
	case contract.TypeRemovalDone:
		return total[fold.PairsIn(api.StateRemoving)]+total[fold.PairsIn(api.StateProvisioning)] > 0
	default:
	}
	for profile := range batch.profiles {
		pairs := b.fleet.Totals.Profile(profile).Tally.Pairs()
		failed := pairs.Failed + pairs.Conflict
		if pairs.Total > pairs.Provisioned+failed || failed > 0 && t.kind == contract.TypeUnitRecovered {
			return true
		}
	}
	return unplanned
}
