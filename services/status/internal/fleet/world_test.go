package fleet_test

import (
	"math"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleet"
)

const version = "v1.34.1"

var now = time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC)

// world plays the planner and the deployer.
type world struct {
	*fleet.Fleet
	t         testing.TB
	revisions map[api.Digest]*wire.Revision
}

func newWorld(t testing.TB) *world {
	w := &world{Fleet: fleet.New(), t: t, revisions: map[api.Digest]*wire.Revision{}}
	w.Worker(&wire.Worker{ID: "only", Shard: api.DefaultShard})
	return w
}

func clusterKey(name string) api.Key {
	return api.Key{Kind: api.KindCluster, Namespace: "fleet", Name: name}
}
func profileKey(name string) api.Key { return api.Key{Kind: api.KindClusterProfile, Name: name} }

func object[T api.Object](key api.Key) T {
	o := api.New(key.Kind)
	o.SetNamespace(key.Namespace)
	o.SetName(key.Name)
	o.SetUID(types.UID(key.Name))
	o.SetGeneration(1)
	o.SetCreationTimestamp(metav1.NewTime(now.Add(-time.Hour)))
	return o.(T)
}

func probedCluster(name string) *api.Cluster {
	cluster := object[*api.Cluster](clusterKey(name))
	cluster.Labels, cluster.Status = map[string]string{"name": name}, api.ClusterStatus{Ready: true, Version: version}
	return cluster
}

func changeOf(number api.ChangeNumber, objects ...api.Object) *wire.Change {
	change := &wire.Change{Number: number}
	for _, o := range objects {
		change.Put = append(change.Put, wire.Record{Object: wire.Canonical(o)})
	}
	return change
}

// store commits a change that is not planned yet.
func (w *world) store(objects ...api.Object) { w.ok(w.Change(changeOf(w.Stored()+1, objects...))) }

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) put(objects ...api.Object) {
	w.store(objects...)
	w.Mark(&wire.Mark{Change: w.Stored()})
}

// unitID takes a name with a slash for a release, and any other for manifests.
func unitID(name string) api.UnitID {
	if strings.Contains(name, "/") {
		return api.UnitID{Feature: api.FeatureHelm, Name: name}
	}
	return api.UnitID{Feature: api.FeatureResources, Name: name}
}

// job has units that each use the ConfigMap of their name.
func (w *world) job(profile string, units ...string) wire.Job {
	revision := &wire.Revision{ContinueOnError: true, ContinueOnConflict: true}
	for _, name := range units {
		release := &wire.Release{Origin: contract.ChartOrigin{URL: "https://charts.invalid", Version: "1.0.0"}}
		revision.Units = append(revision.Units, wire.Unit{ID: unitID(name), Digest: "wanted", Release: release})
		revision.Uses = append(revision.Uses, api.Key{Kind: api.KindConfigMap, Name: name})
	}
	digest := wire.DigestOf(revision)
	w.revisions[digest] = revision
	return wire.Job{Profile: profileKey(profile), Generation: 1, Change: 1, Revision: digest}
}

func after(job wire.Job, prerequisite string) wire.Job {
	job.DependsOn = append(job.DependsOn, profileKey(prerequisite))
	return job
}

func leaving(job wire.Job) wire.Job {
	job.Phase = wire.Leaving
	return job
}

func planOf(cluster string, jobs ...wire.Job) *wire.Plan {
	return &wire.Plan{Cluster: clusterKey(cluster), Incarnation: types.UID(cluster), Shard: api.DefaultShard, Version: 1, Probed: true, Jobs: jobs}
}

func reportOf(cluster string, connection wire.Connection) *wire.Report {
	return &wire.Report{Cluster: clusterKey(cluster), Incarnation: types.UID(cluster), Plan: 1, Connection: connection}
}

var (
	reachable   = wire.Connection{Reachable: true, Version: version}
	unreachable = wire.Connection{Version: version, Failures: 1, Message: "refused", LastSeen: now}
)

// add stores a cluster that answers, with its jobs.
func (w *world) add(cluster string, jobs ...wire.Job) {
	w.put(probedCluster(cluster))
	w.Plan(planOf(cluster, jobs...))
	w.Report(reportOf(cluster, reachable))
}

func outcomeOf(cluster, profile, unit string, state api.State) *wire.Outcome {
	o := &wire.Outcome{
		Cluster: clusterKey(cluster), Incarnation: types.UID(cluster), Profile: profileKey(profile), Unit: unitID(unit),
		Inputs: wire.Inputs{Unit: "wanted"}, State: state, Time: now,
		Objects: []wire.OwnedObject{{ObjectID: api.ObjectID{Group: "apps", Kind: "Deployment", Namespace: "ns", Name: unit}, Version: "v1"}},
	}
	if namespace, name, isRelease := strings.Cut(unit, "/"); isRelease {
		o.Objects, o.Release = []wire.OwnedObject{{ObjectID: api.ReleaseID(namespace, name)}}, &wire.ReleaseState{Revision: 2, Version: "0.9.0"}
	}
	if state == api.StateFailed || state == api.StateConflict {
		o.Message, o.Attempts, o.NextRetry = "fault of "+unit, 2, now.Add(time.Minute)
	}
	return o
}

func (w *world) done(cluster, profile, unit string) {
	w.Outcome(outcomeOf(cluster, profile, unit, api.StateProvisioned))
}

func (w *world) assess() {
	w.Retry()
	w.Assess(math.MaxInt, func(digest api.Digest) *wire.Revision { return w.revisions[digest] })
}

func (w *world) list(query contract.ListQuery) (objects []api.Object) {
	w.t.Helper()
	w.assess()
	entries, err := w.List(query, now)
	w.ok(err)
	for _, entry := range entries {
		objects = append(objects, w.Object(entry))
	}
	return objects
}

func get[T api.Object](w *world, kind api.Kind, name string) T {
	w.t.Helper()
	objects := w.list(contract.ListQuery{Kind: kind, Name: name})
	if len(objects) != 1 {
		w.t.Fatalf("%d objects are %s %s", len(objects), kind, name)
	}
	return objects[0].(T)
}

func (w *world) summary(name string) api.ClusterSummaryStatus {
	w.t.Helper()
	return get[*api.ClusterSummary](w, api.KindClusterSummary, name).Status
}

func (w *world) progress(query contract.ProgressQuery) contract.Progress {
	w.t.Helper()
	w.assess()
	progress, err := w.Progress(query)
	w.ok(err)
	return progress
}

// same compares as JSON, which is how users see it.
func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if got, want := string(wire.Canonical(got)), string(wire.Canonical(want)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func ready(conditions []metav1.Condition) string {
	return string(conditions[0].Status) + " " + conditions[0].Reason + " " + conditions[0].Message
}
