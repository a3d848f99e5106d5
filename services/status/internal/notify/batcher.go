// Package notify makes notices and publishes them.
//
// News is any way in which a cluster differs from the stored record of what notices have said of it. A Batcher gathers
// the same news of many clusters into one notice, and Refusals does that for refused events. The Outbox stores the
// notices together with the new record, and only then publishes them.
package notify

import (
	"cmp"
	"maps"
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

// Round is some notices, and the record of having sent them.
type Round struct {
	// Notices have no ID yet.
	Notices []wire.PendingNotice
	// Notified has the partitions of the record that have changed. They must not be edited.
	Notified map[int]wire.Notified
	// Rolling is as in wire.Outbox.
	Rolling []api.Key
}

// draft is a round in the making. A round that covers the fleet takes too long to make while queries wait for the lock.
type draft struct {
	topics   []topic
	contents map[topic]*content
	// clusters are those that are yet to be looked at, in order.
	clusters []*fold.Cluster
	notified map[int]wire.Notified
}

// Flush works on the batches that are due, until it has looked at about so many pairs. Once it is done it returns
// their notices, and counts those as sent.
func (b *Batcher) Flush(pairs int, now time.Time) (round Round, done bool) {
	if b.draft == nil {
		b.draft = b.newDraft(now)
	}
	d := b.draft
	for len(d.clusters) > 0 {
		if pairs <= 0 {
			return round, false
		}
		b.addToDraft(d.clusters[0])
		pairs -= len(d.clusters[0].Cells) + 1
		d.clusters = d.clusters[1:]
	}
	b.draft = nil
	for _, t := range d.topics {
		if content := d.contents[t]; content.affected.ClusterCount > 0 {
			round.Notices = append(round.Notices, content.notice(t, now))
			if t.kind == contract.TypeProfileReady {
				b.rolling[t.profile] = true
			}
		}
	}
	round.Notices = append(round.Notices, b.completions(now)...)
	round.Notified, round.Rolling = b.fill(d.notified), b.sortedRolling()
	return round, true
}

func (b *Batcher) sortedRolling() []api.Key {
	return slices.SortedFunc(maps.Keys(b.rolling), api.Key.Compare)
}

func (b *Batcher) newDraft(now time.Time) *draft {
	d := &draft{topics: b.dueTopics(now), contents: map[topic]*content{}, notified: map[int]wire.Notified{}}
	clusters := fold.Set{}
	for _, t := range d.topics {
		maps.Copy(clusters, b.batches[t].clusters)
		delete(b.batches, t)
		d.contents[t] = newContent()
	}
	d.clusters = slices.SortedFunc(maps.Keys(clusters), (*fold.Cluster).Compare)
	return d
}

// addToDraft takes the news that a cluster has now of the draft's topics, and updates the cluster's record.
func (b *Batcher) addToDraft(c *fold.Cluster) {
	if c.Plan == nil {
		return
	}
	n := b.newsOf(c)
	n.findAll()
	n.items = slices.DeleteFunc(n.items, func(it item) bool { return b.draft.contents[it.topic] == nil })
	if len(n.items) == 0 {
		return
	}
	for _, it := range n.items {
		b.draft.contents[it.topic].add(c.Key, it)
	}
	b.notified[c.Key] = n.nextRecord()
	b.draft.notified[wire.Partition(c.Key)] = wire.Notified{Clusters: map[api.Key]*wire.NotifiedCluster{}}
}

// fill puts each cluster's record into its partition, if that has changed. It drops the records of deleted clusters.
func (b *Batcher) fill(changed map[int]wire.Notified) map[int]wire.Notified {
	if len(changed) == 0 {
		return nil
	}
	for key, record := range b.notified {
		if b.fleet.Clusters.Get(key) == nil {
			delete(b.notified, key)
			continue
		}
		if partition, has := changed[wire.Partition(key)]; has {
			partition.Clusters[key] = record
		}
	}
	return changed
}

// completions makes a notice for each rolling profile that is now ready on all its clusters.
func (b *Batcher) completions(now time.Time) (notices []wire.PendingNotice) {
	// Until a change is planned, some clusters may have its plan while the others still look ready without.
	if !b.fleet.Desired.AllPlanned() {
		return nil
	}
	for _, key := range b.sortedRolling() {
		profile := b.fleet.Totals.Profile(key)
		ready := profile.Tally.Pairs().Provisioned
		if b.batches[topic{kind: contract.TypeProfileReady, profile: key}] != nil || ready < profile.Tally.Get(fold.WantedPairs) {
			continue
		}
		delete(b.rolling, key)
		if ready > 0 {
			notices = append(notices, completion(&b.fleet.Clusters, profile, ready).notice(topic{kind: contract.TypeProfileCompleted, profile: key}, now))
		}
	}
	return notices
}

// completion looks at no more clusters than it takes to name the first few, and to find a job of the newest change.
func completion(all *fold.Clusters, profile *fold.Profile, ready int) *content {
	content := newContent()
	for _, c := range fold.First(all, contract.MostNamed+len(profile.Positions)-ready, profile.Positions) {
		if cell := &c.Cells[profile.Positions[c]]; cell.State == api.StateProvisioned {
			content.add(c.Key, item{job: cell.Job})
		}
	}
	content.affected.ClusterCount = ready
	newest := slices.Max(slices.Collect(maps.Keys(profile.Changes)))
	for c, at := range profile.Positions {
		if content.newest.Change == newest {
			break
		}
		if job := c.Cells[at].Job; job.Change == newest {
			content.newest = job
		}
	}
	return content
}
