package actor

import (
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/work"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// mostAwaited bounds the watches of one unit whose deletions wait.
const mostAwaited = 8

// noteUpdating lists the profiles that may come to ask for a major loss under a new plan.
func (a *Actor) noteUpdating() {
	a.assess()
	a.report.Updating = nil
	for i := range a.pairs {
		if mayYetAsk(&a.pairs[i]) {
			a.report.Updating = append(a.report.Updating, a.pairs[i].Job.Profile)
		}
	}
}

// mayYetAsk reports whether a unit of the pair has objects that it has yet to decide on.
func mayYetAsk(pair *progress.Pair) bool {
	for i := range pair.Units {
		u := &pair.Units[i]
		if u.Outcome == nil || len(u.Outcome.Objects) == 0 || u.Inputs.DryRun || len(u.Requests) > 0 {
			continue
		}
		counted := pair.Job.Consent != nil && slices.Contains(pair.Job.Consent.Units, u.ID)
		undecided := slices.ContainsFunc(u.Outcome.Objects, func(h wire.OwnedObject) bool { return h.Stale && !h.Permitted })
		if !counted && (!u.Done || undecided) {
			return true
		}
	}
	return false
}

// reportRequests tells the planner which deletions wait, and which profiles have turned out to ask for none.
func (a *Actor) reportRequests() {
	a.report.Requests = nil
	for i := range a.pairs {
		pair := &a.pairs[i]
		for j := range pair.Units {
			if u := &pair.Units[j]; u.Current() {
				for _, request := range u.Outcome.Requests {
					a.report.Requests = append(a.report.Requests, wire.UnitRequest{Profile: pair.Job.Profile, Unit: u.ID, DeletionRequest: request})
				}
			}
		}
	}
	// The list shrinks only when the work pauses, or each unit would cost a report.
	if len(a.report.Updating) == 0 || a.isBusy() {
		return
	}
	before := map[api.Key]bool{}
	for _, profile := range a.report.Updating {
		before[profile] = true
	}
	a.noteUpdating()
	a.report.Updating = slices.DeleteFunc(a.report.Updating, func(profile api.Key) bool { return !before[profile] })
}

// awaitChanges has a unit run again when one of the objects that its deletions wait for changes.
func (a *Actor) awaitChanges(ctx context.Context, key ledger.Key, task *work.Task) {
	if len(task.Awaited) == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.runs[key] != nil || a.plan == nil {
		return
	}
	m := a.remember(key)
	m.awaitNothing()
	ctx, m.stopAwaiting = context.WithCancel(ctx)
	for _, o := range task.Awaited[:min(len(task.Awaited), mostAwaited)] {
		a.background.Go(func() {
			if apply.AwaitChange(ctx, task.Client, o) != nil {
				_ = clock.Sleep(ctx, a.ProbeInterval) // It may not be watched, so it is read from time to time.
			}
			a.mu.Lock()
			defer a.mu.Unlock()
			if ctx.Err() == nil {
				m.epoch = 0
				a.noteMoved(key.Profile)
				a.poke()
			}
		})
	}
}

func (m *memory) awaitNothing() {
	if m.stopAwaiting != nil {
		m.stopAwaiting()
		m.stopAwaiting = nil
	}
}

func customResources(holdings []wire.OwnedObject) (count int) {
	for _, h := range holdings {
		if ledger.IsCustom(h.ObjectID) {
			count++
		}
	}
	return count
}
