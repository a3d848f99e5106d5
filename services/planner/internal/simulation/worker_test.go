package simulation

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// worker drives the real schedule of one cluster, as the engine does.
type worker struct {
	*history
	index int
	key   api.Key
	// schedule is nil while the worker is dead.
	schedule *schedule.Cluster
	// offers are the plans that it has yet to adopt, and last the last one that was stored.
	offers        []offer
	last, adopted offer
	// unstored has the writes that a kill would lose, in order.
	unstored []write
	tasks    []*task
	round    *schedule.Round

	passDue, probeDue bool
	alarm             time.Time
}

// offer is a plan, and the position of the wish that it was made for.
type offer struct {
	plan *wire.Plan
	wish int
}

// write has an outcome or a report.
type write struct {
	outcome *wire.Outcome
	report  *wire.Report
}

var settings = schedule.Settings{DryRunInterval: 24 * time.Hour, Backoff: func(int) time.Duration { return time.Second }}

func (w *worker) offer(p *wire.Plan) {
	w.last = offer{p, len(w.judge.wishes) - 1}
	w.offers = append(w.offers, w.last)
}

func (w *worker) kill() {
	w.schedule, w.unstored, w.tasks, w.round = nil, nil, nil, nil
	w.passDue, w.probeDue, w.alarm = false, false, time.Time{}
	w.offers = []offer{w.last}
}

// moves lists what the worker may do next.
func (w *worker) moves(moves []func()) []func() {
	// After a restore, workers wait until all its changes are planned.
	if len(w.offers) > 0 && w.store.planned >= w.last.plan.Restored {
		moves = append(moves, w.adopt)
	}
	if w.schedule == nil {
		return moves
	}
	if len(w.unstored) > 0 {
		moves = append(moves, func() { w.storeWrites(1 + w.dice.IntN(len(w.unstored))) })
	}
	if w.probeDue {
		moves = append(moves, func() { w.call(w.probe) })
	}
	if w.passDue {
		moves = append(moves, func() { w.call(w.pass) })
	}
	if w.round != nil {
		moves = append(moves, func() { w.call(w.compare) })
	}
	for _, t := range w.tasks {
		if !t.waits() {
			moves = append(moves, func() { w.call(t.step) })
		}
	}
	return moves
}

// call runs what calls the schedule, and takes the effects.
func (w *worker) call(run func()) {
	w.schedule.Now = w.now
	run()
	w.takeEffects()
}

func (w *worker) takeEffects() {
	effects := w.schedule.TakeEffects()
	for _, each := range effects.Writes {
		w.unstored = append(w.unstored, write{outcome: each.Outcome})
	}
	if effects.Report != nil {
		w.unstored = append(w.unstored, write{report: effects.Report})
	}
}

func (w *worker) storeWrites(count int) {
	for _, each := range w.unstored[:count] {
		if each.report != nil {
			w.store.reports[w.key] = each.report
			w.planner.unread = append(w.planner.unread, each.report)
		} else {
			w.store.outcomes[w.key].Record(each.outcome)
		}
	}
	w.unstored = w.unstored[count:]
}

// adopt may pass over some plans, or get the same plan again later.
func (w *worker) adopt() {
	if w.schedule == nil {
		w.schedule = schedule.New(w.key, settings, w.store.reports[w.key])
		w.schedule.Load(nil, cloneOutcomes(w.store.outcomes[w.key]))
	}
	at := w.dice.IntN(len(w.offers))
	w.adopted = w.offers[at]
	if w.dice.oneIn(10) {
		w.reach(planTwice)
		at--
	}
	w.offers = w.offers[at+1:]
	w.log("%s adopts plan %d", w.key.Name, w.adopted.plan.Version)
	w.call(func() {
		adoption := w.schedule.Adopt(w.blobs.withRevisions(w.adopted.plan))
		w.probeDue = w.probeDue || adoption.Probe.Needed
		w.passDue = true
	})
}

func (w *worker) probe() {
	w.probeDue = false
	var passDue bool
	if server := registrations[w.index].server; w.servers[server].down {
		passDue = w.schedule.Connection.Failed(schedule.Failure{Message: "down"})
	} else {
		passDue = w.schedule.Connection.Answered(schedule.Answer{Version: "v1.34.0", Identity: types.UID(strconv.Itoa(server))})
	}
	w.passDue = w.passDue || passDue
}

func (w *worker) pass() {
	w.passDue = false
	alarm := w.schedule.BeginPass(false)
	if round := w.schedule.BeginComparison(alarm); round != nil {
		w.round = round
	}
	for _, unit := range w.schedule.Due(alarm, nil) {
		t := &task{worker: w, Attempt: w.schedule.Start(unit), wish: w.adopted.wish}
		t.next = t.begin
		w.tasks = append(w.tasks, t)
	}
	w.schedule.EndPass(alarm)
	w.alarm = alarm.Next
}

// sleep frees an idle schedule's memory, and wakes it again.
func (w *worker) sleep() {
	if w.schedule != nil && w.schedule.Idle() && w.round == nil && !w.passDue {
		w.call(func() { w.schedule.Load(w.adopted.plan, w.schedule.Unload()) })
	}
}

// compare looks at the cluster after a restore.
func (w *worker) compare() {
	round := w.round
	w.round, w.passDue = nil, true
	for i := range round.Units {
		u := &round.Units[i]
		u.Marked = w.markedFor(u, round)
		if u.Asked && u.Inputs.Leaving {
			continue
		}
		marks := w.marksOf(u)
		u.Absent = !slices.ContainsFunc(marks, func(m ledger.Marks) bool { return m.Live != "" })
		u.Finding = ledger.Compare(marks, u.Asked)
	}
	waiting := w.schedule.Comparison.Conclude(round)
	w.log("%s is compared, and these wait: %v", w.key.Name, waiting)
	w.reachIf(len(waiting) > 0, divergedAfterRestore)
}

func (w *worker) markedFor(u *schedule.Compared, round *schedule.Round) (marked []wire.OwnedObject) {
	if isLocal(u.Unit) {
		return nil
	}
	for index, live := range w.servers[serverOf(w.index, u.Unit)].objects {
		isMarked := live != nil && live.cluster == w.key && live.isMarked(u.Key, wire.OwnedObject{})
		if isMarked && index != namespaceObject && !round.IsOthers(pool[index], u) {
			marked = append(marked, wire.OwnedObject{ObjectID: pool[index], Hash: hashOf(live.value)})
		}
	}
	return marked
}

func (w *worker) marksOf(u *schedule.Compared) (marks []ledger.Marks) {
	var wanted content
	var unreadable string
	pending := !u.Inputs.Leaving && (!u.Done || u.Spec.Hold != nil)
	if pending {
		var err error
		if wanted, err = w.blobs.render(u.Spec); err != nil {
			pending, unreadable = false, err.Error()
		}
	}
	server := &w.servers[serverOf(w.index, u.Unit)]
	recorded, marked := ledger.ByID(u.Outcome.Objects), ledger.ByID(u.Marked)
	for index, id := range pool {
		owned, isRecorded := recorded[id]
		if _, isMarked := marked[id]; !isRecorded && !isMarked && wanted[index] == 0 {
			continue
		}
		owned.ObjectID = id
		m := ledger.Marks{ID: id, Recorded: owned.Hash, Wanted: hashOf(wanted[index]), Unreadable: unreadable}
		m.Unwanted = m.Wanted == "" && (u.Inputs.Leaving || owned.Stale || pending)
		if m.Recorded == "" {
			owned.Former = ""
		}
		switch live := server.objects[index]; {
		case live == nil:
		case isLocal(u.Unit) && server.stateOf(owned, u.Key, w.index).Shared:
			if live.shares[w.index] {
				m.Live = m.Recorded
			}
		case live.isMarked(u.Key, owned):
			m.Live = hashOf(live.value)
		}
		marks = append(marks, m)
	}
	return marks
}

// twinsWant asks the planner for the other registrations of a unit's server, and works out what they want. In a dry run,
// plans has those that they would get.
func (w *worker) twinsWant(unit api.UnitID, plans map[api.Key]*wire.Plan) (map[api.ObjectID]api.Key, error) {
	wanted, asked := map[api.ObjectID]api.Key{}, w.key
	switch {
	case isLocal(unit):
		asked = api.ManagementCluster()
	case !w.adopted.plan.Twinned:
		return wanted, nil
	}
	if w.planner.core == nil {
		return nil, errors.New("no planner answers")
	}
	twins := map[api.Key]*wire.Plan{}
	for _, twin := range w.planner.core.Fleet.State.Twins(asked) {
		twins[twin.Cluster] = w.store.Plans[twin.Cluster]
	}
	for cluster, p := range plans {
		twin := p.Twinned && p.Server == w.adopted.plan.Server
		if isLocal(unit) {
			twin = cluster == asked
		}
		if twin {
			twins[cluster] = p
		}
	}
	if !isLocal(unit) {
		delete(twins, w.key)
	}
	for _, cluster := range state.Sorted(twins) {
		for _, u := range schedule.TwinUnits(w.blobs.withRevisions(twins[cluster]), w.store.outcomes[cluster]) {
			if u.Render != nil {
				rendered, err := w.blobs.render(u.Render.Spec)
				if err != nil {
					return nil, err
				}
				for _, object := range rendered.owned() {
					wanted[object.ObjectID] = cluster
				}
			}
			for _, id := range u.Recorded {
				if u.KeepsRecorded {
					wanted[id] = cluster
				}
			}
		}
	}
	return wanted, nil
}

// dryRun adds to predicted what the steps of a preview would delete.
func (w *worker) dryRun(preview plan.ClusterPreview, plans map[api.Key]*wire.Plan, predicted map[place]bool) {
	copied := w.schedule.Copy(w.blobs.withRevisions(preview.Plan))
	tier := func(step contract.Step) int32 {
		u, listed := copied.Unit(ledger.Key{Profile: step.Profile, Unit: step.Unit})
		if !listed {
			return 0
		}
		return u.Target().Revision.Tier
	}
	for _, step := range slices.SortedStableFunc(slices.Values(preview.Steps), func(a, b contract.Step) int { return cmp.Compare(tier(a), tier(b)) }) {
		attempt := copied.DryRun(ledger.Key{Profile: step.Profile, Unit: step.Unit})
		if attempt == nil {
			continue
		}
		t := &task{worker: w, Attempt: attempt, owners: copied.Owners, plans: plans}
		for _, at := range t.wouldDelete() {
			w.log("%s predicts that %s deletes %s", w.key.Name, t.Key, at)
			predicted[at] = true
		}
	}
}
