// Package fleettest plays the planner and the workers for the tests of the status service's pure packages.
package fleettest

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

// Version is that of every cluster.
const Version = "v1.34.1"

// Now is the time of every outcome and query.
var Now = time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC)

// World is a fold, with short ways to feed it and to ask it.
type World struct {
	*fold.Fleet
	T         testing.TB
	Revisions map[api.Digest]*wire.Revision
	// Observe gets the result of each assessment.
	Observe func([]fold.Update)
	// parts divide the same fleet, and get the same messages.
	parts []*World
}

// New has one worker, and nothing else.
func New(t testing.TB) *World {
	w := &World{Fleet: fold.New(), T: t, Revisions: map[api.Digest]*wire.Revision{}, Observe: func([]fold.Update) {}}
	w.Worker(&wire.Worker{ID: "only", Shard: api.DefaultShard})
	return w
}

// ClusterKey is in the namespace fleet.
func ClusterKey(name string) api.Key {
	return api.Key{Kind: api.KindCluster, Namespace: "fleet", Name: name}
}

// ProfileKey is that of a ClusterProfile.
func ProfileKey(name string) api.Key { return api.Key{Kind: api.KindClusterProfile, Name: name} }

// Object is an empty object whose UID is its name.
func Object[T api.Object](key api.Key) T {
	o := api.New(key.Kind)
	o.SetNamespace(key.Namespace)
	o.SetName(key.Name)
	o.SetUID(types.UID(key.Name))
	o.SetGeneration(1)
	o.SetCreationTimestamp(metav1.NewTime(Now.Add(-time.Hour)))
	return o.(T)
}

// ProbedCluster has its name as the label name.
func ProbedCluster(name string) *api.Cluster {
	cluster := Object[*api.Cluster](ClusterKey(name))
	cluster.Labels, cluster.Status = map[string]string{"name": name}, api.ClusterStatus{Ready: true, Version: Version}
	return cluster
}

// ChangeOf stores some objects.
func ChangeOf(number api.ChangeNumber, objects ...api.Object) *wire.Change {
	change := &wire.Change{Number: number}
	for _, o := range objects {
		change.Put = append(change.Put, wire.Record{Object: wire.Canonical(o)})
	}
	return change
}

// Store commits a change that is not planned yet.
func (w *World) Store(objects ...api.Object) {
	w.change(ChangeOf(w.Desired.Stored()+1, objects...))
}

// OK ends the test on an error.
func (w *World) OK(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// Put commits a change, and marks it as planned.
func (w *World) Put(objects ...api.Object) {
	w.Store(objects...)
	w.markPlanned()
}

// PutEntries is Put for objects with what the planner remembers of them.
func (w *World) PutEntries(entries ...*catalog.Entry) {
	change := &wire.Change{Number: w.Desired.Stored() + 1}
	for _, entry := range entries {
		change.Put = append(change.Put, entry.Record())
	}
	w.change(change)
	w.markPlanned()
}

// UnitID takes a name with a slash for a release, and any other for manifests.
func UnitID(name string) api.UnitID {
	if strings.Contains(name, "/") {
		return api.UnitID{Feature: api.FeatureHelm, Name: name}
	}
	return api.UnitID{Feature: api.FeatureResources, Name: name}
}

// Job has units that each use the ConfigMap of their name.
func (w *World) Job(profile string, units ...string) wire.Job {
	revision := &wire.Revision{ContinueOnError: true, ContinueOnConflict: true}
	for _, name := range units {
		release := &wire.Release{Origin: contract.ChartOrigin{URL: "https://charts.invalid", Version: "1.0.0"}}
		revision.Units = append(revision.Units, wire.Unit{ID: UnitID(name), Digest: "wanted", Release: release})
		revision.Uses = append(revision.Uses, api.Key{Kind: api.KindConfigMap, Name: name})
	}
	digest := wire.DigestOf(revision)
	w.Revisions[digest] = revision
	return wire.Job{Profile: ProfileKey(profile), Generation: 1, Change: 1, Revision: digest}
}

// After adds a prerequisite.
func After(job wire.Job, prerequisite string) wire.Job {
	job.DependsOn = append(job.DependsOn, ProfileKey(prerequisite))
	return job
}

// Leaving makes a tombstone.
func Leaving(job wire.Job) wire.Job {
	job.Phase = wire.Leaving
	return job
}

// PlanOf is a cluster's first plan.
func PlanOf(cluster string, jobs ...wire.Job) *wire.Plan {
	return &wire.Plan{Cluster: ClusterKey(cluster), Incarnation: types.UID(cluster), Shard: api.DefaultShard, Version: 1, Probed: true, Jobs: jobs}
}

// ReportOf has taken the first plan up.
func ReportOf(cluster string, connection wire.Connection) *wire.Report {
	return &wire.Report{Cluster: ClusterKey(cluster), Incarnation: types.UID(cluster), Plan: 1, Connection: connection}
}

// What probes find.
var (
	Reachable   = wire.Connection{Reachable: true, Version: Version}
	Unreachable = wire.Connection{Version: Version, Failures: 1, Message: "refused", LastSeen: Now}
)

// Add stores a cluster that answers, with its jobs.
func (w *World) Add(cluster string, jobs ...wire.Job) {
	w.Put(ProbedCluster(cluster))
	w.Plan(PlanOf(cluster, jobs...))
	w.Report(ReportOf(cluster, Reachable))
}

// OutcomeOf is for what a Job wants.
func OutcomeOf(cluster, profile, unit string, state api.State) *wire.Outcome {
	o := &wire.Outcome{
		Cluster: ClusterKey(cluster), Incarnation: types.UID(cluster), Profile: ProfileKey(profile), Unit: UnitID(unit),
		Inputs: wire.Inputs{Unit: "wanted"}, State: state, Time: Now,
		Objects: []wire.OwnedObject{{ObjectID: api.ObjectID{Group: "apps", Kind: "Deployment", Namespace: "ns", Name: unit}, Version: "v1"}},
	}
	if namespace, name, isRelease := strings.Cut(unit, "/"); isRelease {
		o.Objects, o.Release = []wire.OwnedObject{{ObjectID: api.ReleaseID(namespace, name)}}, &wire.ReleaseState{Revision: 2, Version: "0.9.0"}
	}
	if state == api.StateFailed || state == api.StateConflict {
		o.Message, o.Attempts, o.NextRetry = "fault of "+unit, 2, Now.Add(time.Minute)
	}
	return o
}

// Done makes a unit Provisioned.
func (w *World) Done(cluster, profile, unit string) {
	w.Outcome(OutcomeOf(cluster, profile, unit, api.StateProvisioned))
}

// Settle assesses all that is queued.
func (w *World) Settle() {
	w.RetryRevisions()
	w.assessSome(math.MaxInt)
}

func (w *World) assessSome(pairs int) {
	w.Observe(w.Assess(pairs, func(digest api.Digest) *wire.Revision { return w.Revisions[digest] }))
}

// List returns the objects as a client decodes them.
func (w *World) List(query contract.ListQuery) (objects []api.Object) {
	w.T.Helper()
	w.Settle()
	listing, err := Ask(queries.List, query, w.Fleet)
	w.OK(err)
	for _, item := range listing.Items {
		object := api.New(query.Kind)
		w.OK(json.Unmarshal(item, object))
		objects = append(objects, object)
	}
	return objects
}

// Get returns the only object of a kind and name.
func Get[T api.Object](w *World, kind api.Kind, name string) T {
	w.T.Helper()
	objects := w.List(contract.ListQuery{Kind: kind, Name: name})
	if len(objects) != 1 {
		w.T.Fatalf("%d objects are %s %s", len(objects), kind, name)
	}
	return objects[0].(T)
}

// Summary returns the status of a ClusterSummary.
func (w *World) Summary(name string) api.ClusterSummaryStatus {
	w.T.Helper()
	return Get[*api.ClusterSummary](w, api.KindClusterSummary, name).Status
}

// Progress asks that question.
func (w *World) Progress(query contract.ProgressQuery) contract.Progress {
	w.T.Helper()
	w.Settle()
	progress, err := AskProgress(query, w.Fleet)
	w.OK(err)
	return progress
}

// Same compares as JSON, which is how users see it.
func Same[T any](t testing.TB, got, want T) {
	t.Helper()
	if got, want := string(wire.Canonical(got)), string(wire.Canonical(want)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// Ready is the first condition in one line.
func Ready(conditions []metav1.Condition) string {
	return string(conditions[0].Status) + " " + conditions[0].Reason + " " + conditions[0].Message
}

// GroupKey is in the namespace fleet.
func GroupKey(name string) api.Key {
	return api.Key{Kind: api.KindClusterGroup, Namespace: "fleet", Name: name}
}

// Remove deletes an object, and marks the change as planned.
func (w *World) Remove(key api.Key) {
	w.change(&wire.Change{Number: w.Desired.Stored() + 1, Delete: []api.Key{key}})
	w.markPlanned()
}

// Overview asks that question.
func (w *World) Overview(of api.Key) contract.Overview {
	w.T.Helper()
	w.Settle()
	overview, err := Ask(queries.Overview, contract.OverviewQuery{Of: of}, w.Fleet)
	w.OK(err)
	return overview
}

// Fail makes a unit Failed.
func (w *World) Fail(cluster, profile, unit, message string) {
	o := OutcomeOf(cluster, profile, unit, api.StateFailed)
	o.Message = message
	w.Outcome(o)
}

// SetHealth makes a unit Provisioned, with an object that is not ready.
func (w *World) SetHealth(cluster, profile, unit string, state api.HealthState) {
	o := OutcomeOf(cluster, profile, unit, api.StateProvisioned)
	o.Health = &api.Health{State: state, Message: "no pod is ready", Unready: []api.ObjectHealth{o.Objects[0].Health(state, "0/1")}}
	w.Outcome(o)
}

// Group stores a ClusterGroup.
func (w *World) Group(name string, selector *metav1.LabelSelector) {
	group := Object[*api.ClusterGroup](GroupKey(name))
	group.Spec.Selector = selector
	w.Put(group)
}
