package sets_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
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
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world drives the planner's core as its leader does, and plays the workers.
type world struct {
	t       failer
	now     time.Time
	stored  catalog.Catalog
	core    *core.Core
	plans   map[api.Key]*wire.Plan
	reports map[api.Key]*wire.Report
	blobs   map[api.Digest][]byte
	// cut has the clusters that would fail a probe now, and deserted those whose worker is dead.
	cut, deserted map[string]bool
}

type noPins struct{}

func (noPins) Want(resolve.Want) *wire.Source        { return nil }
func (noPins) Tree(api.Digest) (archive.Tree, error) { return nil, nil }
func (noPins) Last(api.Digest) *wire.Source          { return nil }

// newWorld registers clusters that are candidates of home, and that answer.
func newWorld(t failer, clusters ...string) *world {
	w := &world{
		t: t, now: time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC), plans: map[api.Key]*wire.Plan{}, reports: map[api.Key]*wire.Report{},
		blobs: map[api.Digest][]byte{}, cut: map[string]bool{}, deserted: map[string]bool{},
	}
	w.restart()
	w.apply(`{apiVersion: v1, kind: Secret, metadata: {name: shared}, stringData: {kubeconfig: text}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: kit}, data: {key: text}}`)
	for _, name := range clusters {
		w.apply(cluster(name, hosting))
		w.probe(name)
	}
	return w
}

const (
	hosting = "host: ledger"
	onHosts = "clusterSelector: {matchLabels: {" + hosting + "}}"
	onHome  = "setRefs: [home]"
)

func clusterKey(name string) api.Key { return change.ClusterKey("", name) }

func cluster(name, labels string, spec ...string) string {
	return fmt.Sprintf("{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {namespace: default, name: %s, labels: {%s}}, spec: {kubeconfigName: shared, %s}}",
		name, labels, strings.Join(spec, ", "))
}

func set(spec string) string {
	return "{apiVersion: lib.projectsveltos.io/v1beta1, kind: ClusterSet, metadata: {name: home}, spec: {" + spec + "}}"
}

func home(replicas int) string { return set(fmt.Sprintf("%s, maxReplicas: %d", onHosts, replicas)) }

func ledger(spec string) string {
	return "{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: ledger}, spec: {policyRefs: [{kind: ConfigMap, name: kit}], " + spec + "}}"
}

func refs(names ...string) string {
	var items []string
	for _, name := range names {
		items = append(items, "{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, namespace: default, name: "+name+"}")
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// restart begins a new planner, which reads the reports one by one, the last name first.
func (w *world) restart() {
	config := core.Config{Pins: noPins{}, Guard: guard.Config{Limit: 20, Revision: func(digest api.Digest) *wire.Revision {
		maps.Copy(w.blobs, w.core.Resolver.TakeBlobs())
		revision, err := wire.Decode[wire.Revision](w.blobs[digest])
		w.must(err)
		return revision
	}}}
	stored := core.Stored{Catalog: &w.stored, Plans: maps.Clone(w.plans), Histories: map[api.Key]*wire.History{}}
	w.core, _ = core.New(config, stored, w.stored.Number())
	w.commit(nil, guard.Cause{})
	for _, key := range slices.Backward(state.Sorted(w.reports)) {
		w.record(w.reports[key])
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%v", err)
	}
}

// commit plans anew. The change may be nil.
func (w *world) commit(c *wire.Change, cause guard.Cause) {
	if c != nil {
		_, err := w.core.Commit(c)
		w.must(err)
	}
	updates, _ := w.core.Fleet.Replan(w.now, 1, cause)
	maps.Copy(w.blobs, w.core.Resolver.TakeBlobs())
	for _, update := range updates {
		w.plans[update.Plan.Cluster] = update.Plan
	}
}

func (w *world) send(kind contract.Type, data string) contract.Verdict {
	w.t.Helper()
	e := event.New()
	e.SetID("1")
	e.SetType(string(kind))
	e.SetSource("test")
	e.DataEncoded = []byte(data)
	accepted, verdict := w.core.Decide(core.Request{Event: &e, Token: w.core.TokenOf("")}, w.now)
	if verdict.Problems != nil {
		w.t.Fatalf("refused: %v", verdict.Problems)
	}
	if accepted != nil {
		w.commit(accepted, core.CauseOf(accepted))
	}
	return verdict
}

func (w *world) apply(documents ...string) contract.Verdict {
	w.t.Helper()
	return w.send(contract.TypeApply, strings.Join(documents, "\n---\n"))
}

func (w *world) delete(document string) contract.Verdict {
	w.t.Helper()
	return w.send(contract.TypeDelete, document)
}

// sync sends documents as a bridge does, their status included.
func (w *world) sync(origin wire.Origin, documents ...string) {
	w.t.Helper()
	docs, err := document.Read("test", []byte(strings.Join(documents, "\n---\n")))
	w.must(err)
	var news wire.Sync
	for _, doc := range docs {
		object, err := api.Decode(wire.Canonical(doc.Content))
		w.must(err)
		news.Put = append(news.Put, wire.Mirrored{Key: api.KeyOf(object), Object: wire.Canonical(doc.Content), Origin: origin})
	}
	w.send(contract.TypeSync, string(wire.Canonical(news)))
}

func (w *world) record(report *wire.Report) {
	w.reports[report.Cluster] = report
	w.commit(w.core.Record(map[api.Key]*wire.Report{report.Cluster: report}, w.now), guard.Cause{})
}

// probe reports on a cluster as its worker would.
func (w *world) probe(name string) {
	plan := w.plans[clusterKey(name)]
	report := &wire.Report{Cluster: plan.Cluster, Incarnation: plan.Incarnation, Plan: plan.Version}
	if last := w.reports[plan.Cluster]; last != nil {
		report.Connection = last.Connection
	}
	if c := &report.Connection; w.cut[name] {
		if c.Failures == 0 {
			c.FailingSince = w.now
		}
		c.Reachable, c.Failures = false, c.Failures+1
	} else {
		*c = wire.Connection{Reachable: true, Version: "v1.34.0"}
	}
	w.record(report)
}

// lose has clusters fail their probes until they are down.
func (w *world) lose(names ...string) {
	for _, name := range names {
		w.cut[name] = true
		for range 3 {
			w.probe(name)
		}
	}
}

func (w *world) regain(names ...string) {
	for _, name := range names {
		delete(w.cut, name)
		w.probe(name)
	}
}

// pass lets time pass, and makes the roll calls that are due then. It returns how many there were.
func (w *world) pass(d time.Duration) int {
	w.now = w.now.Add(d)
	calls, _ := w.core.Sets.RollCalls(w.now)
	for _, call := range calls {
		presence := wire.Presence{}
		for _, key := range call.Clusters {
			if !w.deserted[key.Name] {
				presence[key] = !w.cut[key.Name]
			}
		}
		w.commit(w.core.FailOver(call, presence, w.now), guard.Cause{})
	}
	return len(calls)
}

func (w *world) home() *api.Set {
	return catalog.Lookup[*api.Set](&w.stored, api.Key{Kind: api.KindClusterSet, Name: "home"})
}

func (w *world) chosen() (names []string) {
	for _, key := range w.home().Chosen() {
		names = append(names, key.Name)
	}
	return names
}

// expect takes the chosen clusters, such as "a b", and the reason of the set's condition.
func (w *world) expect(chosen, reason string) {
	w.t.Helper()
	if got, ready := strings.Join(w.chosen(), " "), w.home().Status.Conditions[0]; got != chosen || ready.Reason != reason {
		w.t.Fatalf("the set has %q and says %s (%s), want %q and %s", got, ready.Reason, ready.Message, chosen, reason)
	}
}

// expectJobs takes the clusters with a job, such as "a[leaving] b".
func (w *world) expectJobs(want string) {
	w.t.Helper()
	var words []string
	for _, key := range state.Sorted(w.plans) {
		for _, job := range w.plans[key].Jobs {
			switch {
			case job.AwaitsApprovalSince != 0:
				words = append(words, key.Name+"[awaits approval]")
			case job.IsLeaving():
				words = append(words, key.Name+"[leaving]")
			default:
				words = append(words, key.Name)
			}
		}
	}
	if got := strings.Join(words, " "); got != want {
		w.t.Fatalf("the jobs are on %q, want %q", got, want)
	}
}
