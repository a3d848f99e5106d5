package simulation

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// What some history with a promotion must reach.
const (
	runCompleted      feature = "a later run completes"
	runSuperseded     feature = "a run is superseded"
	runHalted         feature = "a run halts"
	runRolledBack     feature = "a run is rolled back"
	laterStageGoBack  feature = "a later stage is rolled back"
	gateOpened        feature = "a gate is opened"
	killedAmidTheStep feature = "the planner is killed amid a step's plans"
)

const (
	stageCount = 3
	soakTime   = 3 * time.Minute
	// promoted is the object of the pool that the promotion deploys.
	promoted = 4
)

func TestSimulationWithAPromotion(t *testing.T) {
	if err := flag.Set("rapid.checks", strconv.Itoa(*histories/4)); err != nil {
		t.Fatal(err)
	}
	reached := map[feature]int{}
	rapid.Check(t, func(t *rapid.T) {
		seed, actions := rapid.Uint64().Draw(t, "world"), rapid.SliceOfN(rapid.Uint64(), 4, 12).Draw(t, "actions")
		play := func(how pace) []string {
			m := &promotionModel{history: newHistory(seed), pace: how}
			m.promotion = m
			if broken := m.guarded(func() { m.playAll(actions) }); broken != "" {
				t.Fatalf("%s\n%s", m.printLog(), broken)
			}
			for f := range m.reached {
				reached[f]++
			}
			return m.outcomes
		}
		play(pace{kills: true, hurries: true})
		if calm, killed := play(pace{}), play(pace{kills: true}); !slices.Equal(calm, killed) {
			t.Fatalf("kills have changed the outcomes from\n%s\nto\n%s", strings.Join(calm, "\n"), strings.Join(killed, "\n"))
		}
	})
	for _, f := range []feature{runCompleted, runSuperseded, runHalted, runRolledBack, laterStageGoBack, gateOpened, killedAmidTheStep, workerKilledAtWork} {
		t.Logf("%7d histories: %s", reached[f], f)
		if reached[f] == 0 {
			t.Errorf("no history has reached this: %s", f)
		}
	}
}

// pace says whether services are killed between the moves, and whether an action may meet the last one's work half done.
type pace struct{ kills, hurries bool }

// promotionModel takes one ConfigMap through three stages of one cluster each. It is nil in any other history.
type promotionModel struct {
	*history
	pace
	gated, soaks [stageCount]bool
	// since has when each stage's server was first seen with each value, and approved the values that its gate was opened for.
	since    [stageCount]map[int]time.Time
	approved [stageCount]map[int]bool
	// outcomes has where the fleet has come to rest after each action.
	outcomes []string
}

func (m *promotionModel) stored() api.PromotionRunSpec {
	return catalog.Lookup[*api.PromotionRun](m.store.Catalog, api.Key{Kind: api.KindPromotionRun, Name: "web"}).Spec
}

func (m *promotionModel) playAll(actions []uint64) {
	m.roll(math.MaxUint64)
	m.limit = -1
	document := m.drawPromotion()
	first := m.world
	for stage := range stageCount {
		m.since[stage], m.approved[stage] = map[int]time.Time{}, map[int]bool{}
		first.clusters[stage] = cluster{exists: true, groups: [groupCount]bool{stage == 0, stage == 1}}
		m.workers = append(m.workers, &worker{history: m.history, index: stage, key: registrations[stage].key})
		m.store.outcomes[registrations[stage].key] = progress.Outcomes{}
	}
	m.send("register the clusters", first, sending{})
	m.revise(false)
	m.request(contract.TypeApply, document)
	for _, action := range actions {
		if m.hurries && m.dice.oneIn(2) {
			m.stumble()
		} else {
			m.rest()
		}
		m.roll(action)
		m.act()
	}
	// Whatever has happened, good content gets through.
	m.rest()
	m.revise(false)
	for range stageCount {
		m.rest()
		m.promote()
	}
	if run := m.stored(); run.Phase != api.RunCompleted {
		m.fail("the last run is %s: %s", run.Phase, run.Message)
	}
}

// drawPromotion has the last stage select the second's cluster too.
func (m *promotionModel) drawPromotion() string {
	var stages []string
	for stage, selector := range [stageCount]string{`"g0":"true"`, `"g1":"true"`, `"g0":"false"`} {
		m.gated[stage], m.soaks[stage] = stage < stageCount-1 && m.dice.oneIn(3), m.dice.oneIn(2)
		kind, delay := "auto", ""
		if m.gated[stage] {
			kind = "manual"
		}
		if m.soaks[stage] {
			delay = fmt.Sprintf(`"delay":%q`, soakTime)
		}
		stages = append(stages, fmt.Sprintf(`{"name":"s%d","clusterSelector":{"matchLabels":{%s}},"timeout":"1h","trigger":{%q:{%s}}}`, stage, selector, kind, delay))
	}
	return fmt.Sprintf(`{"apiVersion":"config.projectsveltos.io/v1beta1","kind":"ClusterPromotion","metadata":{"name":"web"},"spec":{"onFailure":%q,`+
		`"profileSpec":{"policyRefs":[{"kind":"ConfigMap","namespace":"default","name":"s0"}]%s},"stages":[%s]}}`,
		pick(m.dice, api.OnFailureHalt, api.OnFailureRollback), pick(m.dice, "", `,"maxUpdate":1`), strings.Join(stages, ","))
}

func (m *promotionModel) act() {
	m.planner.start()
	switch run := m.stored(); m.dice.IntN(10) {
	case 0, 1:
		m.revise(true)
	case 2:
		// A run that has no way back refuses an abort, unless it is under way.
		if run.Phase == api.RunProgressing || run.StageNamed(run.Stage).Fallback != 0 && run.StageNamed(run.Stage).Fallback != run.Revision {
			m.request(contract.TypeAbort, `{"promotion":"web"}`)
		}
	case 3:
		m.request(contract.TypeRetry, string(wire.Canonical(api.Scope{Profile: api.StageProfile("web", "s0")})))
	case 4, 5, 6:
		m.promote()
	default:
		m.revise(false)
	}
}

func (m *promotionModel) revise(broken bool) {
	m.value++
	m.world.sources[0] = source{broken: broken}
	m.world.sources[0].content[promoted] = m.value
	m.request(contract.TypeApply, m.world.sourceDocument(0))
}

// promote opens the gate of the stage that the run is at, if it has one.
func (m *promotionModel) promote() {
	m.planner.start()
	run := m.stored()
	stage := slices.IndexFunc(run.Stages, func(s api.StageRun) bool { return s.Name == run.Stage })
	if run.Phase == api.RunProgressing && m.gated[stage] {
		m.reach(gateOpened)
		// The latest run is always that of the latest content.
		m.approved[stage][m.world.sources[0].content[promoted]] = true
		m.request(contract.TypePromote, string(wire.Canonical(contract.PromoteRequest{Promotion: "web", Stage: run.Stage, Revision: run.Revision})))
	}
}

func (m *promotionModel) request(kind contract.Type, data string) {
	m.log("* %s %s", kind, data)
	if accepted := m.planner.decide(request{kind: kind, data: data}); accepted != nil {
		m.planner.commit(accepted)
		m.planner.replan(core.CauseOf(accepted), m.killsPlanner())
	}
}

// killsPlanner draws whether the planner dies amid its next plans.
func (m *promotionModel) killsPlanner() bool { return m != nil && m.kills && m.dice.oneIn(8) }

// stumble makes a few moves, with kills between them.
func (m *promotionModel) stumble() {
	for range m.dice.IntN(8) {
		m.run(m.dice.IntN(12))
		switch w := pick(m.dice, m.workers...); {
		case !m.kills || m.dice.oneIn(2):
		case m.dice.oneIn(2):
			m.log("* kill the planner")
			m.planner.core = nil
		default:
			m.log("* kill the worker of %s", w.key.Name)
			m.reachIf(len(w.tasks) > 0, workerKilledAtWork)
			w.kill()
		}
	}
}

// rest lets time pass until the run waits for nothing but the user, and holds that each server has its stage's content.
func (m *promotionModel) rest() {
	for rounds := 0; ; rounds++ {
		m.stumble()
		m.run(math.MaxInt)
		run := m.stored()
		if step := run.StageNamed(run.Stage).Step; run.Phase != api.RunRollingBack && (run.Phase != api.RunProgressing || step == api.StageAwaitingApproval) {
			break
		}
		if rounds == 100 {
			m.fail("the run never comes to rest: %s", run.Message)
		}
		m.wait(time.Minute)
	}
	run := m.stored()
	m.reachIf(run.Phase == api.RunCompleted && run.Revision > 1, runCompleted)
	m.reachIf(run.Phase == api.RunHalted, runHalted)
	m.reachIf(run.Phase == api.RunRolledBack, runRolledBack)
	m.reachIf(run.Stages[1].Step == api.StageRolledBack, laterStageGoBack)
	m.reachIf(slices.ContainsFunc(run.History, func(past api.PastRun) bool { return past.Phase == api.RunSuperseded }), runSuperseded)
	outcome := fmt.Sprint(run.Revision, " ", run.Phase, " at ", run.Stage)
	for stage, s := range run.Stages {
		outcome += fmt.Sprintf("; %s %d has %d", s.Step, s.Revision, m.valueOn(stage))
		if run.Phase == api.RunCompleted && m.valueOn(stage) != m.world.sources[0].content[promoted] {
			m.fail("the run has completed, and %s has %d", s.Name, m.valueOn(stage))
		}
	}
	m.outcomes = append(m.outcomes, outcome)
}

func (m *promotionModel) valueOn(stage int) int {
	if live := m.servers[registrations[stage].server].objects[promoted]; live != nil {
		return live.value
	}
	return 0
}

// judgeStages holds that a cluster gets only content which the server of the stage before has had for its whole soak, and
// which its gate was opened for. It goes by the servers and the user's requests, and not by the run.
func (m *promotionModel) judgeStages(updates []plan.Update) {
	if m == nil {
		return
	}
	for stage := range stageCount {
		if _, seen := m.since[stage][m.valueOn(stage)]; !seen {
			m.since[stage][m.valueOn(stage)] = m.now
		}
	}
	for _, update := range updates {
		stage, jobs := m.workerOf(update.Plan.Cluster).index, update.Plan.Jobs
		if len(jobs) > 1 || len(jobs) == 1 && (jobs[0].IsLeaving() || jobs[0].Profile != api.StageProfile("web", fmt.Sprint("s", stage))) {
			m.fail("the cluster of stage %d gets %s", stage, describedPlan{update.Plan})
		}
		if stage == 0 || len(jobs) == 0 {
			continue
		}
		wanted, err := m.blobs.render(&m.blobs.revision(state.Target(&jobs[0])).Units[0])
		value, before := wanted[promoted], stage-1
		switch since, had := m.since[before][value]; {
		case err != nil || !had:
			m.fail("stage %d gets %d, which the stage before has never had", stage, value)
		case m.soaks[before] && m.now.Sub(since) < soakTime:
			m.fail("stage %d gets %d, which the stage before has had for only %s", stage, value, m.now.Sub(since))
		case m.gated[before] && !m.approved[before][value]:
			m.fail("stage %d gets %d with no approval", stage, value)
		}
	}
}
