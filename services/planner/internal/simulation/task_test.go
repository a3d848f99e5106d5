package simulation

import (
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// task is the model of the work on one unit. The real schedule and ledger make all its decisions. Each of its steps is
// one request to a server or to the store, and anything may happen between two.
type task struct {
	*worker
	*schedule.Attempt
	owners *schedule.Owners
	// wish is the position of the wish that its plan was made for.
	wish int
	// next is the next step.
	next func()
	// ousted are the attempts that must finish first.
	ousted []*schedule.Attempt
	// plans is set only in a dry run.
	plans map[api.Key]*wire.Plan
}

func (t *task) place(id api.ObjectID) place { return place{serverOf(t.index, t.Unit), indexOf(id)} }

func (t *task) server() *server { return &t.servers[serverOf(t.index, t.Unit)] }

func (t *task) waits() bool {
	return !t.Cancelled && slices.ContainsFunc(t.ousted, func(a *schedule.Attempt) bool { return t.schedule.Running(a.Key) == a })
}

// step lets a request of a cancelled attempt land half of the time.
func (t *task) step() {
	switch {
	case t.Cancelled && (len(t.ousted) > 0 || t.dice.oneIn(2)):
		t.finish(record.Result{})
	case t.server().down:
		t.probeDue = true
		t.finish(record.Result{State: api.StateFailed, Message: "down", Unanswered: true})
	default:
		cancelled := t.Cancelled
		t.next()
		if cancelled && t.schedule.Running(t.Key) == t.Attempt {
			t.finish(record.Result{})
		}
	}
}

func (t *task) finish(result record.Result) {
	t.log("%s: %s ends as %q %s", t.key.Name, t.Key, t.schedule.Finish(t.Attempt, result), result.Message)
	t.tasks = slices.DeleteFunc(t.tasks, func(other *task) bool { return other == t })
	t.passDue = true
}

func (t *task) failWith(err error) {
	t.finish(record.Result{State: api.StateFailed, Message: err.Error()})
}

// syncThen waits until all that is recorded is stored.
func (t *task) syncThen(next func()) {
	t.QueueDeferred()
	t.next = func() {
		t.storeWrites(len(t.unstored))
		t.next = next
		if t.Cancelled {
			t.finish(record.Result{})
		}
	}
}

func (t *task) begin() {
	t.owners = t.schedule.Owners
	switch {
	case t.Inputs.DryRun:
		t.reach(dryRunReported)
		t.finish(record.Result{State: api.StateProvisioned})
	case t.Inputs.Leaving:
		t.withdraw()
	case t.Upkeep:
		t.prune()
	default:
		t.deploy()
	}
}

func (t *task) deploy() {
	wanted, err := t.blobs.render(t.Spec)
	if err != nil {
		t.reach(renderFailed)
		t.finish(record.Result{State: api.StateFailed, Message: err.Error(), Lasting: true})
		return
	}
	// The tier is among an object's marks.
	digest := api.Digest(fmt.Sprint(wanted, t.Revision.Tier))
	if t.Outcome().Applied == digest {
		t.prune()
		return
	}
	claim := t.observe(wanted)
	t.next = func() {
		claimed, err := t.claim(claim)
		if err != nil {
			t.failWith(err)
			return
		}
		result := record.Result{State: api.StateConflict}
		t.reachIf(len(claimed.Conflicts) > 0, conflict)
		if len(claimed.Conflicts) > 0 && !claim.Partial {
			t.finish(result)
			return
		}
		t.judge.begins(t)
		t.reachIf(len(claimed.Inherited) > 0, takenOver)
		t.ousted = claimed.Ousted
		t.passDue = t.passDue || len(claimed.Inherited) > 0
		t.syncThen(func() {
			t.ousted = nil
			t.write(claimed.Free(claim.Wanted), wanted, func() {
				if len(claimed.Conflicts) > 0 {
					t.finish(result)
					return
				}
				t.Applied(digest)
				t.prune()
			})
		})
	}
}

func (t *task) observe(wanted content) schedule.Claim {
	claim := schedule.Claim{Wanted: wanted.owned(), Marked: map[api.ObjectID]api.Key{}, Partial: t.Revision.ContinueOnConflict}
	for index, live := range t.server().objects {
		if wanted[index] != 0 && live != nil && live.owner != "" {
			claim.Marked[pool[index]] = live.profile
		}
	}
	return claim
}

func (t *task) claim(claim schedule.Claim) (schedule.Claimed, error) {
	for {
		claimed, err := t.Claim(claim)
		if len(claimed.Render) == 0 {
			return claimed, err
		}
		t.renderOthers(claimed.Render)
	}
}

func (t *task) dispose(ask func() (schedule.Disposal, error)) (schedule.Disposal, error) {
	for {
		disposal, err := ask()
		if len(disposal.Render) == 0 {
			return disposal, err
		}
		t.renderOthers(disposal.Render)
	}
}

func (t *task) renderOthers(targets []schedule.Target) {
	for _, target := range targets {
		rendered, err := t.blobs.render(target.Spec)
		t.owners.Rendered(target, rendered.owned(), err)
	}
}

// write writes one object, and leaves the others to later steps.
func (t *task) write(objects []wire.OwnedObject, values content, then func()) {
	if len(objects) == 0 {
		then()
		return
	}
	at := t.place(objects[0].ObjectID)
	next := object{value: values[at.object], owner: ledger.OwnerOf(t.Profile, t.Unit), profile: t.Profile, cluster: t.key}
	if live := t.server().objects[at.object]; live != nil {
		next.shares, next.found = live.shares, live.found
	}
	next.shares[t.index] = next.shares[t.index] || isLocal(t.Unit)
	t.log("%s: %s writes %s as %d", t.key.Name, t.Key, at, next.value)
	t.judge.writes(t, at, next.value)
	t.server().put(at.object, next)
	t.Enter(record.Written{pool[at.object]: {Fields: "all", Hash: hashOf(next.value)}})
	t.next = func() { t.write(objects[1:], values, then) }
}

func (t *task) withdraw() {
	if err := t.BeginRemoval(false); err != nil {
		t.failWith(err)
		return
	}
	t.judge.withdraws(t)
	if !t.Inputs.LeaveInPlace {
		t.next = t.prune
		return
	}
	objects := t.Outcome().Objects
	t.syncThen(func() {
		for _, owned := range objects {
			at := t.place(owned.ObjectID)
			if live := t.server().objects[at.object]; live != nil && live.isMarked(t.Key, owned) {
				t.log("%s: %s leaves %s in place", t.key.Name, t.Key, at)
				t.reach(leftInPlace)
				t.server().disown(at.object)
			}
			t.judge.left[at] = true
		}
		t.Enter(record.Disowned(objects))
		t.finish(record.Result{State: api.StateProvisioned})
	})
}

// decide reads the server and asks the ledger. With look, it first looks into the Namespace, as if leaving had gone.
func (t *task) decide(disposal schedule.Disposal, look bool, leaving map[api.ObjectID]bool) (ledger.Decision, error) {
	if len(disposal.Unwanted) == 0 {
		return ledger.Decision{}, nil
	}
	twins, err := t.twinsWant(t.Unit, t.plans)
	removal := ledger.Removal{
		Permissions: t.Permissions(), Purpose: ledger.Prune, Twins: twins,
		Size: ledger.Size(t.Outcome().Objects), Emptied: disposal.Emptied, Recorded: disposal.Leaving,
	}
	for _, owned := range disposal.Unwanted {
		candidate := ledger.Candidate{OwnedObject: owned, Live: t.server().stateOf(owned, t.Key, t.index)}
		if look && owned.IsNamespace() {
			candidate.Contents = &ledger.Contents{Staying: ledger.Staying(t.server().members(), leaving)}
		}
		removal.Candidates = append(removal.Candidates, candidate)
	}
	return ledger.Decide(removal), err
}

// prune carries out one wave of deletions, and then asks again.
func (t *task) prune() {
	disposal, err := t.dispose(t.Dispose)
	var decision ledger.Decision
	if err == nil {
		t.abandon(disposal)
		decision, err = t.decide(disposal, false, nil)
	}
	if err != nil {
		t.failWith(err)
		return
	}
	t.judge.decides(t, decision)
	if permitted := decision.NewlyPermitted(); len(permitted) > 0 {
		t.Enter(record.Permitted(permitted))
	}
	due := slices.DeleteFunc(slices.Clone(decision.Steps), func(step ledger.Step) bool { return !step.IsDue() })
	if len(due) > 0 {
		read := t.server().objects
		t.syncThen(func() { t.execute(due, disposal, read) })
		return
	}
	t.Request(decision.Requests)
	result := record.Result{State: api.StateProvisioned, Message: disposal.Postponed}
	if t.Inputs.Leaving && (disposal.Postponed != "" || len(decision.Requests) > 0) {
		result.State = api.StateBlocked
	}
	t.finish(result)
}

func (t *task) abandon(disposal schedule.Disposal) {
	t.passDue = t.passDue || disposal.HandedOver
	t.reachIf(disposal.HandedOver, handedOver)
	t.reachIf(disposal.Postponed != "", postponed)
	for _, left := range disposal.Abandon {
		t.reach(namespaceLeft)
		t.judge.left[t.place(left.ObjectID)] = true
		t.Enter(record.Pruned{Settled: map[api.ObjectID]bool{left.ObjectID: true}})
	}
}

// execute acts on one of a decision's steps. Read has the objects as they were when they were judged.
func (t *task) execute(due []ledger.Step, disposal schedule.Disposal, read [len(pool)]*object) {
	t.next = t.prune
	if len(due) > 1 {
		t.next = func() { t.execute(due[1:], disposal, read) }
	}
	step, at := due[0], t.place(due[0].ObjectID)
	live := t.server().objects[at.object]
	if live != read[at.object] {
		t.reach(changedUnderDeletion)
		return
	}
	// No API server can delete a Namespace on the condition that it is empty. The model looks and deletes in one step.
	if step.Action == ledger.Inspect {
		decision, err := t.decide(disposal, true, nil)
		step = decision.Steps[slices.IndexFunc(decision.Steps, func(s ledger.Step) bool { return s.IsNamespace() })]
		if err != nil || !step.IsDue() {
			return
		}
	}
	switch {
	case step.Action == ledger.Delete:
		t.log("%s: %s deletes %s", t.key.Name, t.Key, at)
		t.judge.deletes(t, at)
		t.server().objects[at.object] = nil
	case live != nil:
		t.log("%s: %s leaves %s: %s", t.key.Name, t.Key, at, step.Reason)
		t.judge.leaves(at, step)
		rest := *live
		rest.shares[t.index] = rest.shares[t.index] && !isLocal(t.Unit)
		t.server().put(at.object, rest)
	}
	t.Enter(record.Pruned{Settled: map[api.ObjectID]bool{step.ObjectID: true}})
}

// wouldDelete is the dry run of a unit.
func (t *task) wouldDelete() (deleted []place) {
	var wanted content
	if !t.Inputs.Leaving {
		var err error
		if wanted, err = t.blobs.render(t.Spec); err != nil {
			return nil
		}
		claimed := must(t.claim(t.observe(wanted)))
		defer t.Enter(record.Gained(claimed.Free(wanted.owned())))
	}
	objects := ledger.Merge(t.Outcome().Objects, wanted.owned(), false)
	if t.Inputs.LeaveInPlace || !ledger.HasStale(objects) {
		return nil
	}
	disposal := must(t.dispose(func() (schedule.Disposal, error) { return t.WouldDispose(objects) }))
	decision, err := t.decide(disposal, false, nil)
	if err != nil || len(decision.Steps) == 0 {
		return nil
	}
	twins, leaving := must(t.twinsWant(t.Unit, t.plans)), map[api.ObjectID]bool{}
	for _, id := range disposal.Leaving {
		leaving[id] = twins[id] == api.Key{}
	}
	for _, step := range decision.Steps {
		leaving[step.ObjectID] = step.Goes()
	}
	for _, step := range must(t.decide(disposal, true, leaving)).Steps {
		// A preview shows a Local object that several clusters share as left. The last of them to leave deletes it.
		// It shows as left, too, what a twin is about to leave in place. Once that twin is done, nobody wants the object.
		twin := t.plans[twins[step.ObjectID]]
		twinLetsGo := twin != nil && slices.ContainsFunc(twin.Jobs, func(job wire.Job) bool { return job.IsLeaving() && job.LeaveInPlace })
		if step.Goes() || step.Action == ledger.Leave && (step.Live.Shared || twinLetsGo) {
			deleted = append(deleted, t.place(step.ObjectID))
		}
	}
	return deleted
}
