package run

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tenderfleet/tender/internal/agentlease"
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/tenant"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var errUnanswered = errors.New("a request got no answer")

// Compare reads what the cluster has of each unit of a round, and fills in the findings. It writes no add-on. It fails only
// if the cluster has not answered, or has an agent that cannot be stopped. A unit that cannot be compared for another reason
// gets that as its reason to wait.
func (c *Cluster) Compare(ctx context.Context, round *schedule.Round) (err error) {
	defer fault.Recover(&err)
	// Only names and marks come of this listing, and a tenant's unit gets only those with its own mark.
	client := c.Connection.ClientFor(tenant.Actor{})
	if round.StopsAgent {
		if err := c.stopAgent(ctx, client); err != nil {
			return err
		}
	}
	unanswered := client.Unanswered()
	var marked map[wire.Owner][]wire.OwnedObject
	if slices.ContainsFunc(round.Units, func(u schedule.Compared) bool { return u.Unit.Feature != api.FeatureHelm }) {
		if marked, err = apply.ListMarked(ctx, client, c.Key); err != nil {
			return err
		}
	}
	for i := range round.Units {
		compared := &round.Units[i]
		u := c.unitOf(compared.Target, compared.Outcome)
		if !u.isLocal() {
			compared.Marked = slices.DeleteFunc(marked[ledger.OwnerOf(u.Profile, u.Unit)], func(object wire.OwnedObject) bool {
				return round.IsOthers(object.ObjectID, compared)
			})
		}
		// A release that another unit owns is that unit's to compare.
		othersRelease := u.isHelm() && len(compared.Outcome.Objects) == 0 && round.IsOthers(u.releaseObject().ObjectID, compared)
		if othersRelease || compared.Asked && u.Inputs.Leaving {
			continue
		}
		err := comparer{u, newScreen(u, nil), compared}.compare(ctx)
		if ctx.Err() != nil || client.Unanswered() != unanswered {
			return cmp.Or(err, errUnanswered)
		}
	}
	return nil
}

func (c *Cluster) stopAgent(ctx context.Context, own *kube.Client) error {
	leases, err := agentlease.In(own.Bound(ctx))
	if err != nil {
		return err
	}
	return leases.EvictIfAny(ctx, wire.AgentLease(c.Key, ""))
}

// comparer compares one unit.
type comparer struct {
	unit     *unit
	screen   *screen
	compared *schedule.Compared
}

// compare fills in the unit's findings, also if it fails.
func (c comparer) compare(ctx context.Context) error {
	var marks []ledger.Marks
	err := c.screen.guard(ctx, func(ctx context.Context) (err error) {
		switch {
		case c.unit.client == nil:
			err = errNoManagement
		case c.unit.isHelm():
			marks, err = c.releaseMarks(ctx)
		default:
			marks, err = c.plainMarks(ctx)
		}
		return err
	})
	if err != nil {
		err = redact.Errorf("it cannot be compared with the backup: %w", err)
		c.compared.Finding.Reason = err.Error()
		return err
	}
	c.compared.Finding = ledger.Compare(marks, c.compared.Asked)
	c.compared.Absent = !slices.ContainsFunc(marks, func(m ledger.Marks) bool { return m.Live != "" })
	return nil
}

// pendingUpdate renders a unit that has an update still to make. If that cannot be read, unreadable says why.
// A unit that is done is not rendered again, since a template may draw a random value.
func (c comparer) pendingUpdate(ctx context.Context) (objects []*kube.Object, pending bool, unreadable string) {
	u := c.unit
	switch {
	case u.Inputs.Leaving:
		return nil, false, ""
	case u.Spec.Hold != nil: // An optional source that does not answer counts as done, and is unreadable even so.
		return nil, false, u.Spec.Hold.Message
	case c.compared.Done:
		return nil, false, ""
	}
	objects, err := u.objects(ctx)
	if err != nil {
		return nil, false, c.screen.public(ctx, err)
	}
	return objects, true, ""
}

func (c comparer) plainMarks(ctx context.Context) (all []ledger.Marks, err error) {
	onRecord := c.compared.Outcome.Objects
	update, pending, unreadable := c.pendingUpdate(ctx)
	wanted := map[api.ObjectID]string{}
	for _, o := range update {
		wanted[kube.IDOf(o)] = apply.Hash(o)
	}
	recorded, marked := ledger.ByID(onRecord), ledger.ByID(c.compared.Marked)
	for _, object := range ledger.Add(onRecord, append(apply.AllOwned(update), c.compared.Marked...)) {
		id := object.ObjectID
		marks := ledger.Marks{ID: id, Live: marked[id].Hash, Recorded: recorded[id].Hash, Wanted: wanted[id], Unreadable: unreadable}
		marks.Unwanted = marks.Wanted == "" && (c.unit.Inputs.Leaving || object.Stale || pending)
		if marks.Live == "" {
			// Credentials that may list nothing can still read their own objects.
			live, err := c.unit.client.Live(ctx, object)
			if err != nil {
				return nil, redact.Errorf("read %s: %w", id, err)
			}
			marks.Live = c.liveMark(live, object, marks)
		}
		all = append(all, marks)
	}
	return all, nil
}

// liveMark agrees with the record where the object can tell nothing of the unit's past.
func (c comparer) liveMark(live *kube.Object, object wire.OwnedObject, marks ledger.Marks) string {
	switch {
	case live == nil && isJob(object) && !marks.Unwanted:
		return marks.Recorded
	case live == nil, live.GetDeletionTimestamp() != nil:
		return ""
	}
	switch own, others := c.unit.share().Holders(live); {
	case own && others:
		return marks.Recorded
	case others: // The owner's mark does not name the cluster, so only a share says that the object is this unit's.
		return ""
	case apply.Marked(live, ledger.OwnerOf(c.unit.Profile, c.unit.Unit)), apply.Marked(live, object.Former) && marks.Recorded != "":
		return apply.Hash(live)
	}
	return ""
}

// releaseMarks goes by Helm's own record, which tells of all that a revision has added, changed and dropped.
func (c comparer) releaseMarks(ctx context.Context) ([]ledger.Marks, error) {
	u, outcome, done := c.unit, c.compared.Outcome, c.compared.Done
	found, err := u.release().Find(ctx)
	if err != nil {
		return nil, err
	}
	marks := ledger.Marks{ID: u.releaseObject().ObjectID, Recorded: helm.Mark(outcome.Release)}
	marks.Unwanted = u.Inputs.Leaving || u.Spec.Hold == nil && u.Spec.Release.Uninstall
	toUninstall := marks.Unwanted && !done
	// Somebody else's release is none of the backup's business, until a unit is to uninstall it.
	if found.Exists && (found.Ours || outcome.Release != nil || toUninstall) {
		marks.Live = found.Mark(outcome.Applied, outcome.Release)
	}
	if toUninstall && outcome.Release == nil {
		marks.Recorded = marks.Live
	}
	if marks.Live != marks.Recorded && marks.Live != "" && !marks.Unwanted && c.isOnItsWay(ctx, found) {
		marks.Wanted = marks.Live
	}
	dropped, err := c.droppedMarks(ctx, marks.Unwanted)
	return append([]ledger.Marks{marks}, dropped...), err
}

// isOnItsWay reports whether the release is as the unit wants it, or its last revision is a try at that.
func (c comparer) isOnItsWay(ctx context.Context, found *helm.Installed) bool {
	if !c.unit.renders() {
		return false
	}
	release, err := c.unit.wantedRelease(ctx, nil)
	if err != nil {
		return false
	}
	matches, _ := release.Matches(ctx)
	return matches || !c.compared.Done && found.Attempted(release.Digest)
}

// droppedMarks are those of the objects that a release is yet to lose, or may be.
func (c comparer) droppedMarks(ctx context.Context, uninstalls bool) (all []ledger.Marks, err error) {
	onRecord := c.compared.Outcome.Objects
	wanted, unreadable := ledger.WantsOf(onRecord).Objects, ""
	if !uninstalls && len(wanted) > 0 {
		update, pending, why := c.pendingUpdate(ctx)
		if pending {
			wanted = ledger.WantsOf(apply.AllOwned(update)).Objects
		}
		unreadable = why
	}
	if uninstalls || unreadable != "" {
		wanted = nil
	}
	for _, object := range onRecord {
		if object.IsRelease() || wanted[object.ObjectID] {
			continue
		}
		live, err := c.unit.client.Live(ctx, object)
		if err != nil {
			return nil, redact.Errorf("read %s: %w", object.ObjectID, err)
		}
		if seen := c.unit.remover().StateOf(object, live); seen.Ours && !seen.Terminating && seen.Keep == "" && !seen.Found {
			mark := cmp.Or(apply.ReleaseOf(live), apply.Hash(live))
			all = append(all, ledger.Marks{ID: object.ObjectID, Live: mark, Recorded: mark, Unwanted: unreadable == "", Unreadable: unreadable})
		}
	}
	return all, nil
}
