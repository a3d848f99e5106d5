package notify

import (
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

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
