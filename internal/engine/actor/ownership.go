package actor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/work"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func (r *run) Claim(ctx context.Context, claim work.Claim) (conflicts map[api.ObjectID]string, err error) {
	var ousted []*run
	// What is marked for nobody can be had from its holder alone.
	var contested map[string]bool
	if len(claim.Marked) == 0 {
		contested = map[string]bool{}
		for _, h := range claim.Wanted {
			contested[h.Name] = true
		}
	}
	err = r.consult(ctx, contested, func(me *ledger.Party, others []*ledger.Party) []*ledger.Party {
		ruling := ledger.Claim(me, others, claim.Wanted, claim.Marked)
		if len(ruling.Render) > 0 {
			return ruling.Render
		}
		conflicts = map[api.ObjectID]string{}
		for id, owner := range ruling.Conflicts {
			conflicts[id] = conflictMessage(id, owner)
		}
		if r.foretold != nil {
			r.foretell(claim, ruling)
		}
		if !claim.DryRun && !claim.Adds {
			r.learnWants(claim.Wanted)
		}
		if !claim.DryRun && (len(conflicts) == 0 || claim.Partial) {
			ousted = r.transfer(ruling.Transfers)
			r.recordClaim(claim, conflicts)
		}
		return nil
	})
	// What has changed hands is not touched before its last owner has let go. That owner is cancelled and cannot
	// claim any more, so the two never wait for each other.
	for _, other := range ousted {
		<-other.done
	}
	return conflicts, err
}

// foretell notes what a claim in a trial would gain.
func (r *run) foretell(claim work.Claim, ruling ledger.ClaimResult) {
	*r.foretold = slices.DeleteFunc(slices.Clone(claim.Wanted), func(h wire.OwnedObject) bool { return ruling.Conflicts[h.ObjectID] != nil })
	for _, transfer := range ruling.Transfers {
		if claim.Inherited != nil {
			claim.Inherited[transfer.Object.ObjectID] = true
		}
	}
}

func (r *run) recordClaim(claim work.Claim, conflicts map[api.ObjectID]string) {
	free := slices.DeleteFunc(slices.Clone(claim.Wanted), func(h wire.OwnedObject) bool { return conflicts[h.ObjectID] != "" })
	r.amend(r.key, func(o *wire.Outcome) {
		r.begin(o, api.StateProvisioning)
		o.Objects = ledger.Merge(o.Objects, free, claim.Adds)
	})
	// Health was judged of what is about to be replaced.
	if health := r.outcomes[r.key.Profile][api.UnitID{Feature: r.key.Unit.Feature, Name: wire.ValidateHealths}]; health != nil {
		r.drop(health)
	}
	r.poke()
}

func conflictMessage(id api.ObjectID, owner *ledger.Party) string {
	if owner.Unit.Name == "" {
		return fmt.Sprintf("%s is left to %s, which Tender has refused", id, owner.Profile)
	}
	if id.IsRelease() {
		return fmt.Sprintf("cannot manage chart %s/%s: %s is managing it, at tier %d", id.Namespace, id.Name, owner.Profile, owner.Tier)
	}
	return fmt.Sprintf("cannot deploy %s: %s is deploying it from %s, at tier %d", id, owner.Profile, owner.Unit.Name, owner.Tier)
}

func (r *run) Rivals() (rivals work.Rivals) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.assess()
	for key, u := range r.units {
		if key.Unit != r.key.Unit {
			continue
		}
		if u.Outcome != nil && len(u.Outcome.Objects) > 0 {
			return work.Rivals{}
		}
		if key != r.key && !u.Inputs.Leaving && u.Spec.Release != nil && !u.Spec.Release.Uninstall {
			rivals.Tasks = append(rivals.Tasks, r.newTask(key, u.pair.Revision, u.Spec, u.pair.Job.View))
		}
	}
	for _, note := range r.plan.Refused {
		if slices.ContainsFunc(note.Releases, func(id api.ObjectID) bool { return id.Namespace+"/"+id.Name == r.key.Unit.Name }) {
			rivals.Refused = note.Key
		}
	}
	return rivals
}

func without(holdings []wire.OwnedObject, id api.ObjectID) []wire.OwnedObject {
	return slices.DeleteFunc(holdings, func(h wire.OwnedObject) bool { return h.ObjectID == id })
}

// transfer records each heir before its giver, so that a crash between the two forgets nothing. It cancels, and
// returns, the other runs that may be writing what has moved.
func (r *run) transfer(transfers []ledger.Transfer) (ousted []*run) {
	byHeir, byGiver := map[ledger.Key][]ledger.Transfer{}, map[ledger.Key][]ledger.Transfer{}
	for _, t := range transfers {
		byHeir[t.To], byGiver[t.From] = append(byHeir[t.To], t), append(byGiver[t.From], t)
	}
	for heir, received := range byHeir {
		r.amend(heir, func(o *wire.Outcome) { receive(o, received) })
	}
	for giver, given := range byGiver {
		r.amend(giver, func(o *wire.Outcome) { give(o, given) })
		if other := r.runs[giver]; other != nil && other != r && slices.ContainsFunc(given, other.mayBeWriting) {
			other.cancel()
			ousted = append(ousted, other)
		}
	}
	if len(transfers) > 0 {
		r.epoch++
		r.poke()
	}
	return ousted
}

func (r *run) mayBeWriting(t ledger.Transfer) bool {
	return t.Contested || t.Object.IsRelease() || slices.ContainsFunc(r.deleting, func(h wire.OwnedObject) bool { return h.ObjectID == t.Object.ObjectID })
}

func receive(o *wire.Outcome, transfers []ledger.Transfer) {
	for _, t := range transfers {
		h := t.Object
		h.Former = cmp.Or(h.Former, ledger.OwnerOf(t.From.Profile, t.From.Unit))
		if at := slices.IndexFunc(o.Objects, func(held wire.OwnedObject) bool { return held.ObjectID == h.ObjectID }); at >= 0 {
			o.Objects[at].Former = h.Former
			continue
		}
		// The heir's own claim says what it wants. Until then only a container on its way out counts as stale.
		h.Stale = t.ToDelete
		if !h.Stale {
			// Should the heir's edit be undone before it runs, it must still find out that it holds too much.
			h.StaleSince, h.UnitSize, h.Permitted = 0, 0, false
			unsettle(o, false)
		}
		o.Objects = append(o.Objects, h)
	}
}

func give(o *wire.Outcome, transfers []ledger.Transfer) {
	for _, t := range transfers {
		o.Objects = without(o.Objects, t.Object.ObjectID)
		if t.Object.IsRelease() {
			o.Release = nil
		}
		if !t.Object.Stale {
			unsettle(o, t.Contested)
		}
	}
}

// unsettle has a unit run again, whose holdings are no longer what it applied.
func unsettle(o *wire.Outcome, ousted bool) {
	o.Applied = ""
	if o.State == api.StateProvisioned || ousted {
		o.State, o.Message, o.Attempts = api.StatePending, "", 0
	}
}
