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

// Collector finds the news of one fold's clusters, for the Batcher. It does no I/O and reads no clock. It reads the
// fold, which must be assessed before each call.
type Collector struct {
	fleet    *fold.Fleet
	notified map[api.Key]*wire.NotifiedCluster
	batches  map[topic]*batch
	health   healthWatch
	// draft is the one that is being made, if any.
	draft *draft
}

// batch has the clusters that had news of a topic. Whether they still have is checked when the batch is due.
type batch struct {
	clusters fold.Set
	profiles map[api.Key]bool
}

// NewCollector starts from the stored record of earlier notices. Observe must then get an update for each cluster.
func NewCollector(fleet *fold.Fleet, notified map[api.Key]*wire.NotifiedCluster) *Collector {
	health := healthWatch{changed: fold.Set{}, dampers: map[*fold.Cluster]*damper{}}
	return &Collector{fleet: fleet, notified: notified, batches: map[topic]*batch{}, health: health}
}

// Observe takes in what the fleet's Assess has just returned.
func (col *Collector) Observe(updates []fold.Update) {
	for _, update := range updates {
		col.health.changed[update.Cluster] = struct{}{}
		if update.Cluster.Plan == nil {
			continue
		}
		n := col.newsOf(update.Cluster)
		if update.At == fold.WholeCluster {
			n.findAll()
		} else {
			n.findInCell(update.At)
		}
		for _, it := range n.items {
			col.add(update.Cluster, it)
		}
	}
}

// newsOf has no items yet. The cluster must have a plan.
func (col *Collector) newsOf(c *fold.Cluster) news {
	n := news{fleet: col.fleet, cluster: c, notified: col.notified[c.Key]}
	if n.notified == nil || !c.Is(n.notified.Incarnation) {
		n.notified = &wire.NotifiedCluster{}
	}
	return n
}

func (col *Collector) add(c *fold.Cluster, it item) {
	to := col.batches[it.topic]
	if to == nil {
		to = &batch{clusters: fold.Set{}, profiles: map[api.Key]bool{}}
		col.batches[it.topic] = to
	}
	to.clusters[c], to.profiles[it.profile] = struct{}{}, true
}

// Survey is the news that waits in one fold, and what tells whether more is on its way.
type Survey struct {
	Position  contract.Position
	Unplanned bool
	Tally     fold.Tally
	Batches   map[topic]batchSize
	// Next is when time alone may bring news. It is zero for never.
	Next time.Time
	// Pairs has the counts of those profiles asked about that are not Provisioned on all their clusters.
	Pairs map[api.Key]api.Counts
	// Untold and Syncs are not the Collector's to set: the news of a promotion or a FleetSync needs no look at any cluster.
	Untold Untold
	Syncs  *SyncNews
}

type batchSize struct {
	Clusters int
	Profiles []api.Key
}

// Survey is for the profiles that Batcher.Profiles has given.
func (col *Collector) Survey(profiles []api.Key) Survey {
	f := col.fleet
	s := Survey{Position: f.Position, Unplanned: !f.Desired.AllPlanned(), Tally: f.Totals.Tally, Batches: map[topic]batchSize{}, Pairs: map[api.Key]api.Counts{}}
	s.Next = col.health.next
	for t, batch := range col.batches {
		s.Batches[t] = batchSize{len(batch.clusters), slices.Collect(maps.Keys(batch.profiles))}
	}
	for _, key := range profiles {
		if pairs := f.Totals.Profile(key).Tally.Pairs(); pairs.Provisioned < pairs.Total {
			s.Pairs[key] = pairs
		}
	}
	return s
}

// Draft is one fold's part of a Round.
type Draft struct {
	Contents map[topic]*content
	Notified map[int]wire.Notified
	// Completed has those of the rolling profiles that are ready on all the fold's clusters, as of the change Planned.
	Completed map[api.Key]*content
	Planned   api.ChangeNumber
}

// draft is a Draft in the making. One that covers the fleet takes too long to make while queries wait for the lock.
type draft struct {
	contents map[topic]*content
	// clusters are those that are yet to be looked at, in order.
	clusters []*fold.Cluster
	notified map[int]wire.Notified
}

// Draft works on the batches that are due, until it has looked at about so many pairs. Once it is done it returns
// their contents, and counts those as sent. If they are not sent after all, the Collector must not be used again.
func (col *Collector) Draft(due Due, pairs int) (finished Draft, done bool) {
	if col.draft == nil {
		col.draft = col.newDraft(due.Topics)
	}
	d := col.draft
	for len(d.clusters) > 0 {
		if pairs <= 0 {
			return finished, false
		}
		col.addToDraft(d.clusters[0], due)
		pairs -= len(d.clusters[0].Cells) + 1
		d.clusters = d.clusters[1:]
	}
	col.draft = nil
	return Draft{Contents: d.contents, Notified: col.fill(d.notified), Completed: col.completed(due.Rolling), Planned: col.fleet.Desired.Planned}, true
}

func (col *Collector) newDraft(topics []topic) *draft {
	d := &draft{contents: map[topic]*content{}, notified: map[int]wire.Notified{}}
	clusters := fold.Set{}
	for _, t := range topics {
		if batch := col.batches[t]; batch != nil {
			maps.Copy(clusters, batch.clusters)
		}
		delete(col.batches, t)
		d.contents[t] = newContent()
	}
	d.clusters = slices.SortedFunc(maps.Keys(clusters), (*fold.Cluster).Compare)
	return d
}

// addToDraft takes the news that a cluster has now of the draft's topics, and updates the cluster's record.
func (col *Collector) addToDraft(c *fold.Cluster, due Due) {
	if c.Plan == nil {
		return
	}
	n := col.newsOf(c)
	n.findAll()
	col.health.find(&n)
	n.items = slices.DeleteFunc(n.items, func(it item) bool { return col.draft.contents[it.topic] == nil })
	if len(n.items) == 0 {
		return
	}
	for _, it := range n.items {
		col.draft.contents[it.topic].add(c.Key, it)
	}
	record := n.nextRecord()
	record.Faults = n.nextFaults(due)
	col.notified[c.Key] = record
	col.health.changed[c] = struct{}{} // The verdict on add-ons may have waited for this notice.
	col.draft.notified[wire.Partition(c.Key)] = wire.Notified{Clusters: map[api.Key]*wire.NotifiedCluster{}}
}

// fill puts each cluster's record into its partition, if that has changed. It drops the records of deleted clusters.
func (col *Collector) fill(changed map[int]wire.Notified) map[int]wire.Notified {
	if len(changed) == 0 {
		return nil
	}
	for key, record := range col.notified {
		if col.fleet.Clusters.Get(key) == nil {
			delete(col.notified, key)
			continue
		}
		if partition, has := changed[wire.Partition(key)]; has {
			partition.Clusters[key] = record
		}
	}
	return changed
}

func (col *Collector) completed(rolling []api.Key) map[api.Key]*content {
	// Until a change is planned, some clusters may have its plan while the others still look ready without.
	if !col.fleet.Desired.AllPlanned() {
		return nil
	}
	completed := map[api.Key]*content{}
	for _, key := range rolling {
		profile := col.fleet.Totals.Profile(key)
		ready := profile.Tally.Pairs().Provisioned
		if col.batches[topic{kind: contract.TypeProfileReady, profile: key}] == nil && ready >= profile.Tally.Get(fold.WantedPairs) {
			completed[key] = completion(&col.fleet.Clusters, profile, ready)
		}
	}
	return completed
}

// completion looks at no more clusters than it takes to name the first few, and to find a job of the newest change.
func completion(all *fold.Clusters, profile *fold.Profile, ready int) *content {
	content := newContent()
	for _, c := range fold.First(all, contract.MostNamed+len(profile.Positions)-ready, profile.Positions) {
		if cell := &c.Cells[profile.Positions[c]]; cell.State == api.StateProvisioned {
			content.add(c.Key, item{job: cell.Job})
		}
	}
	content.Affected.ClusterCount = ready
	var newest api.ChangeNumber
	for change := range profile.Changes {
		newest = max(newest, change)
	}
	for c, at := range profile.Positions {
		if content.Change == newest {
			break
		}
		if job := c.Cells[at].Job; job.Change == newest {
			content.Change, content.Trace = job.Change, job.Trace
		}
	}
	return content
}
