// Package notify makes notices and publishes them.
//
// News is any way in which a cluster differs from the stored record of what notices have said of it. Each fold has a
// Collector, which finds its clusters' news. The one Batcher makes one notice of the same news in all folds, and
// Refusals does that for refused events. Told makes one of each milestone of a promotion, and ToldSyncs of each
// verdict of a FleetSync. The Outbox stores the notices together with the new record, and only then publishes them.
package notify

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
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
// It does no I/O and reads no clock. A round calls Profiles, Due and Round, with a call of every Collector in between.
type Batcher struct {
	// rolling has the profiles that a notice has called ready on some clusters, and none has since on all.
	rolling map[api.Key]bool
	waiting map[topic]*waitingBatch
	next    time.Time
}

// waitingBatch is the batches of one topic in all folds. It was first seen at first, and last grew at last.
type waitingBatch struct {
	batchSize
	first, last time.Time
}

// NewBatcher starts from the stored list of rolling profiles.
func NewBatcher(rolling []api.Key) *Batcher {
	b := &Batcher{rolling: map[api.Key]bool{}}
	for _, key := range rolling {
		b.rolling[key] = true
	}
	return b
}

// Waiting reports whether any news waits for its notice.
func (b *Batcher) Waiting() bool { return len(b.waiting) > 0 }

// Next is when a round may find news though no message has come, or limit if that is sooner.
func (b *Batcher) Next(limit time.Time) time.Time { return clock.Sooner(b.next, limit) }

// Profiles are those that have news waiting. One that joins a batch later makes that grow, so it is not due before the
// next survey.
func (b *Batcher) Profiles() (profiles []api.Key) {
	for _, batch := range b.waiting {
		profiles = append(profiles, batch.Profiles...)
	}
	return fold.SortedKeys(profiles)
}

// Due is what each Collector is to draft.
type Due struct {
	// ID begins the IDs of the topics' notices. The caller of Batcher.Due draws it.
	ID string
	// Topics are in the order of contract.Notices, so that a recovery comes before the readiness that follows from it.
	Topics []topic
	// Rolling has the profiles that may be completed.
	Rolling []api.Key
}

// None reports whether the round can have no notice.
func (d Due) None() bool { return len(d.Topics)+len(d.Rolling) == 0 }

// Due takes in a survey of each fold.
func (b *Batcher) Due(surveys []Survey, now time.Time) Due {
	b.takeSizes(surveys, now)
	var topics []topic
	for t, batch := range b.waiting {
		still := now.Sub(batch.last)
		overdue := still >= longQuiet || now.Sub(batch.first) >= longestWait
		if overdue || still >= quiet && !expectsMore(t, batch.batchSize, surveys) {
			topics = append(topics, t)
		}
	}
	rank := map[contract.Type]int{}
	for i, notice := range contract.Notices() {
		rank[notice.Type] = i
	}
	slices.SortFunc(topics, func(a, b topic) int {
		return cmp.Or(rank[a.kind]-rank[b.kind], a.profile.Compare(b.profile), cmp.Compare(a.pattern, b.pattern), a.rank()-b.rank())
	})
	due := Due{Topics: topics[:min(len(topics), mostAtOnce)], Rolling: b.sortedRolling()}
	for _, t := range due.Topics {
		delete(b.waiting, t)
		b.next = now // One notice may let another go ahead.
		if t.kind == contract.TypeProfileReady && !b.rolling[t.profile] {
			due.Rolling = append(due.Rolling, t.profile)
		}
	}
	return due
}

// rank puts the end of an old trouble before news of the same type, so that the last word on a check is the present one.
func (t topic) rank() int {
	switch {
	case t.gone:
		return 0
	case t.unknown:
		return 1
	}
	return 2
}

func (b *Batcher) takeSizes(surveys []Survey, now time.Time) {
	waiting := map[topic]*waitingBatch{}
	b.next = time.Time{}
	for _, survey := range surveys {
		b.next = clock.Sooner(b.next, survey.Next)
		for t, size := range survey.Batches {
			if sum := waiting[t]; sum != nil {
				sum.batchSize = batchSize{sum.Clusters + size.Clusters, fold.SortedKeys(sum.Profiles, size.Profiles)}
			} else {
				waiting[t] = &waitingBatch{size, now, now}
			}
		}
	}
	for t, batch := range waiting {
		if before := b.waiting[t]; before != nil {
			batch.first = before.first
			if batch.Clusters == before.Clusters && len(batch.Profiles) == len(before.Profiles) {
				batch.last = before.last
			}
		}
	}
	b.waiting = waiting
}

// expectsMore reports whether other clusters are on their way to the same news.
func expectsMore(t topic, batch batchSize, surveys []Survey) bool {
	switch t.kind {
	case contract.TypeAddonDown, contract.TypeAddonUp, contract.TypeHealthCheckFailed, contract.TypeHealthCheckPassed:
		// Nothing tells beforehand which clusters one cause will reach.
		clusters := 0
		for i := range surveys {
			clusters += surveys[i].Tally.Clusters().Total
		}
		return batch.Clusters < clusters || slices.ContainsFunc(surveys, func(s Survey) bool { return s.Unplanned })
	default:
	}
	for i := range surveys {
		if surveys[i].expectsMore(t, batch) {
			return true
		}
	}
	return false
}

func (s *Survey) expectsMore(t topic, batch batchSize) bool {
	total, unplanned := &s.Tally, s.Unplanned
	switch t.kind {
	case contract.TypeClusterDown:
		return total[fold.NearlyDownClusters] > 0
	case contract.TypeClusterUp:
		return total[fold.UnreachableClusters] > 0
	case contract.TypeDriftRepaired:
		return batch.Clusters > 1
	case contract.TypeRemovalHeld:
		// Most finalizers go before anybody needs to know of them.
		return unplanned || t.reason == contract.HoldFinalizer
	case contract.TypeRemovalDone:
		return total[fold.PairsIn(api.StateRemoving)]+total[fold.PairsIn(api.StateProvisioning)] > 0
	default:
	}
	for _, profile := range batch.Profiles {
		pairs := s.Pairs[profile]
		failed := pairs.Failed + pairs.Conflict
		if pairs.Total > pairs.Provisioned+failed || failed > 0 && t.kind == contract.TypeUnitRecovered {
			return true
		}
	}
	return unplanned
}

// Round is some notices, and the record of having sent them.
type Round struct {
	// Notices that are of no topic have no ID yet.
	Notices []wire.PendingNotice
	// Notified has the partitions of the record that have changed. They must not be edited.
	Notified map[int]wire.Notified
	// Rolling, Promotions and FleetSyncs are as in wire.Outbox.
	Rolling    []api.Key
	Promotions Told
	FleetSyncs ToldSyncs
}

// Round makes the notices of each fold's draft, and counts them as sent.
func (b *Batcher) Round(due Due, drafts []Draft, now time.Time) Round {
	round := Round{Notified: map[int]wire.Notified{}}
	for _, t := range due.Topics {
		if sum := sumContents(drafts, func(d *Draft) *content { return d.Contents[t] }); sum.Affected.ClusterCount > 0 {
			notice := sum.notice(t, now)
			notice.ID = due.noticeID(t)
			round.Notices = append(round.Notices, notice)
			if t.kind == contract.TypeProfileReady {
				b.rolling[t.profile] = true
			}
		}
	}
	for _, key := range b.sortedRolling() {
		// A fold that has not seen the last change may look ready without its plans.
		if slices.ContainsFunc(drafts, func(d Draft) bool { return d.Completed[key] == nil || d.Planned != drafts[0].Planned }) {
			continue
		}
		delete(b.rolling, key)
		if sum := sumContents(drafts, func(d *Draft) *content { return d.Completed[key] }); sum.Affected.ClusterCount > 0 {
			round.Notices = append(round.Notices, sum.notice(topic{kind: contract.TypeProfileCompleted, profile: key}, now))
		}
	}
	for _, d := range drafts {
		maps.Copy(round.Notified, d.Notified)
	}
	round.Rolling = b.sortedRolling()
	return round
}

func (b *Batcher) sortedRolling() []api.Key {
	return slices.SortedFunc(maps.Keys(b.rolling), api.Key.Compare)
}
