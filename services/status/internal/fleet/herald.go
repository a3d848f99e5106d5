package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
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
	// draft is the round that is being made, if any.
	draft *draft
}

// batch has the clusters that had news of a topic. Whether they still have is seen when it is due.
type batch struct {
	clusters set
	profiles map[api.Key]bool
	// grown says that a cluster has joined since the last look, which set last.
	grown       bool
	first, last time.Time
}

// StartTelling makes news of all that differs from what was told, and of all that will.
func (f *Fleet) StartTelling(told map[api.Key]*wire.ToldCluster, rolling []api.Key) {
	f.herald = &herald{told: told, rolling: map[api.Key]bool{}, batches: map[topic]*batch{}}
	for _, key := range rolling {
		f.herald.rolling[key] = true
	}
	for _, m := range f.members() {
		f.touch(m.key).due.news = true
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
	rank := map[contract.Type]int{}
	for i, notice := range contract.Notices() {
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
	total := &f.total.tally
	switch t.kind {
	case contract.TypeClusterDown:
		return total[falteringClusters] > 0
	case contract.TypeClusterUp:
		return total[unreachableClusters] > 0
	case contract.TypeDriftRepaired:
		return len(b.clusters) > 1
	case contract.TypeRemovalHeld:
		// Most finalizers go before anybody need hear of them.
		return f.planned < f.Stored() || t.reason == contract.HoldFinalizer
	case contract.TypeRemovalDone:
		return total[pairsIn.state(api.StateRemoving)]+total[pairsIn.state(api.StateProvisioning)] > 0
	default:
	}
	for profile := range b.profiles {
		pairs := f.reachOrNone(profile).tally.counts(pairsIn)
		failed := pairs.Failed + pairs.Conflict
		if pairs.Total > pairs.Provisioned+failed || failed > 0 && t.kind == contract.TypeUnitRecovered {
			return true
		}
	}
	return f.planned < f.Stored()
}

// Rolling lists the profiles that were told to be ready on some clusters, and not since on all.
func (f *Fleet) Rolling() []api.Key {
	return slices.SortedFunc(maps.Keys(f.herald.rolling), api.Key.Compare)
}
