package plan_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a planner without its store, and plays the deployers.
type world struct {
	t        failer
	now      time.Time
	stored   catalog.Catalog
	fleet    *plan.Fleet
	plans    map[api.Key]*wire.Plan
	reports  map[api.Key]*wire.Report
	updates  []plan.Update
	resolver *resolve.Resolver
	blobs    map[api.Digest][]byte
	needs    []api.Key
	limit    int
	// approves is sent with each change, and decision is the guard's on the last.
	approves bool
	decision guard.Decision
}

type noPins struct{}

func (noPins) Want(resolve.Want) *wire.Source        { return nil }
func (noPins) Tree(api.Digest) (archive.Tree, error) { return nil, nil }

func newWorld(t failer) *world {
	w := &world{t: t, now: time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC), plans: map[api.Key]*wire.Plan{}, reports: map[api.Key]*wire.Report{}}
	w.blobs, w.limit = map[api.Digest][]byte{}, 20
	w.restart()
	return w
}

// restart begins a new planner from the stored objects, plans and reports alone.
func (w *world) restart() {
	w.resolver = resolve.New(&w.stored, noPins{})
	w.fleet = plan.NewFleet(&w.stored, w.resolver, guard.Config{Limit: w.limit, Revision: w.revision}, maps.Clone(w.plans))
	for _, report := range w.reports {
		w.fleet.Record(report)
	}
	w.replan(0)
}

func (w *world) revision(digest api.Digest) *wire.Revision {
	maps.Copy(w.blobs, w.resolver.TakeBlobs())
	revision := new(wire.Revision)
	if err := json.Unmarshal(w.blobs[digest], revision); err != nil {
		w.t.Fatalf("the revision %s: %v", digest, err)
	}
	return revision
}

func (w *world) replan(cause api.ChangeNumber) {
	w.updates, w.decision = w.fleet.Replan(w.now, 1, guard.Cause{Change: cause, Approves: w.approves})
	maps.Copy(w.blobs, w.resolver.TakeBlobs())
	if needs, fresh := w.resolver.Needs(); fresh {
		w.needs = needs
	}
	for _, update := range w.updates {
		w.plans[update.Plan.Cluster] = update.Plan
	}
}

func (w *world) try(edit func(*change.Draft)) []contract.Problem {
	w.t.Helper()
	draft := change.New(&w.stored, w.now)
	edit(draft)
	accepted, verdict := draft.Finish()
	w.updates = nil
	if accepted != nil {
		touched, err := w.stored.Fold(accepted)
		if err != nil {
			w.t.Fatalf("%v", err)
		}
		w.fleet.Touch(touched...)
		w.fleet.Steer(accepted.Number, accepted.Steering)
		w.replan(accepted.Number)
	}
	return verdict.Problems
}

func (w *world) change(edit func(*change.Draft)) {
	w.t.Helper()
	if problems := w.try(edit); problems != nil {
		w.t.Fatalf("refused: %v", problems)
	}
}

func stream(documents []string) []byte { return []byte(strings.Join(documents, "\n---\n")) }

func (w *world) apply(documents ...string) {
	w.t.Helper()
	w.change(func(d *change.Draft) { d.Apply(stream(documents), "") })
}

func (w *world) delete(documents ...string) {
	w.t.Helper()
	w.change(func(d *change.Draft) { d.Delete(stream(documents)) })
}

func clusterKey(name string) api.Key {
	return api.Key{Kind: api.KindCluster, Namespace: "default", Name: name}
}

func cluster(name, labels, spec string) string {
	return fmt.Sprintf("{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: %s, labels: {%s}}, spec: {kubeconfigName: shared, %s}}", name, labels, spec)
}

const (
	kubeconfig = "{apiVersion: v1, kind: Secret, metadata: {name: shared}, stringData: {kubeconfig: text}}"
	onProd     = "clusterSelector: {matchLabels: {env: prod}}"
)

func profile(name string, spec ...string) string {
	return fmt.Sprintf("{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: %s}, spec: {%s}}", name, strings.Join(spec, ", "))
}

func annotated(document, annotation string) string {
	return strings.Replace(document, "metadata: {", "metadata: {annotations: {"+annotation+": ok}, ", 1)
}

func uses(configMap string) string { return "policyRefs: [{kind: ConfigMap, name: " + configMap + "}]" }

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {key: %q}}", name, value)
}

// addClusters registers clusters labelled env=prod, which answer their first probe.
func (w *world) addClusters(names ...string) {
	w.t.Helper()
	for _, name := range names {
		w.apply(kubeconfig, cluster(name, "env: prod", ""))
		w.report(name, true)
	}
}

// report has the deployer say that it has finished the named jobs.
func (w *world) report(cluster string, reachable bool, finished ...string) {
	w.t.Helper()
	p := w.plans[clusterKey(cluster)]
	report := &wire.Report{
		Cluster: p.Cluster, Incarnation: p.Incarnation, Plan: p.Version, Finished: map[api.Key]wire.PlanVersion{},
		Connection: wire.Connection{Reachable: reachable, Version: "v1.34.1+k3s1"},
	}
	for _, name := range finished {
		report.Finished[w.job(cluster, name).Profile] = w.job(cluster, name).Generation
	}
	w.reports[p.Cluster] = report
	w.fleet.Record(report)
	w.change(func(d *change.Draft) { d.Observe(report) })
	w.replan(0)
}

func (w *world) job(cluster, profile string) wire.Job {
	w.t.Helper()
	for _, job := range w.plans[clusterKey(cluster)].Jobs {
		if job.Profile.Name == profile {
			return job
		}
	}
	w.t.Fatalf("%s has no job of %s", cluster, profile)
	return wire.Job{}
}

// jobs describes a cluster's plan, such as "base app[leaving]".
func (w *world) jobs(cluster string) string {
	var words []string
	for _, job := range w.plans[clusterKey(cluster)].Jobs {
		var flags []string
		for _, flag := range []struct {
			name string
			set  bool
		}{
			{"leaving", job.IsLeaving()}, {"in place", job.IsLeaving() && job.LeaveInPlace}, {"dry", job.DryRun},
			{"awaits slot", job.AwaitsSlot()}, {"slot", job.Phase == wire.HasSlot}, {"pinned", job.Pinned}, {"paused", job.Paused != ""}, {"awaits approval", job.AwaitsApprovalSince != 0},
		} {
			if flag.set {
				flags = append(flags, flag.name)
			}
		}
		word := job.Profile.Name
		if flags != nil {
			word += "[" + strings.Join(flags, ",") + "]"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// expect takes pairs of a cluster and its jobs.
func (w *world) expect(pairs ...string) {
	w.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := w.jobs(pairs[i]); got != pairs[i+1] {
			w.t.Fatalf("%s has the jobs %q, want %q", pairs[i], got, pairs[i+1])
		}
	}
}
