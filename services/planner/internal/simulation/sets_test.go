package simulation

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/derive/sets"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// What some history with a set must reach.
const (
	failedOver        feature = "a set replaces a cluster"
	rollCallInVain    feature = "a roll call moves nothing"
	heldInOutage      feature = "a set holds still while most are silent"
	keptWithoutItsSet feature = "a profile keeps a cluster while its set is missing"
)

// These histories have a set, which some profiles name. All the other promises hold in them too.
func TestSimulationWithASet(t *testing.T) {
	if err := flag.Set("rapid.checks", strconv.Itoa(*histories/4)); err != nil {
		t.Fatal(err)
	}
	reached := map[feature]int{}
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(rapid.Uint64().Draw(t, "world"))
		h.set = &setModel{history: h}
		if failure := h.play(rapid.SliceOfN(rapid.SliceOfN(rapid.Uint64(), 2, 12), 1, 3).Draw(t, "rounds")); failure != "" {
			t.Fatalf("%s\n%s", h.printLog(), failure)
		}
		for f := range h.reached {
			reached[f]++
		}
	})
	for _, f := range []feature{failedOver, rollCallInVain, heldInOutage, keptWithoutItsSet, deletedByWithdrawal} {
		t.Logf("%7d histories: %s", reached[f], f)
		if reached[f] == 0 {
			t.Errorf("no history has reached this: %s", f)
		}
	}
}

// setModel edits the set, makes its roll calls, and judges its choice. It is nil in a history with no set.
type setModel struct {
	*history
	// last is the set as it was last judged, or nil.
	last *api.Set
	// call is the roll call that is under way, if caller is the planner's core. Presence is nil until the workers have answered.
	caller   *core.Core
	call     sets.RollCall
	presence wire.Presence
	// moving is set while the result of a roll call is planned.
	moving bool
}

var setKey = api.Key{Kind: api.KindClusterSet, Name: "home"}

func (m *setModel) stored() *api.Set { return catalog.Lookup[*api.Set](m.store.Catalog, setKey) }

// begin makes the set, and has the first profile name it in the place of its selector.
func (m *setModel) begin() {
	if m == nil {
		return
	}
	m.edit(contract.TypeApply, 0, 1)
	m.name(0)
}

// act reports whether it has taken the place of the history's own action.
func (m *setModel) act() bool {
	if m == nil {
		return false
	}
	switch m.dice.IntN(16) {
	case 0:
		m.edit(contract.TypeApply, pick(m.dice, 0, 0, 1), m.dice.IntN(3))
	case 1:
		m.edit(pick(m.dice, contract.TypeApply, contract.TypeDelete), 0, 1)
	case 2:
		m.name(m.dice.IntN(profileCount))
	case 3, 4, 5:
		m.cutOff(registrations[pick(m.dice, m.workers...).index].server)
	case 6:
		m.cutOff(0, 1, 2, managementServer)
	default:
		return false
	}
	return true
}

func (m *setModel) edit(kind contract.Type, group, replicas int) {
	m.log("* %s: the set of %d in g%d", kind, replicas, group)
	accepted := m.planner.decide(request{kind: kind, data: fmt.Sprintf(`{"apiVersion":"lib.projectsveltos.io/v1beta1","kind":"ClusterSet","metadata":{"name":"home"},`+
		`"spec":{"clusterSelector":{"matchLabels":{"g%d":"true"}},"maxReplicas":%d}}`, group, replicas)})
	if accepted != nil {
		m.judge.next = wish{edited: true}
		m.planner.commit(accepted)
		m.planner.replan(core.CauseOf(accepted), m.dice.oneIn(10))
	}
}

func (m *setModel) name(slot int) {
	next := m.world
	next.profiles[slot].namesSet, next.profiles[slot].group = !next.profiles[slot].namesSet, groupCount
	m.send(fmt.Sprintf("p%d names the set, or stops naming it", slot), next, sending{})
}

// cutOff takes servers down, and lets the workers notice that one by one, as probes with different phases do.
func (m *setModel) cutOff(servers ...int) {
	m.log("* the servers %v go down", servers)
	for _, server := range servers {
		m.servers[server].down = true
	}
	for _, at := range m.dice.Perm(len(m.workers)) {
		for range 3 {
			w := m.workers[at]
			w.probeDue = w.schedule != nil
			m.run(pick(m.dice, 5, math.MaxInt, math.MaxInt))
		}
	}
	m.wait(pick(m.dice, time.Second, 10*time.Minute))
}

// moves adds the next step of a roll call.
func (m *setModel) moves(moves []func()) []func() {
	if m == nil || m.planner.core == nil {
		return moves
	}
	if m.caller != m.planner.core {
		calls, _ := m.planner.core.Sets.RollCalls(m.now)
		if len(calls) == 0 {
			return moves
		}
		m.caller, m.call, m.presence = m.planner.core, calls[0], nil
	}
	if m.presence == nil {
		return append(moves, m.answer)
	}
	return append(moves, m.conclude)
}

func (m *setModel) answer() {
	m.presence = wire.Presence{}
	for _, key := range m.call.Clusters {
		if w := m.workerOf(key); w.schedule != nil && !w.schedule.Connection.AwaitsFirstProbe() {
			w.call(w.probe)
			m.presence[key] = !m.servers[registrations[w.index].server].down
		}
	}
	m.log("a roll call finds %v", m.presence)
}

func (m *setModel) conclude() {
	m.caller = nil
	moved := m.planner.core.FailOver(m.call, m.presence, m.now)
	if moved == nil {
		m.reach(rollCallInVain)
		return
	}
	m.reach(failedOver)
	m.moving, m.judge.next = true, wish{edited: true}
	m.planner.commit(moved)
	m.planner.replan(guard.Cause{}, m.dice.oneIn(10))
	m.moving = false
}

// restored forgets the choice, which a restore takes back.
func (m *setModel) restored() {
	if m != nil {
		m.last = m.stored()
	}
}

// gives reports whether a profile is to be on a cluster for the sake of the set.
func (m *setModel) gives(fleet *state.Fleet, slot int, cluster api.Key) bool {
	if m == nil || !m.world.profiles[slot].namesSet {
		return false
	}
	if set := m.stored(); set != nil {
		return slices.Contains(set.Chosen(), cluster)
	}
	job := fleet.Job(m.world.profileKey(slot), cluster)
	return job != nil && !job.IsLeaving() && !job.DryRun
}

// judgeChoice holds that only an edit or a roll call takes a cluster out of the set, and that a missing set takes none away.
func (m *setModel) judgeChoice(updates []plan.Update) {
	if m == nil {
		return
	}
	last, set := m.last, m.stored()
	m.last = set
	if set == nil {
		m.judgeWithoutSet(updates)
		return
	}
	m.reachIf(set.Status.Conditions[0].Reason == api.ReasonMostSilent, heldInOutage)
	chosen := set.Chosen()
	isCandidate := func(key api.Key) bool {
		_, first := set.Spec.ClusterSelector.MatchLabels["g0"]
		groups := m.world.clusters[m.workerOf(key).index].groups
		return first && groups[0] || !first && groups[1]
	}
	if len(chosen) > set.Spec.MaxReplicas || slices.ContainsFunc(chosen, func(key api.Key) bool { return !isCandidate(key) }) {
		m.fail("the set has chosen %v, against %+v", chosen, set.Spec)
	}
	if last == nil || len(last.Chosen()) > set.Spec.MaxReplicas {
		return
	}
	for i, key := range last.Chosen() {
		if slices.Contains(chosen, key) || !isCandidate(key) {
			continue
		}
		passed, probed := m.presence[key]
		if !m.moving || passed || !probed || i >= len(chosen) || !m.presence[chosen[i]] {
			m.fail("the set has given up %s for %v", key, chosen)
		}
	}
}

func (m *setModel) judgeWithoutSet(updates []plan.Update) {
	for slot, p := range m.world.profiles {
		for _, update := range updates {
			key := m.world.profileKey(slot)
			old, job := jobIn(update.Previous, key), jobIn(update.Plan, key)
			if !p.exists || !p.namesSet || old.Generation == 0 || old.IsLeaving() {
				continue
			}
			m.reach(keptWithoutItsSet)
			if job.Generation == 0 || job.IsLeaving() {
				m.fail("%s leaves %s while its set is missing", key, update.Plan.Cluster.Name)
			}
		}
	}
}
