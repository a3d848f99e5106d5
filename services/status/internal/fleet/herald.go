package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// A topic is told once no cluster has joined it for quiet, or for patience while more are likely to.
	quiet    = time.Second
	patience = 10 * time.Second
	// longestWait ends the wait of one that goes on growing.
	longestWait = time.Minute
	mostAtOnce  = 50
)

// herald gathers news into notices. Only the replica that tells has one.
type herald struct {
	told    map[api.Key]*wire.ToldCluster
	rolling map[api.Key]bool
	batches map[topic]*batch
}

// batch has the clusters that had news of a topic. Whether they still have is seen when it is due.
type batch struct {
	clusters set
	profiles map[api.Key]bool
	// grown says that a cluster has joined since the last look, which set last.
	grown       bool
	first, last time.Time
}

// Round is some notices, and the record of having told them.
type Round struct {
	// Letters have no ID yet.
	Letters []wire.Letter
	// Told has the partitions that have changed. Nobody edits them.
	Told map[int]wire.Told
}

// StartTelling makes news of all that differs from what was told, and of all that will. The fleet must be assessed.
func (f *Fleet) StartTelling(told map[api.Key]*wire.ToldCluster, rolling []api.Key) {
	f.herald = &herald{told: told, rolling: map[api.Key]bool{}, batches: map[topic]*batch{}}
	for _, key := range rolling {
		f.herald.rolling[key] = true
	}
	for _, m := range f.members() {
		f.overhear(m)
	}
}

// StopTelling drops the news. Whoever tells next finds it again.
func (f *Fleet) StopTelling() { f.herald = nil }

// HasNews reports whether something waits to be told.
func (f *Fleet) HasNews() bool { return len(f.herald.batches) > 0 }

func (f *Fleet) overhear(m *member) {
	if f.herald != nil {
		for _, it := range f.news(m) {
			f.herald.gather(m, it)
		}
	}
}

func (f *Fleet) overhearCell(m *member, at int) {
	if f.herald != nil {
		for _, it := range f.appendCellNews(nil, m, at, f.herald.toldOf(m)) {
			f.herald.gather(m, it)
		}
	}
}

func (h *herald) gather(m *member, it item) {
	b := h.batches[it.topic]
	if b == nil {
		b = &batch{clusters: set{}, profiles: map[api.Key]bool{}}
		h.batches[it.topic] = b
	}
	known := len(b.clusters) + len(b.profiles)
	b.clusters[m], b.profiles[it.profile] = struct{}{}, true
	b.grown = b.grown || len(b.clusters)+len(b.profiles) > known
}

// Tell returns the notices that are due, and counts them as told. The fleet must be assessed.
func (f *Fleet) Tell(now time.Time) Round {
	h := f.herald
	topics, clusters := f.dueTopics(now), set{}
	stories := make(map[topic]*story, len(topics))
	for _, t := range topics {
		maps.Copy(clusters, h.batches[t].clusters)
		delete(h.batches, t)
		stories[t] = newStory()
	}
	round := Round{Told: map[int]wire.Told{}}
	for _, m := range slices.SortedFunc(maps.Keys(clusters), byName) {
		var items []item
		for _, it := range f.news(m) {
			if s := stories[it.topic]; s != nil {
				s.add(m, it)
				items = append(items, it)
			}
		}
		if items != nil {
			h.told[m.key] = f.afterTelling(m, items)
			round.Told[wire.Partition(m.key)] = wire.Told{Clusters: map[api.Key]*wire.ToldCluster{}}
		}
	}
	for _, t := range topics {
		if s := stories[t]; s.affected.ClusterCount > 0 {
			if round.Letters = append(round.Letters, s.letter(t, now)); t.kind == wire.TypeProfileReady {
				h.rolling[t.profile] = true
			}
		}
	}
	if round.Letters = append(round.Letters, f.completions(now)...); round.Letters != nil {
		f.record(&round)
	}
	return round
}

// dueTopics are in the order of wire.Notices, so that a recovery comes before the readiness that follows from it.
func (f *Fleet) dueTopics(now time.Time) (topics []topic) {
	for t, b := range f.herald.batches {
		if b.grown {
			b.grown, b.first, b.last = false, cmp.Or(b.first, now), now
		}
		if still := now.Sub(b.last); still >= patience || now.Sub(b.first) >= longestWait || still >= quiet && !f.expectsMore(t, b) {
			topics = append(topics, t)
		}
	}
	rank := map[wire.Type]int{}
	for i, notice := range wire.Notices() {
		rank[notice.Type] = i
	}
	slices.SortFunc(topics, func(a, b topic) int {
		return cmp.Or(rank[a.kind]-rank[b.kind], a.profile.Compare(b.profile), cmp.Compare(a.pattern, b.pattern))
	})
	topics, _ = cut(topics, mostAtOnce)
	return topics
}

// expectsMore reports whether other clusters are on their way to the same news.
func (f *Fleet) expectsMore(t topic, b *batch) bool {
	switch total := &f.total.tally; t.kind {
	case wire.TypeClusterDown:
		return total[falteringClusters] > 0
	case wire.TypeClusterUp:
		return total[unreachableClusters] > 0
	case wire.TypeDriftRepaired:
		return len(b.clusters) > 1
	case wire.TypeRemovalHeld:
		return f.planned < f.Stored()
	default:
	}
	for profile := range b.profiles {
		pairs := f.reachOrNone(profile).tally.counts(pairsIn)
		failed := pairs.Failed + pairs.Conflict
		if pairs.Total > pairs.Provisioned+failed || failed > 0 && t.kind == wire.TypeUnitRecovered {
			return true
		}
	}
	return f.planned < f.Stored()
}

// completions tells of the rolling profiles that have come to their end.
func (f *Fleet) completions(now time.Time) (letters []wire.Letter) {
	h := f.herald
	for _, key := range slices.SortedFunc(maps.Keys(h.rolling), api.Key.Compare) {
		r := f.reachOrNone(key)
		pairs, t := r.tally.counts(pairsIn), topic{kind: wire.TypeProfileReady, profile: key}
		// Until a change is planned, some clusters may have its plan while the others still look ready without.
		if f.planned < f.Stored() || h.batches[t] != nil || pairs.Provisioned < r.tally.get(wantedPairs) {
			continue
		}
		if delete(h.rolling, key); pairs.Provisioned == 0 {
			continue
		}
		s := newStory()
		for _, m := range first(f, len(r.positions), r.positions) {
			if c := &m.cells[r.positions[m]]; c.state == api.StateProvisioned {
				s.add(m, item{job: c.job})
			}
		}
		t.kind = wire.TypeProfileCompleted
		letters = append(letters, s.letter(t, now))
	}
	return letters
}

// record fills the changed partitions, and leaves out the clusters that are gone.
func (f *Fleet) record(round *Round) {
	for key, told := range f.herald.told {
		if m := f.clusters[key]; m == nil || m.object == nil {
			delete(f.herald.told, key)
		} else if partition, changed := round.Told[wire.Partition(key)]; changed {
			partition.Clusters[key] = told
		}
	}
}

// Rolling lists the profiles that were told to be ready on some clusters, and not since on all.
func (f *Fleet) Rolling() []api.Key {
	return slices.SortedFunc(maps.Keys(f.herald.rolling), api.Key.Compare)
}
