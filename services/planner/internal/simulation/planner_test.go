package simulation

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
	"github.com/tenderfleet/tender/services/planner/internal/promoter"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// store is what outlives every process.
type store struct {
	core.Stored
	// planned is the last change whose plans are all stored.
	planned  api.ChangeNumber
	reports  map[api.Key]*wire.Report
	outcomes map[api.Key]progress.Outcomes
}

func newStore() store {
	return store{
		Stored:  core.Stored{Catalog: &catalog.Catalog{}, Plans: map[api.Key]*wire.Plan{}},
		reports: map[api.Key]*wire.Report{}, outcomes: map[api.Key]progress.Outcomes{},
	}
}

func (s store) clone() store {
	s.Catalog, s.Plans, s.Steered = s.Catalog.Clone(), maps.Clone(s.Plans), nil
	s.reports, s.outcomes = maps.Clone(s.reports), maps.Clone(s.outcomes)
	for cluster, outcomes := range s.outcomes {
		s.outcomes[cluster] = cloneOutcomes(outcomes)
	}
	return s
}

func cloneOutcomes(outcomes progress.Outcomes) progress.Outcomes {
	cloned := progress.Outcomes{}
	for profile, units := range outcomes {
		cloned[profile] = maps.Clone(units)
	}
	return cloned
}

// blobs is the stored content, with what has been decoded of it.
type blobs struct {
	data      map[api.Digest][]byte
	revisions map[api.Digest]*wire.Revision
	contents  map[api.Digest]content
}

func (b blobs) revision(digest api.Digest) *wire.Revision {
	if digest != "" && b.revisions[digest] == nil {
		b.revisions[digest] = must(wire.Decode[wire.Revision](b.data[digest]))
	}
	return b.revisions[digest]
}

var errBroken = errors.New("the source cannot be rendered")

// render is the model of rendering.
func (b blobs) render(unit *wire.Unit) (rendered content, err error) {
	if unit.Hold != nil {
		return rendered, errBroken
	}
	digest := unit.Manifests.Content.Blob
	if rendered, known := b.contents[digest]; known || !unit.Deploys() {
		return rendered, nil
	}
	if json.Unmarshal((*must(wire.Decode[map[string][]byte](b.data[digest])))["objects"], &rendered) != nil {
		return rendered, errBroken
	}
	b.contents[digest] = rendered
	return rendered, nil
}

// withRevisions adds the revisions that a plan names.
func (b blobs) withRevisions(p *wire.Plan) schedule.Plan {
	revisions := map[api.Digest]*wire.Revision{}
	for _, job := range p.Jobs {
		revisions[job.Revision], revisions[job.Next] = b.revision(job.Revision), b.revision(job.Next)
	}
	return schedule.Plan{Plan: p, Revisions: revisions}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// noPins serves a world with no remote source.
type noPins struct{}

func (noPins) Want(resolve.Want) *wire.Source        { return nil }
func (noPins) Tree(api.Digest) (archive.Tree, error) { return nil, nil }
func (noPins) Last(api.Digest) *wire.Source          { return nil }

// planner drives the real core as the planner's leader does.
type planner struct {
	*history
	// core is nil while no planner runs.
	core *core.Core
	// unread has the reports that it has yet to read.
	unread []*wire.Report
}

func (p *planner) guardConfig(resolver func() *resolve.Resolver) guard.Config {
	return guard.Config{Limit: p.limit, Revision: func(digest api.Digest) *wire.Revision {
		maps.Copy(p.blobs.data, resolver().TakeBlobs())
		return p.blobs.revision(digest)
	}}
}

// start plans before it reads any report, as the leader does.
func (p *planner) start() {
	if p.core != nil {
		return
	}
	p.log("the planner starts")
	stored := p.store.Stored
	stored.Histories = map[api.Key]*wire.History{}
	var cause guard.Cause
	p.core, cause = core.New(core.Config{Guard: p.guardConfig(func() *resolve.Resolver { return p.core.Resolver }), Pins: noPins{}, Attends: p.attends}, stored, p.store.planned)
	p.unread = nil
	for _, cluster := range state.Sorted(p.store.reports) {
		p.unread = append(p.unread, p.store.reports[cluster])
	}
	p.replan(cause, false)
	p.core.Serve(map[api.Shard]bool{api.DefaultShard: true})
	if p.promotion != nil {
		p.replan(guard.Cause{}, false)
	}
}

func (p *planner) attends(map[api.Shard]bool) bool {
	return !slices.ContainsFunc(p.workers, func(w *worker) bool { return w.schedule == nil })
}

// replan stores the new plans. With dies, the planner is killed when it has stored only some.
func (p *planner) replan(cause guard.Cause, dies bool) {
	var updates []plan.Update
	before := p.store.Catalog.Number()
	decision := must(p.core.Settle(cause, core.Rounds{
		Now: func() time.Time { return p.now }, Trace: func() string { return "trace" },
		Commit: func(step *promoter.Step) error { p.commit(step.Change); return nil },
		Replan: func(cause guard.Cause) guard.Decision {
			round, decision := p.core.Fleet.Replan(p.now, 1, cause)
			maps.Copy(p.blobs.data, p.core.Resolver.TakeBlobs())
			p.judge.planned(p.core.Fleet.State, round)
			p.promotion.judgeStages(round)
			updates = append(updates, round...)
			return decision
		},
	}))
	p.reachIf(decision.AwaitsApproval, massRemovalSeenByPlanner)
	p.reachIf(dies && len(updates) > 0 && p.store.Catalog.Number() > before, killedAmidTheStep)
	if dies {
		p.reachIf(len(updates) > 0, plannerKilledAmidPlans)
		updates = updates[:p.dice.IntN(len(updates)+1)]
		p.core = nil
	} else {
		p.store.planned = p.store.Catalog.Number()
	}
	for _, update := range updates {
		p.progress++
		p.store.Plans[update.Plan.Cluster] = update.Plan
		w := p.workerOf(update.Plan.Cluster)
		w.offer(update.Plan)
		p.log("%s gets plan %d: %s", w.key.Name, update.Plan.Version, describedPlan{update.Plan})
	}
}

func (p *planner) commit(c *wire.Change) {
	must(p.core.Commit(c))
	must(p.store.Fold(c)) // The two share their catalog, so this only notes the steering.
	p.facts.committed()
}

// readReports takes some of the unread reports in.
func (p *planner) readReports() {
	count, latest := 1+p.dice.IntN(len(p.unread)), map[api.Key]*wire.Report{}
	for _, report := range p.unread[:count] {
		latest[report.Cluster] = report
	}
	if p.dice.oneIn(10) {
		p.reach(reportTwice)
		count--
	}
	p.unread = p.unread[count:]
	if observed := p.core.Record(latest, p.now); observed != nil {
		p.commit(observed)
	}
	p.replan(guard.Cause{}, p.promotion.killsPlanner())
}

// decide returns nil if the request changes nothing.
func (p *planner) decide(r request) *wire.Change {
	p.start()
	e := event.New()
	e.SetType(string(r.kind))
	e.SetExtension(contract.ExtensionPrune, r.prune)
	e.SetExtension(contract.ExtensionApprove, r.yes)
	e.SetExtension(contract.ExtensionDeleteVolumes, r.yes)
	e.DataEncoded = []byte(r.data)
	accepted, verdict := p.core.Decide(core.Request{Event: &e, Token: p.core.TokenOf("")}, p.now)
	if verdict.Refusal != "" {
		p.fail("the planner refuses %s: %v", r.data, verdict.Problems)
	}
	return accepted
}

// preview returns the deletions that `tender plan` would print for a change.
func (p *planner) preview(c *wire.Change) map[place]bool {
	after := p.core.Catalog.Clone()
	snapshot := p.core.Fleet.Snapshot(must(after.Fold(c)))
	resolver := resolve.New(after, noPins{})
	preview := snapshot.Preview(after, resolver, p.guardConfig(func() *resolve.Resolver { return resolver }), p.now)
	maps.Copy(p.blobs.data, resolver.TakeBlobs())
	plans, predicted := map[api.Key]*wire.Plan{}, map[place]bool{}
	for _, cluster := range preview.Clusters {
		plans[cluster.Plan.Cluster] = cluster.Plan
	}
	for _, cluster := range preview.Clusters {
		p.workerOf(cluster.Plan.Cluster).dryRun(cluster, plans, predicted)
	}
	return predicted
}

// describedPlan puts a plan into words only if the log is printed.
type describedPlan struct{ *wire.Plan }

func (p describedPlan) String() string {
	var jobs []string
	for _, job := range p.Jobs {
		jobs = append(jobs, fmt.Sprintf("%s %s %.4s", job.Profile.Name, job.Phase, job.Revision)+flags(map[string]bool{
			fmt.Sprintf("next %.4s", job.Next): job.Next != "", fmt.Sprint("after ", job.DependsOn): len(job.DependsOn) > 0,
			"DryRun": job.DryRun, "pinned": job.Pinned, "leaves": job.LeaveInPlace,
			"awaits approval": job.AwaitsApprovalSince != 0 || len(job.MassRemovals) > 0, "consent": job.Consent != nil,
		}))
	}
	return strings.Join(jobs, "; ")
}
