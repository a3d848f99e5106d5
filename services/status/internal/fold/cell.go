package fold

import (
	"slices"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Cell is what is kept of a pair: one profile on one cluster.
type Cell struct {
	Share
	Profile *Profile
	Job     *wire.Job
	State   api.State
	// Message is that of the pair's Headline.
	Message string
	// Addon may come from a pool, and is never changed.
	Addon      *Addon
	dryRunDone bool
}

// countsAs reports whether two cells put the same into every total.
func (c *Cell) countsAs(other *Cell) bool {
	sameJob := c.Job.Change == other.Job.Change && c.Job.Revision == other.Job.Revision && c.Job.Tenant == other.Job.Tenant
	return sameJob && c.equal(other.Share) && c.State == other.State && c.dryRunDone == other.dryRunDone
}

// bundleSince is zero for a cell that is no bundle.
func (c *Cell) bundleSince() second {
	if c.Tally[Bundles] == 0 {
		return 0
	}
	return c.since
}

// Reason says why the pair is not ready, which may be for its health alone.
func (c *Cell) Reason() string {
	at := slices.IndexFunc(c.Troubles, func(t Trouble) bool { return t.Kind == contract.FindingNotReady })
	if at >= 0 && c.Message == "" {
		return c.Troubles[at].Unit.Name + ": " + c.Troubles[at].Message
	}
	return c.Message
}

func (f *Fleet) newCell(c *Cluster, pair *progress.Pair) Cell {
	headline := HeadlineOf(pair)
	cell := Cell{
		Profile: f.Totals.ensureProfile(pair.Job.Profile), Job: pair.Job, State: pair.State,
		Message: f.pools.text(headline.Message), dryRunDone: headline.Reason == reasonDryRun, Addon: f.pools.addon(addonOf(pair, f.AlertDelay)),
	}
	var t Tally
	t.countProgress(pair, c)
	if pair.State != api.StateRemoved {
		t.countPair(pair)
		t.countIf(PausedPairs, pair.Job.Paused != "" || c.Plan.Paused != "")
		cell.since = secondOf(headline.Since)
		cell.Troubles = c.troublesOf(&f.pools, pair)
	}
	cell.Tally = f.pools.tally(t)
	return cell
}

func (t *Tally) countProgress(pair *progress.Pair, c *Cluster) {
	for i := range pair.Units {
		t[AwaitedUnits]++
		t.countIf(DoneUnits, pair.Units[i].Finished())
	}
	// The pair as a whole waits. A pair that has no units yet counts as one unit.
	if !pair.Done && t[DoneUnits] == t[AwaitedUnits] {
		t[AwaitedUnits], t[DoneUnits] = max(1, t[AwaitedUnits]), 0
	}
	for urgency := range Outstanding(c, pair) {
		t[OutstandingAt(urgency)]++
	}
}

func (t *Tally) countPair(pair *progress.Pair) {
	job, unready := pair.Job, false
	for i := range pair.Units {
		u := &pair.Units[i]
		t[unitsIn.state(u.Status.State)]++
		if health := liveHealth(u); health != nil {
			t.countIf(readyUnits, health.State == api.HealthReady)
			t.countIf(notReadyUnits, NotReady(u))
			t.countIf(unknownUnits, health.State == api.HealthUnknown)
		}
		unready = unready || NotReady(u)
		if !job.DryRun {
			t.countObjects(u)
		}
	}
	t[PairsIn(pair.State)]++
	t.countIf(StayingPairs, !job.IsLeaving())
	t.countIf(WantedPairs, !job.IsLeaving() && !job.DryRun)
	t.countIf(PairsAwaitingApproval, pair.RemovalAwaitsApproval() || pair.Diverged)
	if job.DryRun {
		t[DryRunPairs]++
		return
	}
	t[Bundles]++
	switch {
	case pair.Done && unready:
		t[NotReadyPairs]++
		t[BundlesIn(api.BundleNotReady)]++
	case pair.Done:
	case pair.State == api.StateFailed || pair.State == api.StateConflict:
		t[BundlesIn(api.BundleErrApplied)]++
	case pair.State == api.StateProvisioning || pair.State == api.StateRemoving:
		t[BundlesIn(api.BundleWaitApplied)]++
	case job.AwaitsSlot():
		t[BundlesIn(api.BundleOutOfSync)]++
	default:
		t[BundlesIn(api.BundlePending)]++
	}
}

// liveHealth is nil until the unit is Done: before that, its state says more.
func liveHealth(u *progress.Unit) *api.Health {
	if !u.Done {
		return nil
	}
	return u.Status.Health
}

// NotReady is false for a health that is unknown. As in Rancher's Fleet, losing touch with a cluster makes nothing unready.
func NotReady(u *progress.Unit) bool {
	health := liveHealth(u)
	return health != nil && (health.State == api.HealthNotReady || health.State == api.HealthMissing)
}

func (t *Tally) countObjects(u *progress.Unit) {
	if u.Outcome == nil {
		return
	}
	var wanted int32
	for i := range u.Outcome.Objects {
		switch object := &u.Outcome.Objects[i]; {
		case object.IsRelease():
		case object.Stale || u.Inputs.Leaving:
			t[orphanedObjects]++
		default:
			wanted++
		}
	}
	if !u.Done {
		t[waitingObjects] += wanted
		return
	}
	if health := u.Status.Health; health != nil {
		for _, object := range health.Unready {
			t.countIf(notReadyObjects, object.State == api.HealthNotReady)
			t.countIf(missingObjects, object.State == api.HealthMissing)
			t.countIf(unknownObjects, object.State == api.HealthUnknown)
		}
		wanted = max(0, wanted-int32(len(health.Unready)))
	}
	t[readyObjects] += wanted
}

func (c *Cluster) troublesOf(p *pools, pair *progress.Pair) (troubles []Trouble) {
	job := pair.Job
	add := func(kind contract.FindingKind, unit api.UnitID, message string) {
		troubles = append(troubles, c.newTrouble(p, kind, job.Profile, unit, message))
	}
	if pair.RemovalAwaitsApproval() {
		add(contract.FindingAwaitsApproval, api.UnitID{}, messageAwaitsApproval)
	}
	if pair.Diverged {
		add(contract.FindingAwaitsApproval, api.UnitID{}, wire.MessageDiverged)
	}
	if job.Paused != "" && job.Paused != c.Plan.Paused {
		add(contract.FindingPaused, api.UnitID{}, job.Paused)
	}
	if pair.Missing || pair.LacksRoles {
		add(contract.FindingStuck, api.UnitID{}, pair.Message)
	}
	for i := range pair.Units {
		switch u := &pair.Units[i]; {
		case Failing(&u.Status):
			add(contract.FindingFailed, u.ID, u.Status.Message)
		case u.Done && u.Outcome != nil && u.Outcome.Changed != "":
			add(contract.FindingStuck, u.ID, progress.DescribeChanged(u.Outcome.Changed))
		case NotReady(u):
			add(contract.FindingNotReady, u.ID, u.Status.Health.Message)
		}
	}
	return troubles
}
