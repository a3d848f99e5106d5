package fleet

import (
	"slices"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	messageHeld     = "removals wait for approval"
	messageTwin     = "another registered cluster is the same API server; neither deletes what the other wants"
	messageOrphaned = "no profile or tombstone accounts for it, so it is left alone"
)

// cell is what is kept of a pair.
type cell struct {
	share
	profile *reach
	job     *wire.Job
	state   api.State
	// message is that of the pair's verdict, and previewed says that the verdict is a finished DryRun.
	message   string
	previewed bool
	// ready says that dependents may start.
	ready bool
}

func (c *cell) countsAs(other *cell) bool {
	return c.equal(other.share) && c.state == other.state && c.previewed == other.previewed &&
		c.job.Change == other.job.Change && c.job.Revision == other.job.Revision
}

// reason says why the pair is not ready, which may be for its health alone.
func (c *cell) reason() string {
	if at := slices.IndexFunc(c.marks, func(each mark) bool { return each.kind == contract.FindingNotReady }); at >= 0 && c.message == "" {
		return c.marks[at].unit.Name + ": " + c.marks[at].message
	}
	return c.message
}

func (f *Fleet) newCell(m *member, pair *progress.Pair) cell {
	v := judge(pair)
	c := cell{
		profile: f.reach(pair.Job.Profile), job: pair.Job, state: pair.State, ready: pair.Ready,
		message: f.pools.text(v.message), previewed: v.reason == reasonDryRun,
	}
	var t tally
	t.countProgress(m, pair)
	if pair.State != api.StateRemoved {
		t.countPair(pair)
		t.countIf(pausedPairs, pair.Job.Paused != "" || m.plan.Paused != "")
		c.since, c.marks = secondOf(v.since), f.marksOf(m, pair)
	}
	c.tally = f.pools.tally(t)
	return c
}

func (t *tally) countPair(pair *progress.Pair) {
	job, unready := pair.Job, false
	for i := range pair.Units {
		u := &pair.Units[i]
		t[unitsIn.state(u.Status.State)]++
		if health := liveHealth(u); health != nil {
			t.countIf(readyUnits, health.State == api.HealthReady)
			t.countIf(notReadyUnits, notReady(u))
			t.countIf(unknownUnits, health.State == api.HealthUnknown)
		}
		unready = unready || notReady(u)
		if !job.DryRun {
			t.countObjects(u)
		}
	}
	t[pairsIn.state(pair.State)]++
	t.countIf(stayingPairs, !job.IsLeaving())
	t.countIf(wantedPairs, !job.IsLeaving() && !job.DryRun)
	t.countIf(heldPairs, job.AwaitsApprovalSince != 0 || pair.Diverged || len(pair.HeldRequests()) > 0)
	if job.DryRun {
		t[dryRunPairs]++
		return
	}
	t[bundles]++
	switch {
	case pair.Done && unready:
		t[notReadyPairs]++
		t[bundlesOf(api.BundleNotReady)]++
	case pair.Done:
	case pair.State == api.StateFailed || pair.State == api.StateConflict:
		t[bundlesOf(api.BundleErrApplied)]++
	case pair.State == api.StateProvisioning || pair.State == api.StateRemoving:
		t[bundlesOf(api.BundleWaitApplied)]++
	case job.AwaitsSlot():
		t[bundlesOf(api.BundleOutOfSync)]++
	default:
		t[bundlesOf(api.BundlePending)]++
	}
}

// liveHealth is nil unless the unit is deployed: until then its state says more.
func liveHealth(u *progress.Unit) *api.Health {
	// A unit that is done is deployed, whatever it still waits for.
	if !u.Done {
		return nil
	}
	return u.Status.Health
}

// notReady is false for a health that is unknown. As in Fleet, losing touch with a cluster makes nothing unready.
func notReady(u *progress.Unit) bool {
	health := liveHealth(u)
	return health != nil && (health.State == api.HealthNotReady || health.State == api.HealthMissing)
}

func (t *tally) countObjects(u *progress.Unit) {
	if u.Outcome == nil {
		return
	}
	var wanted int32
	for i := range u.Outcome.Objects {
		switch h := &u.Outcome.Objects[i]; {
		case h.IsRelease():
		case h.Stale || u.Inputs.Leaving:
			t[orphanedObjects]++
		default:
			wanted++
		}
	}
	if !u.Done {
		t[waitingObjects] += wanted
		return
	}
	if health := liveHealth(u); health != nil {
		for _, object := range health.Unready {
			t.countIf(notReadyObjects, object.State == api.HealthNotReady)
			t.countIf(missingObjects, object.State == api.HealthMissing)
			t.countIf(unknownObjects, object.State == api.HealthUnknown)
		}
		wanted = max(0, wanted-int32(len(health.Unready)))
	}
	t[readyObjects] += wanted
}

func (f *Fleet) marksOf(m *member, pair *progress.Pair) (marks []mark) {
	job := pair.Job
	add := func(kind contract.FindingKind, unit api.UnitID, message string) {
		marks = append(marks, f.newMark(m, kind, job.Profile, unit, message))
	}
	if job.AwaitsApprovalSince != 0 || len(pair.HeldRequests()) > 0 {
		add(contract.FindingHeld, api.UnitID{}, messageHeld)
	}
	if pair.Diverged {
		add(contract.FindingHeld, api.UnitID{}, wire.MessageDiverged)
	}
	if job.Paused != "" && job.Paused != m.plan.Paused {
		add(contract.FindingPaused, api.UnitID{}, job.Paused)
	}
	if pair.Missing {
		add(contract.FindingStuck, api.UnitID{}, pair.Message)
	}
	for i := range pair.Units {
		if u := &pair.Units[i]; failing(u.Status) {
			add(contract.FindingFailed, u.ID, u.Status.Message)
		} else if u.Done && u.Outcome != nil && u.Outcome.Changed != "" {
			add(contract.FindingStuck, u.ID, progress.DescribeChanged(u.Outcome.Changed))
		} else if notReady(u) {
			add(contract.FindingNotReady, u.ID, u.Status.Health.Message)
		}
	}
	return marks
}

func (f *Fleet) newMark(m *member, kind contract.FindingKind, profile api.Key, unit api.UnitID, message string) mark {
	pattern := message
	// The other kinds' messages are Tender's own, and any number in them is part of a name.
	if kind == contract.FindingFailed || kind == contract.FindingNotReady || kind == contract.FindingUnreachable {
		pattern = f.pools.pattern(message, m.key)
	}
	return mark{cause{kind, pattern}, profile, unit, f.pools.text(message)}
}

// ownShare is what a cluster counts for as a whole. Its time is that of its last bundle.
func (f *Fleet) ownShare(m *member) (own share) {
	if m.object == nil {
		return own
	}
	var t tally
	t[clustersOf(m.phase(&m.work))], t[orphanedObjects] = 1, int32(m.orphaned)
	own.marks = slices.Concat(m.orphans, f.leftMarks(m))
	add := func(kind contract.FindingKind, message string) {
		own.marks = append(own.marks, f.newMark(m, kind, api.Key{}, api.UnitID{}, message))
	}
	if m.unreachable() {
		t[unreachableClusters]++
		t.countIf(falteringClusters, m.connection().Failures > 0 && !m.down())
		add(contract.FindingUnreachable, m.whyUnreachable())
	}
	if m.plan != nil && m.plan.Paused != "" {
		t[pausedClusters]++
		add(contract.FindingPaused, m.plan.Paused)
	}
	if m.plan != nil && m.plan.Twinned {
		add(contract.FindingTwin, messageTwin)
	}
	if m.unserved {
		add(contract.FindingStuck, progress.NoWorker(m.plan.Shard))
	}
	for i := range m.cells {
		if c := &m.cells[i]; c.since > own.since && c.tally[bundles] > 0 {
			own.since = c.since
		}
	}
	own.tally = f.pools.tally(t)
	return own
}

func (f *Fleet) findOrphans(m *member) {
	m.orphans, m.orphaned = nil, 0
	for _, o := range m.outcomes {
		if m.plan == nil || o.incarnation != m.plan.Incarnation || len(o.common.Objects) == 0 {
			continue
		}
		if _, planned := f.position(m, o.common.Profile); planned {
			continue
		}
		m.orphans = append(m.orphans, f.newMark(m, contract.FindingOrphaned, o.common.Profile, o.common.Unit, messageOrphaned))
		for _, h := range o.common.Objects {
			if !h.IsRelease() {
				m.orphaned++
			}
		}
	}
}
