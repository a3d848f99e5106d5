package fleet

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// longestTold is the most bytes of an error in a notice, and in the record of one.
const longestTold = 1000

// topic is what one notice is about.
type topic struct {
	kind    contract.Type
	profile api.Key
	pattern string
	// gone sets units that are wanted no more apart from those that have recovered.
	gone bool
	// restored sets what waits since a restore apart from what the removal limit holds.
	restored bool
	// reason is set for deletions that workers hold back.
	reason contract.HoldReason
}

// item is one way in which a cluster differs from what was told of it.
type item struct {
	topic topic
	mark
	// job is nil for news of the whole cluster, and of a profile that has left it.
	job *wire.Job
	// cleanup and requests are set for news of deletions.
	cleanup  *wire.Cleanup
	requests []contract.DeletionRequest
}

var nothingTold = &wire.ToldCluster{}

func (h *herald) toldOf(m *member) *wire.ToldCluster {
	if told := h.told[m.key]; told != nil && told.Incarnation == m.object.UID {
		return told
	}
	return nothingTold
}

// news returns all of a cluster's items.
func (f *Fleet) news(m *member) []item {
	if m.plan == nil {
		return nil
	}
	told := f.herald.toldOf(m)
	items := slices.Grow(f.clusterNews(m, told), len(m.cells))
	for at := range m.cells {
		items = f.appendCellNews(items, m, at, told)
	}
	return items
}

func (f *Fleet) clusterNews(m *member, told *wire.ToldCluster) (items []item) {
	switch connection := m.connection(); {
	case m.down() && !told.Down:
		message := wording.Shorten(connection.Message, longestTold)
		items = append(items, item{topic: topic{kind: contract.TypeClusterDown, pattern: f.pools.pattern(message, m.key)}, mark: mark{message: message}})
	case connection.Reachable && told.Down:
		items = append(items, item{topic: topic{kind: contract.TypeClusterUp}})
	}
	items = append(items, m.cleanupNews(told)...)
	for profile, pair := range told.Pairs {
		if _, has := f.position(m, profile); !has {
			for _, failure := range pair.Failures {
				items = append(items, f.recovery(m, profile, nil, failure, true))
			}
		}
	}
	return items
}

func (f *Fleet) appendCellNews(items []item, m *member, at int, cluster *wire.ToldCluster) []item {
	c := &m.cells[at]
	job := c.job
	told := cluster.Pairs[job.Profile]
	add := func(t topic, detail mark) {
		detail.profile = job.Profile
		items = append(items, item{topic: t, mark: detail, job: job})
	}
	if c.state == api.StateProvisioned && !job.DryRun && !toldReady(cluster, job) {
		add(topic{kind: contract.TypeProfileReady, profile: job.Profile}, mark{})
	}
	if since := m.heldSince(at); since != 0 && since != told.AwaitsApprovalSince {
		add(topic{kind: contract.TypeRemovalHeld, restored: job.AwaitsApprovalSince == 0}, mark{})
	}
	items = append(items, f.requestNews(m, at, told)...)
	if d := m.drift(job.Profile); d.LastRepairTime.After(told.Repaired) || d.LastRepairTime.Time.Equal(told.Repaired) && d.Repairs > told.Repairs {
		add(topic{kind: contract.TypeDriftRepaired, profile: job.Profile}, mark{message: d.LastObject})
	}
	for _, each := range c.marks {
		if each.kind != contract.FindingFailed || job.DryRun {
			continue
		}
		each.message = wording.Shorten(each.message, longestTold)
		pattern := f.pools.pattern(each.message, m.key)
		// Retries may fail in several ways. Only an edit that fails in a new way is news again.
		if !slices.ContainsFunc(told.Failures, func(known wire.ToldFailure) bool {
			return known.Unit == each.unit && (known.Generation == job.Generation || f.pools.pattern(known.Message, m.key) == pattern)
		}) {
			add(topic{kind: contract.TypeUnitFailed, pattern: pattern}, each)
		}
	}
	return f.appendRecoveries(items, m, at, told.Failures)
}

func (f *Fleet) appendRecoveries(items []item, m *member, at int, failures []wire.ToldFailure) []item {
	c := &m.cells[at]
	var pair *progress.Pair
	for _, failure := range failures {
		if slices.ContainsFunc(c.marks, func(each mark) bool { return each.kind == contract.FindingFailed && each.unit == failure.Unit }) {
			continue
		}
		if pair == nil {
			pair = m.assessor.Pair(at)
		}
		// Without its revision a pair has no units, which says nothing of them.
		switch unit := slices.IndexFunc(pair.Units, func(u progress.Unit) bool { return u.ID == failure.Unit }); {
		case unit < 0 && pair.Revision != nil, unit >= 0 && pair.Units[unit].Done && !c.job.DryRun:
			items = append(items, f.recovery(m, c.job.Profile, c.job, failure, unit < 0))
		}
	}
	return items
}

func (f *Fleet) recovery(m *member, profile api.Key, job *wire.Job, failure wire.ToldFailure, gone bool) item {
	return item{
		topic: topic{kind: contract.TypeUnitRecovered, pattern: f.pools.pattern(failure.Message, m.key), gone: gone},
		mark:  mark{profile: profile, unit: failure.Unit, message: failure.Message}, job: job,
	}
}

// heldSince is the change since which a pair waits for approval, or zero.
func (m *member) heldSince(at int) api.ChangeNumber {
	c := &m.cells[at]
	if c.tally[heldPairs] == 0 {
		return 0
	}
	if c.job.AwaitsApprovalSince == 0 && slices.ContainsFunc(c.marks, func(each mark) bool { return each.message == wire.MessageDiverged }) {
		return m.plan.Restored
	}
	return c.job.AwaitsApprovalSince
}

func toldReady(told *wire.ToldCluster, job *wire.Job) bool {
	if job.Generation > told.Through {
		return false
	}
	_, open := slices.BinarySearchFunc(told.Open, job.Profile, api.Key.Compare)
	return !open
}

// drift counts the repairs of all a profile's units, and has the last.
func (m *member) drift(profile api.Key) (all api.Drift) {
	for _, o := range m.outcomes.of(profile) {
		if o.rest == nil || o.rest.drift.Repairs == 0 || o.incarnation != m.object.UID {
			continue
		}
		all.Repairs += o.rest.drift.Repairs
		if o.rest.drift.LastRepairTime.After(all.LastRepairTime.Time) {
			all.LastObject, all.LastRepairTime = o.rest.drift.LastObject, o.rest.drift.LastRepairTime
		}
	}
	return all
}

// afterTelling returns a new record, since the last may still be on its way to the store.
func (f *Fleet) afterTelling(m *member, items []item) *wire.ToldCluster {
	before := f.herald.toldOf(m)
	told := &wire.ToldCluster{Incarnation: m.object.UID, Through: m.plan.Version, Down: before.Down, Cleaned: before.Cleaned, Pairs: map[api.Key]wire.ToldPair{}}
	maps.Copy(told.Pairs, before.Pairs)
	ready := map[*wire.Job]bool{}
	for _, it := range items {
		pair := told.Pairs[it.profile]
		switch it.topic.kind {
		case contract.TypeClusterDown, contract.TypeClusterUp:
			told.Down = it.topic.kind == contract.TypeClusterDown
			continue
		case contract.TypeProfileReady:
			ready[it.job] = true
			continue
		case contract.TypeRemovalDone:
			if it.cleanup.Time.After(told.Cleaned) {
				told.Cleaned = it.cleanup.Time
			}
			continue
		case contract.TypeRemovalHeld:
			at, _ := f.position(m, it.profile)
			if it.requests == nil {
				pair.AwaitsApprovalSince = m.heldSince(at)
			} else {
				pair.Requests = toldRequests(pair.Requests, m.assessor.Pair(at), it.requests)
			}
		case contract.TypeDriftRepaired:
			drift := m.drift(it.profile)
			pair.Repairs, pair.Repaired = drift.Repairs, drift.LastRepairTime.UTC()
		default:
			pair.Failures = slices.DeleteFunc(slices.Clone(pair.Failures), func(known wire.ToldFailure) bool { return known.Unit == it.unit })
			if it.topic.kind == contract.TypeUnitFailed {
				pair.Failures = append(pair.Failures, wire.ToldFailure{Unit: it.unit, Message: it.message, Generation: it.job.Generation})
			}
		}
		told.Pairs[it.profile] = pair
	}
	for i := range m.cells {
		if job := m.cells[i].job; !job.IsLeaving() && !ready[job] && !toldReady(before, job) {
			told.Open = append(told.Open, job.Profile)
		}
	}
	slices.SortFunc(told.Open, api.Key.Compare)
	maps.DeleteFunc(told.Pairs, func(profile api.Key, pair wire.ToldPair) bool {
		at, has := f.position(m, profile)
		return len(pair.Failures) == 0 && (!has || pair.Repairs == 0 && m.cells[at].tally[heldPairs] == 0)
	})
	return told
}
