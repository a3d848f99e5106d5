package promoter_test

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
	"github.com/tenderfleet/tender/services/planner/internal/promoter"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// world drives the planner's core as its leader does, and plays the workers and the sources.
type world struct {
	t       testing.TB
	now     time.Time
	stored  catalog.Catalog
	core    *core.Core
	plans   map[api.Key]*wire.Plan
	reports map[api.Key]*wire.Report
	blobs   map[api.Digest][]byte
	// fetched has the last fetch of each source that was asked for, or nil.
	fetched map[api.Digest]*wire.Source
	// published counts the plans, and deserted says that the workers are dead and still in the roster.
	published int
	deserted  bool
}

// newWorld registers a cluster for each ring, named after it, and has the ConfigMap kit say v1.
func newWorld(t testing.TB, rings ...string) *world {
	w := &world{
		t: t, now: time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC), plans: map[api.Key]*wire.Plan{}, reports: map[api.Key]*wire.Report{},
		blobs: map[api.Digest][]byte{}, fetched: map[api.Digest]*wire.Source{},
	}
	w.restart()
	w.apply(`{apiVersion: v1, kind: Secret, metadata: {name: shared}, stringData: {kubeconfig: text}}`, configMap("kit", "v1"))
	for _, ring := range rings {
		w.apply(cluster(ring, ring))
	}
	return w
}

func configMap(name, text string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: %s}, data: {key: %s}}", name, text)
}

func cluster(name, ring string) string {
	return fmt.Sprintf("{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {namespace: default, name: %s, labels: {ring: %s}},"+
		" spec: {kubeconfigName: shared}}", name, ring)
}

func refs(name string) string {
	return "policyRefs: [{kind: ConfigMap, namespace: default, name: '" + name + "'}]"
}

func stage(name string, fields ...string) string {
	return fmt.Sprintf("{name: %s, clusterSelector: {matchLabels: {ring: %[1]s}}, %s}", name, strings.Join(fields, ", "))
}

func promotion(profileSpec, fields string, stages ...string) string {
	return fmt.Sprintf("{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterPromotion, metadata: {name: web}, spec: {profileSpec: {%s}, stages: [%s], %s}}",
		profileSpec, strings.Join(stages, ", "), fields)
}

func (w *world) Want(want resolve.Want) *wire.Source {
	w.fetched[want.ID()] = w.fetched[want.ID()]
	return w.fetched[want.ID()]
}

func (w *world) Tree(digest api.Digest) (archive.Tree, error) {
	files, err := archive.Unpack(w.blobs[digest])
	return archive.NewTree(files), err
}

func (w *world) Last(id api.Digest) *wire.Source { return w.fetched[id] }

// fetch gives all the sources in use some content, or a failure.
func (w *world) fetch(content, failure string) {
	for id, last := range w.fetched {
		if !w.core.Resolver.InUse(resolve.SourceKey(id)) {
			continue
		}
		pin := *cmp.Or(last, &wire.Source{ID: id})
		pin.Failure = failure
		if failure == "" {
			data := wire.Canonical(map[string][]byte{"key": []byte(content)})
			pin.Revision, pin.Blob = content, wire.Sum(data)
			w.blobs[pin.Blob] = data
		}
		w.core.Histories.Fetch(&pin)
		w.fetched[id] = &pin
		w.core.Fleet.Touch(resolve.SourceKey(id))
	}
	w.settle(nil, guard.Cause{})
}

func decode[T any](w *world, digest api.Digest) *T {
	maps.Copy(w.blobs, w.core.Resolver.TakeBlobs())
	value, err := wire.Decode[T](w.blobs[digest])
	w.must(err)
	return value
}

// restart begins a new planner, which plans before it has read any report.
func (w *world) restart() {
	config := core.Config{
		Blobs: func(digest api.Digest) ([]byte, error) {
			_, taken := w.core.Histories.Take()
			maps.Copy(w.blobs, taken)
			return w.blobs[digest], nil
		},
		Pins: w, Attends: func(map[api.Shard]bool) bool { return !w.deserted },
		Guard: guard.Config{Limit: 0, Revision: func(digest api.Digest) *wire.Revision { return decode[wire.Revision](w, digest) }},
	}
	w.core, _ = core.New(config, core.Stored{Catalog: &w.stored, Plans: maps.Clone(w.plans), Histories: map[api.Key]*wire.History{}}, w.stored.Number())
	w.settle(nil, guard.Cause{})
	w.core.Serve(map[api.Shard]bool{api.DefaultShard: true})
	w.settle(w.core.Record(w.reports, w.now), guard.Cause{})
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// settle commits a change, which may be nil, and all that follows.
func (w *world) settle(c *wire.Change, cause guard.Cause) {
	commit := func(step *promoter.Step) error {
		_, err := w.core.Commit(step.Change)
		return err
	}
	if c != nil {
		w.must(commit(&promoter.Step{Change: c}))
	}
	_, err := w.core.Settle(cause, core.Rounds{
		Now: func() time.Time { return w.now }, Trace: func() string { return fmt.Sprint("trace of ", w.stored.Number()) }, Commit: commit,
		Replan: func(cause guard.Cause) guard.Decision {
			updates, decision := w.core.Fleet.Replan(w.now, 1, cause)
			for _, update := range updates {
				w.plans[update.Plan.Cluster] = update.Plan
				w.published++
			}
			return decision
		},
	})
	w.must(err)
	maps.Copy(w.blobs, w.core.Resolver.TakeBlobs())
}

func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	if due := w.core.Promotions.NextDeadline(); !due.IsZero() && !due.After(w.now) {
		w.settle(nil, guard.Cause{})
	}
}

func (w *world) decide(kind contract.Type, data string) (*wire.Change, contract.Verdict) {
	e := event.New()
	e.SetType(string(kind))
	e.DataEncoded = []byte(data)
	return w.core.Decide(core.Request{Event: &e, Token: w.core.TokenOf("")}, w.now)
}

func (w *world) send(kind contract.Type, data string) {
	w.t.Helper()
	accepted, verdict := w.decide(kind, data)
	if verdict.Problems != nil {
		w.t.Fatalf("refused: %v", verdict.Problems)
	}
	if accepted != nil {
		w.settle(accepted, core.CauseOf(accepted))
	}
}

func (w *world) apply(documents ...string) {
	w.t.Helper()
	w.send(contract.TypeApply, strings.Join(documents, "\n---\n"))
}

// sync sends documents as a bridge does, their status included.
func (w *world) sync(documents ...string) {
	w.t.Helper()
	docs, err := document.Read("test", []byte(strings.Join(documents, "\n---\n")))
	w.must(err)
	var news wire.Sync
	for _, doc := range docs {
		object, err := api.Decode(wire.Canonical(doc.Content))
		w.must(err)
		news.Put = append(news.Put, wire.Mirrored{Key: api.KeyOf(object), Object: wire.Canonical(doc.Content), Origin: wire.Origin{Home: "home"}})
	}
	w.send(contract.TypeSync, string(wire.Canonical(news)))
}

// report says that a cluster is ready with all its jobs and has finished its removals, but for the edits.
func (w *world) report(name string, edits ...func(*wire.Report, *wire.Standing)) {
	plan := w.plans[change.ClusterKey("", name)]
	report := &wire.Report{
		Cluster: plan.Cluster, Incarnation: plan.Incarnation, Plan: plan.Version, Connection: wire.Connection{Reachable: true, Kubeconfig: plan.Access.Kubeconfig},
		Standings: map[api.Key]wire.Standing{}, Finished: map[api.Key]wire.PlanVersion{},
	}
	for _, job := range plan.Jobs {
		if job.Awaited() && job.AwaitsApprovalSince == 0 {
			report.Finished[job.Profile] = job.Generation
		}
		standing := wire.Standing{Generation: job.Generation, State: wire.StandingReady}
		for _, edit := range edits {
			edit(report, &standing)
		}
		if job.Staged {
			report.Standings[job.Profile] = standing
		}
	}
	w.reports[plan.Cluster] = report
	w.settle(w.core.Record(map[api.Key]*wire.Report{plan.Cluster: report}, w.now), guard.Cause{})
}

func (w *world) ready(names ...string) {
	for _, name := range names {
		w.report(name)
	}
}

func broken(_ *wire.Report, s *wire.Standing) {
	s.State, s.Message = wire.StandingFailed, "it is broken"
}
func lapsed(_ *wire.Report, s *wire.Standing) { s.Lapses++ }
func down(r *wire.Report, _ *wire.Standing)   { r.Connection.Reachable, r.Connection.Failures = false, 3 }

func (w *world) run() api.PromotionRunSpec {
	return catalog.Lookup[*api.PromotionRun](&w.stored, api.Key{Kind: api.KindPromotionRun, Name: "web"}).Spec
}

// expect takes the run, such as "2 Progressing dev Soaking", and what the clusters are to have, such as "dev=v2 prod=v1".
func (w *world) expect(run, clusters string) {
	w.t.Helper()
	r := w.run()
	if got := fmt.Sprint(r.Revision, " ", r.Phase, " ", r.Stage, " ", r.StageNamed(r.Stage).Step); got != run {
		w.t.Fatalf("the run is %q (%s), want %q", got, r.Message, run)
	}
	w.expectClusters(clusters)
}

func (w *world) expectClusters(want string) {
	w.t.Helper()
	var words []string
	for _, key := range state.Sorted(w.plans) {
		var contents []string
		for _, job := range w.plans[key].Jobs {
			contents = append(contents, w.contentOf(&job))
		}
		words = append(words, key.Name+"="+strings.Join(contents, "+"))
	}
	if got := strings.Join(words, " "); got != want {
		w.t.Fatalf("the clusters have %q, want %q", got, want)
	}
}

func (w *world) contentOf(job *wire.Job) string {
	switch {
	case job.AwaitsApprovalSince != 0:
		return "held"
	case job.IsLeaving():
		return "leaving"
	}
	switch unit := decode[wire.Revision](w, job.Revision).Units[0]; {
	case unit.Hold != nil:
		return string(unit.Hold.State)
	case unit.Checks != nil:
		return "checks"
	default:
		return string((*decode[map[string][]byte](w, unit.Manifests.Content.Blob))["key"])
	}
}
