package simulation

import (
	"flag"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/core"
)

// What some history with facts must reach.
const (
	labelledByFact    feature = "a classifier labels a cluster"
	unlabelledByFact  feature = "a classifier takes its label off"
	generatedByFact   feature = "a trigger makes a profile for an object"
	removedByFact     feature = "a trigger drops the profile of an object"
	keptWhileNotKnown feature = "a label or profile outlasts its object while that is not known"
	factsRestored     feature = "a backup with derived labels or profiles is restored"
)

// In these histories a classifier keeps the label g1, and a trigger makes a profile for each Service. All the other
// promises hold in them too.
func TestSimulationWithFacts(t *testing.T) {
	if err := flag.Set("rapid.checks", strconv.Itoa(*histories/4)); err != nil {
		t.Fatal(err)
	}
	reached := map[feature]int{}
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(rapid.Uint64().Draw(t, "world"))
		h.facts, h.world.classified = &factsModel{history: h}, true
		if failure := h.play(rapid.SliceOfN(rapid.SliceOfN(rapid.Uint64(), 2, 12), 1, 3).Draw(t, "rounds")); failure != "" {
			t.Fatalf("%s\n%s", h.printLog(), failure)
		}
		for f := range h.reached {
			reached[f]++
		}
	})
	for _, f := range []feature{labelledByFact, unlabelledByFact, generatedByFact, removedByFact, keptWhileNotKnown, factsRestored, deletedByWithdrawal} {
		t.Logf("%7d histories: %s", reached[f], f)
		if reached[f] == 0 {
			t.Errorf("no history has reached this: %s", f)
		}
	}
}

const observers = `{"apiVersion":"lib.projectsveltos.io/v1beta1","kind":"Classifier","metadata":{"name":"nodes"},"spec":{
	"classifierLabels":[{"key":"g1","value":"true"}],"deployedResourceConstraint":{"resourceSelectors":[{"version":"v1","kind":"Node"}]}}}
---
{"apiVersion":"lib.projectsveltos.io/v1beta1","kind":"EventSource","metadata":{"name":"services"},"spec":{
	"resourceSelectors":[{"version":"v1","kind":"Service"}]}}
---
{"apiVersion":"lib.projectsveltos.io/v1beta1","kind":"EventTrigger","metadata":{"name":"services"},"spec":{"eventSourceName":"services",
	"oneForEvent":true,"sourceClusterSelector":{"matchExpressions":[{"key":"g0","operator":"Exists"}]}}}`

var classifierKey = api.Key{Kind: api.KindClassifier, Name: "nodes"}

// watched names the objects that others make and delete. The first is a Node, and the rest are Services.
var watched = [...]string{"node", "web", "db"}

const watchedNode = 0

// presence says which of the watched objects there are, or for which of them something is derived.
type presence [len(watched)]bool

// sight is what the watches of a server would show now.
type sight struct {
	presence
	// fault says why they show nothing.
	fault string
}

// factsModel makes and deletes watched objects, answers the engines' questions, and judges what is derived. It is nil
// in a history with no observers.
type factsModel struct {
	*history
	objects   [managementServer + 1]presence
	forbidden [managementServer + 1]bool
	// shown has the sight with which each question of a living worker was last answered.
	shown map[askedOf]sight

	// derived is as it was last judged. For each cluster and object, unused has the answers from the one that it follows.
	derived [len(registrations)]presence
	unused  [len(registrations)][len(watched)][]bool
}

type askedOf struct {
	schedule *schedule.Cluster
	question schedule.Question
}

func (m *factsModel) begin() {
	if m == nil {
		return
	}
	m.shown = map[askedOf]sight{}
	for server := range m.objects {
		for object := range watched {
			m.objects[server][object] = m.dice.oneIn(2)
		}
	}
	m.log("* add the observers; the servers have %v", m.objects)
	accepted := m.planner.decide(request{kind: contract.TypeApply, data: observers})
	m.judge.next = wish{edited: true}
	m.planner.commit(accepted)
	m.planner.replan(core.CauseOf(accepted), m.dice.oneIn(10))
}

// act reports whether it has taken the place of the history's own action.
func (m *factsModel) act() bool {
	if m == nil {
		return false
	}
	server, object := registrations[pick(m.dice, m.workers...).index].server, m.dice.IntN(len(watched))
	switch m.dice.IntN(12) {
	case 0, 1, 2:
		m.objects[server][object] = !m.objects[server][object]
		m.log("* %s is on server %d: %t", watched[object], server, m.objects[server][object])
	case 3:
		m.forbidden[server] = !m.forbidden[server]
		m.log("* server %d forbids watches: %t", server, m.forbidden[server])
	default:
		return false
	}
	return true
}

func (m *factsModel) sightOf(w *worker) sight {
	switch server := registrations[w.index].server; {
	case m.servers[server].down:
		return sight{fault: "down"}
	case m.forbidden[server]:
		return sight{fault: "forbidden"}
	default:
		return sight{presence: m.objects[server]}
	}
}

// moves adds an answer to each question whose server looks different from when it was last answered.
func (m *factsModel) moves(moves []func()) []func() {
	if m == nil {
		return moves
	}
	for _, w := range m.workers {
		if w.schedule == nil || w.schedule.Plan.Plan == nil {
			continue
		}
		for _, question := range w.schedule.Facts.Questions() {
			if last, answered := m.shown[askedOf{w.schedule, question}]; !answered || last != m.sightOf(w) {
				moves = append(moves, func() { w.call(func() { m.answer(w, question) }) })
			}
		}
	}
	return moves
}

func (m *factsModel) answer(w *worker, question schedule.Question) {
	seen := m.sightOf(w)
	m.shown[askedOf{w.schedule, question}] = seen
	m.log("%s answers %s: %v", w.key.Name, question.Observer, seen)
	if seen.fault != "" {
		for object, derived := range m.derived[w.index] {
			m.reachIf(derived && !m.objects[registrations[w.index].server][object], keptWhileNotKnown)
		}
		w.schedule.Facts.Answer(question, schedule.NotKnown(seen.fault))
		return
	}
	finding := &wire.Finding{}
	for object, exists := range seen.presence {
		isNode := object == watchedNode
		if isNode != (question.Observer == classifierKey) {
			continue
		}
		m.unused[w.index][object] = append(m.unused[w.index][object], exists)
		if isNode {
			finding.Matching = exists
		} else if exists {
			finding.Objects = append(finding.Objects, wire.Found{APIVersion: "v1", Kind: "Service", Namespace: "default", Name: watched[object]})
		}
	}
	w.schedule.Facts.Answer(question, schedule.Found(finding))
}

// stored reads from the catalog what is derived for a cluster.
func (m *factsModel) stored(cluster api.Key) (derived presence) {
	if entry := m.store.Catalog.Get(cluster); entry != nil {
		derived[watchedNode] = entry.Object.GetLabels()["g1"] == "true"
	}
	for _, entry := range m.store.Catalog.All(api.KindEventRecord) {
		record := entry.Object.(*api.EventRecord)
		if record.Spec.Cluster != cluster || len(record.Status.Generated) == 0 {
			continue
		}
		if catalog.Lookup[*api.Profile](m.store.Catalog, record.Status.Generated[0]) != nil {
			derived[slices.Index(watched[:], record.Spec.Resources[0].Name)] = true
		}
	}
	return derived
}

// committed holds that a label or profile comes and goes only with a known answer, and in the order of the answers. It
// then has the world follow the labels, so that the judge holds the profiles against them.
func (m *factsModel) committed() {
	if m == nil {
		return
	}
	for _, w := range m.workers {
		now := m.stored(w.key)
		for object, derived := range now {
			if derived == m.derived[w.index][object] {
				continue
			}
			answers := &m.unused[w.index][object]
			at := slices.Index(*answers, derived)
			if at < 0 {
				m.fail("what is derived from %s on %s turns %t, and no answer says so", watched[object], w.key.Name, derived)
			}
			*answers = (*answers)[at:]
			m.judge.next.edited = true
			isNode := object == watchedNode
			m.reachIf(isNode && derived, labelledByFact)
			m.reachIf(isNode && !derived, unlabelledByFact)
			m.reachIf(!isNode && derived, generatedByFact)
			m.reachIf(!isNode && !derived, removedByFact)
		}
		m.derived[w.index] = now
	}
	m.keepLabels(&m.world)
}

// keepLabels gives a world the labels that the classifier keeps, whatever an edit has drawn.
func (m *factsModel) keepLabels(w *world) {
	if m == nil {
		return
	}
	for index := range w.clusters {
		w.clusters[index].groups[1] = m.derived[index][watchedNode]
	}
}

// restored forgets the answers, since only those after a restore may change what the backup has.
func (m *factsModel) restored() {
	if m == nil {
		return
	}
	clear(m.unused[:])
	for _, w := range m.workers {
		m.derived[w.index] = m.stored(w.key)
		m.reachIf(m.derived[w.index] != presence{}, factsRestored)
	}
}

func (m *factsModel) allowWatches() {
	if m != nil {
		clear(m.forbidden[:])
	}
}

// atRest holds that all which is derived follows the servers, but for the label of a classifier that is stopped.
func (m *factsModel) atRest() {
	if m == nil {
		return
	}
	for _, w := range m.workers {
		want := m.sightOf(w).presence
		if m.store.Catalog.Get(w.key).Classified.Verdicts[classifierKey].Flap.IsStopped() {
			want[watchedNode] = true
		}
		if got := m.derived[w.index]; got != want {
			m.fail("%s is at rest with %v derived of %v, and not %v", w.key.Name, got, watched, want)
		}
	}
}
