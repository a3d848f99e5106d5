// Package simulation drives the planner's core, the engine's schedule and the ledger together, against a model of
// clusters, with no I/O. See docs/contributing.md.
package simulation

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
)

var histories = flag.Int("histories", 640, "how many histories the simulation draws")

// streams is how many runs of rapid share the histories, in parallel. It is fixed, so that a seed means the same everywhere.
const streams = 8

// feature is something that some history must reach, or the simulation has stopped testing it.
type feature string

var features []feature

func declare(name feature) feature {
	features = append(features, name)
	return name
}

var (
	provisioned              = declare("a pair is Provisioned")
	converged                = declare("the fleet is done")
	renamed                  = declare("a profile is renamed")
	awaitedSlot              = declare("a job awaits a slot of maxUpdate")
	parked                   = declare("a job is parked")
	dryRunReported           = declare("a unit reports a DryRun")
	pinned                   = declare("a OneTime job keeps its revision")
	conflict                 = declare("a unit is in conflict")
	takenOver                = declare("a unit takes an object over")
	handedOver               = declare("a unit hands an object over")
	renderFailed             = declare("a unit cannot be rendered")
	orderedWrite             = declare("a unit begins after a prerequisite")
	localWrite               = declare("a Local object is written")
	massRemovalSeenByPlanner = declare("a withdrawal awaits approval")
	massRemovalSeenByWorkers = declare("a major loss awaits approval")
	massRemovalApproved      = declare("a major loss goes ahead with approval")
	volumeHeld               = declare("a volume awaits consent")
	postponed                = declare("a removal is put off for another unit")
	divergedAfterRestore     = declare("a unit waits after a restore")
	workerKilledAtWork       = declare("a worker is killed at work")
	plannerKilledAmidPlans   = declare("the planner is killed amid its plans")
	eventTwice               = declare("an event is sent twice")
	planTwice                = declare("a plan comes twice")
	reportTwice              = declare("a report comes twice")
	changedUnderDeletion     = declare("an object changes under its deletion")

	deletedByPruning    = declare("deleted: what a source has dropped")
	deletedWithItsEntry = declare("deleted: with its entry")
	deletedByWithdrawal = declare("deleted: with its profile")
	orderedDeletion     = declare("deleted: before a prerequisite")
	volumeDeleted       = declare("deleted: a volume")
	namespaceDeleted    = declare("deleted: a Namespace")
	localDeleted        = declare("deleted: a Local object")
	deletedOnTwin       = declare("deleted: through a twin")
	deletedAfterRestore = declare("deleted: after a restore")
	deletionPredicted   = declare("deleted: as the preview said")

	leftInPlace            = declare("left: by LeavePolicies")
	keptLeft               = declare("left: marked to be kept")
	foreignLeft            = declare("left: somebody else's")
	namespaceLeft          = declare("left: a Namespace with a unit's objects")
	namespaceLeftForOthers = declare("left: a Namespace with somebody else's")
	leftForTwin            = declare("left: for a twin")
	leftForLocal           = declare("left: for another cluster's Local unit")
)

// A history is rounds of actions, and each action is one number, which seeds its details and the moves that follow it.
// So rapid shrinks a failure by dropping actions, and the others keep their meaning.
func TestSimulation(t *testing.T) {
	if err := flag.Set("rapid.checks", strconv.Itoa(*histories/streams)); err != nil {
		t.Fatal(err)
	}
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // The live heap is tiny, so the default would collect all the time.
	var reached [streams]map[feature]int
	started := 0
	passed := t.Run("stream", func(t *testing.T) {
		for stream := range streams {
			reached[stream] = map[feature]int{}
			t.Run(strconv.Itoa(stream), func(t *testing.T) {
				started++
				t.Parallel()
				rapid.Check(t, func(t *rapid.T) { playOne(t, stream, reached[stream]) })
			})
		}
	})
	if !passed || started < streams {
		return // A failure, or the replay of one stream, reaches less.
	}
	for _, f := range features {
		count := 0
		for _, counts := range reached {
			count += counts[f]
		}
		t.Logf("%7d histories: %s", count, f)
		if count == 0 {
			t.Errorf("no history has reached this: %s", f)
		}
	}
}

func playOne(t *rapid.T, stream int, reached map[feature]int) {
	h := newHistory(rapid.Uint64().Draw(t, "world")*streams + uint64(stream))
	if failure := h.play(rapid.SliceOfN(rapid.SliceOfN(rapid.Uint64(), 0, 12), 1, 4).Draw(t, "rounds")); failure != "" {
		t.Fatalf("%s\n%s", h.printLog(), failure)
	}
	for f := range h.reached {
		reached[f]++
	}
}

// history is one run of the simulation.
type history struct {
	seed uint64
	dice dice
	now  time.Time
	// limit is the planner's --removal-limit.
	limit int
	// value is the last that an edit has used.
	value int

	// before is the world that an undo brings back.
	world, before world
	store         store
	blobs         blobs
	backup        *backup
	servers       [managementServer + 1]server
	planner       *planner
	workers       []*worker
	judge         *judge
	set           *setModel
	promotion     *promotionModel
	facts         *factsModel

	// progress counts the new plans and the writes to servers.
	progress int
	reached  map[feature]bool
	lines    []line
}

// line is a line of the log, which is formatted only after a failure.
type line struct {
	format string
	args   []any
}

type backup struct {
	store
	world    world
	lastSpec map[api.Key]profile
	servers  [managementServer + 1]server
	wishes   []wish
	left     map[place]bool
}

func newHistory(seed uint64) *history {
	h := &history{
		seed: seed, now: time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC), store: newStore(), reached: map[feature]bool{},
		blobs: blobs{data: map[api.Digest][]byte{}, revisions: map[api.Digest]*wire.Revision{}, contents: map[api.Digest]content{}},
	}
	h.planner = &planner{history: h}
	h.judge = &judge{history: h, lastSpec: map[api.Key]profile{}, left: map[place]bool{}, overtaken: map[leavingJob]api.Key{}}
	return h
}

func (h *history) log(format string, args ...any) { h.lines = append(h.lines, line{format, args}) }

// failure is a promise that has been broken.
type failure string

// fail ends the history.
func (h *history) fail(format string, args ...any) { panic(failure(fmt.Sprintf(format, args...))) }

// play returns the promise that the history breaks, or "".
func (h *history) play(rounds [][]uint64) failure {
	return h.guarded(func() {
		h.begin()
		for _, actions := range rounds {
			h.round(actions)
		}
		h.end()
	})
}

func (*history) guarded(play func()) (broken failure) {
	defer func() {
		cause := recover()
		if broken, _ = cause.(failure); cause != nil && broken == "" {
			broken = failure(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
		}
	}()
	play()
	return ""
}

func (h *history) printLog() string {
	var text strings.Builder
	for _, l := range h.lines {
		fmt.Fprintf(&text, "\n"+l.format, l.args...)
	}
	return strings.NewReplacer("ClusterProfile ", "", "ConfigMap/default/", "", "ConfigMap default/", "").Replace(text.String())
}

func (h *history) reach(f feature) { h.reached[f] = true }

func (h *history) reachIf(reached bool, f feature) {
	if reached {
		h.reach(f)
	}
}

func (h *history) workerOf(key api.Key) *worker {
	return h.workers[slices.IndexFunc(h.workers, func(w *worker) bool { return w.key == key })]
}

func (h *history) roll(action uint64) { h.dice = dice{rand.New(rand.NewPCG(h.seed, action))} }

// begin registers the clusters, lets them be probed, and then sends the first profiles.
func (h *history) begin() {
	h.roll(math.MaxUint64)
	h.limit = pick(h.dice, 0, 0, 1, 20, 20, -1)
	h.log("the removal limit is %d", h.limit)
	for i := range h.world.sources {
		h.world.sources[i].missing = true
	}
	first := h.world
	h.value++
	editor{&first, h.dice, h.value}.create()
	h.planner.start()
	for index, c := range first.clusters {
		if key := registrations[index].key; c.exists {
			h.workers = append(h.workers, &worker{history: h, index: index, key: key})
			h.store.outcomes[key] = progress.Outcomes{}
		}
	}
	h.send("register the clusters", world{clusters: first.clusters, sources: h.world.sources, classified: first.classified}, sending{})
	h.run(math.MaxInt)
	h.send("add the first profiles", first, sending{})
	h.set.begin()
	h.facts.begin()
	h.before = h.world
	h.run(pick(h.dice, 30, math.MaxInt, math.MaxInt))
}

// round has some actions meet each other's work. Once the fleet is at rest, it checks the preview of one more edit.
func (h *history) round(actions []uint64) {
	last := uint64(0)
	for _, action := range actions {
		last = last*31 + action
		h.roll(action)
		h.act()
		h.run(pick(h.dice, 0, 3, 6, 12, 25, 50, math.MaxInt))
		for _, w := range h.workers {
			h.judge.status(w)
		}
	}
	h.roll(^last)
	if h.settle() != "" {
		return
	}
	about, next := h.edit()
	h.send(about, next, sending{previewed: true})
	h.settle()
	h.judge.predicted = nil
}

// end takes away all that may keep the fleet from being done.
func (h *history) end() {
	h.roll(math.MaxUint64 - 1)
	undone := h.settle()
	for _, remedy := range remedies {
		if undone == "" {
			return
		}
		next := h.world
		remedy(&next)
		h.send("mend", next, sending{})
		undone = h.settle()
	}
	if undone != "" {
		h.fail("the fleet does not converge: %s", undone)
	}
}

func (h *history) edit() (about string, next world) {
	next = h.world
	h.value++
	return editor{&next, h.dice, h.value}.edit(), next
}

func (h *history) act() {
	if h.set.act() || h.facts.act() {
		return
	}
	w := pick(h.dice, h.workers...)
	server := registrations[w.index].server
	switch h.dice.IntN(34) {
	case 0, 1, 2:
		h.log("* kill the worker of %s", w.key.Name)
		h.reachIf(len(w.tasks) > 0, workerKilledAtWork)
		w.kill()
	case 3:
		h.log("* kill the planner")
		h.planner.core = nil
	case 4:
		h.approve(api.Scope{Cluster: pick(h.dice, w.key, api.Key{})})
	case 5, 6:
		h.log("* somebody puts an object into the Namespace on server %d", server)
		h.servers[server].ensureNamespace()
		h.servers[server].foreign = true
	case 7, 8:
		for _, index := range h.dice.Perm(len(pool))[:3] {
			h.log("* somebody takes the marks off %s", place{server, index})
			h.servers[server].disown(index)
		}
	case 9, 10:
		h.log("* the server of %s goes down, or comes back", w.key.Name)
		h.servers[server].down = !h.servers[server].down
	case 11:
		w.sleep()
		h.wait(pick(h.dice, time.Minute, 11*time.Minute))
	case 12, 13, 14:
		h.backUpOrRestore()
	case 15, 16:
		h.undo()
	default:
		about, next := h.edit()
		h.send(about, next, sending{yes: h.dice.oneIn(5), twice: h.dice.oneIn(12), killsPlanner: h.dice.oneIn(10)})
	}
}

// undo takes the last edit back, if one event can.
func (h *history) undo() {
	for slot, p := range h.world.profiles {
		if p.exists && !h.before.profiles[slot].exists {
			return
		}
	}
	for index, s := range h.world.sources {
		if !s.missing && h.before.sources[index].missing {
			return
		}
	}
	h.send("undo", h.before, sending{})
}

// sending says how an edit is sent, and what befalls it.
type sending struct{ yes, twice, killsPlanner, previewed bool }

func (s sending) String() string {
	return flags(map[string]bool{"--yes": s.yes, "twice": s.twice, "killing the planner": s.killsPlanner, "previewed": s.previewed})
}

// flags lists the names that are set.
func flags(set map[string]bool) (text string) {
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if set[name] {
			text += ", " + name
		}
	}
	return text
}

func (h *history) send(about string, next world, how sending) {
	h.planner.start()
	h.facts.keepLabels(&next)
	r := requestFor(&h.world, &next)
	r.yes = how.yes
	h.before, h.world = h.world, next
	if r.data == "" {
		return
	}
	h.log("* %s%s: %s", about, how, difference{h.before, h.world})
	h.reachIf(r.prune != "", renamed)
	accepted := h.planner.decide(r)
	if accepted == nil {
		return
	}
	if how.previewed {
		h.judge.predicted = h.planner.preview(accepted)
	}
	h.judge.next = wish{edited: true, approves: r.yes, volumes: r.yes && r.kind == contract.TypeDelete}
	h.planner.commit(accepted)
	h.planner.replan(core.CauseOf(accepted), how.killsPlanner)
	if how.twice {
		h.reach(eventTwice)
		if h.planner.decide(r) != nil {
			h.fail("an event has had its effect twice")
		}
	}
}

// approve reports whether anything was waiting.
func (h *history) approve(scope api.Scope) bool {
	accepted := h.planner.decide(request{kind: contract.TypeApprove, data: string(wire.Canonical(contract.Approval{Scope: scope}))})
	if accepted != nil {
		h.log("* approve %v", scope)
		h.judge.next = wish{edited: true, approves: true, volumes: true}
		h.planner.commit(accepted)
		h.planner.replan(core.CauseOf(accepted), h.dice.oneIn(20))
	}
	return accepted != nil
}

// backUpOrRestore takes a backup if there is none, and otherwise replaces the store with it.
func (h *history) backUpOrRestore() {
	j, b := h.judge, h.backup
	if b == nil {
		h.log("* back up")
		h.backup = &backup{h.store.clone(), h.world, maps.Clone(j.lastSpec), h.servers, slices.Clone(j.wishes), maps.Clone(j.left)}
		return
	}
	h.log("* restore")
	h.backup, h.store = nil, b.store
	h.world, h.before = b.world, b.world
	j.lastSpec, j.wishes, j.next = b.lastSpec, b.wishes, wish{}
	clear(j.overtaken)
	maps.Copy(j.left, b.left)
	for server := range h.servers {
		for index, live := range h.servers[server].objects {
			if live != b.servers[server].objects[index] {
				j.left[place{server, index}] = true
			}
		}
	}
	h.set.restored()
	h.facts.restored()
	restore := &wire.Change{Number: h.store.Catalog.Number() + 1}
	must(h.store.Fold(restore))
	for _, w := range h.workers {
		restored := *h.store.Plans[w.key]
		restored.Restored = restore.Number
		h.store.Plans[w.key] = &restored
		w.offer(&restored)
		w.kill()
	}
	h.planner.core = nil
	h.planner.start()
	for _, w := range h.workers {
		w.kill() // A worker reads only the last plan.
	}
}

// mostMoves is far more than any fleet of this size needs to come to rest.
const mostMoves = 5000

// run makes some moves, in any order, and stops early if there is none to make.
func (h *history) run(count int) {
	var moves []func()
	for made := range count {
		moves = moves[:0]
		switch {
		case h.planner.core == nil:
			moves = append(moves, h.planner.start)
		case len(h.planner.unread) > 0:
			moves = append(moves, h.planner.readReports)
		}
		for _, w := range h.workers {
			moves = w.moves(moves)
		}
		moves = h.facts.moves(h.set.moves(moves))
		if len(moves) == 0 {
			return
		}
		if made == mostMoves {
			h.fail("the fleet never comes to rest")
		}
		h.now = h.now.Add(time.Microsecond)
		pick(h.dice, moves...)()
	}
}

// wait lets time pass, so that probes, retries and the planner's deadlines fall due.
func (h *history) wait(d time.Duration) {
	h.now = h.now.Add(d)
	for _, w := range h.workers {
		w.probeDue = w.schedule != nil
		w.passDue = w.passDue || !w.alarm.IsZero() && !w.alarm.After(h.now)
	}
	if p := h.planner; p.core != nil && !clock.Sooner(p.core.Fleet.NextDeadline(), p.core.Promotions.NextDeadline()).IsZero() {
		p.replan(guard.Cause{}, false)
	}
}

// settle brings the servers back, and approves all that waits until nothing moves any more. It returns what is not done.
func (h *history) settle() (undone string) {
	h.log("* settle")
	for i := range h.servers {
		h.servers[i].down = false
	}
	h.facts.allowWatches()
	for rounds := 0; ; rounds++ {
		h.run(math.MaxInt)
		before := h.progress
		h.wait(time.Minute)
		h.run(math.MaxInt)
		if h.progress == before && !h.approve(api.Scope{}) {
			break
		}
		if rounds == 100 {
			h.fail("the fleet never comes to rest")
		}
	}
	h.facts.atRest()
	undone = h.judge.undone()
	if undone == "" {
		h.judge.converged()
	}
	return undone
}
