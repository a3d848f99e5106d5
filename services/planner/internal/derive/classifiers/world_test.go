package classifiers_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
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
	t     failer
	now   time.Time
	core  *core.Core
	limit int
	// changes are as the store has them.
	changes [][]byte
	plans   map[api.Key]*wire.Plan
	reports map[api.Key]*wire.Report
	blobs   map[api.Digest][]byte
}

type noPins struct{}

func (noPins) Want(resolve.Want) *wire.Source        { return nil }
func (noPins) Tree(api.Digest) (archive.Tree, error) { return nil, nil }
func (noPins) Last(api.Digest) *wire.Source          { return nil }

// newWorld has clusters that answer, with the version 1.31.4.
func newWorld(t failer, clusters ...string) *world {
	w := &world{
		t: t, now: time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC), limit: 20,
		plans: map[api.Key]*wire.Plan{}, reports: map[api.Key]*wire.Report{}, blobs: map[api.Digest][]byte{},
	}
	w.restart()
	w.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kit}, data: {key: text}}`)
	for _, name := range clusters {
		w.apply(cluster(name, ""))
		w.probe(name, "v1.31.4")
	}
	return w
}

func clusterKey(name string) api.Key {
	if name == "mgmt" {
		return api.ManagementCluster()
	}
	return change.ClusterKey("", name)
}

func cluster(name, labels string) string {
	return fmt.Sprintf("{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {namespace: %s, name: %s, labels: {%s}}}", clusterKey(name).Namespace, name, labels)
}

// labelList takes such as "a=1 b=2".
func labelList(labels string) string {
	var items []string
	for label := range strings.FieldsSeq(labels) {
		key, value, _ := strings.Cut(label, "=")
		items = append(items, fmt.Sprintf("{key: %q, value: %q}", key, value))
	}
	return "classifierLabels: [" + strings.Join(items, ", ") + "]"
}

func classifier(name, labels string, spec ...string) string {
	return fmt.Sprintf("{apiVersion: lib.projectsveltos.io/v1beta1, kind: Classifier, metadata: {name: %s}, spec: {%s, %s}}", name, labelList(labels), strings.Join(spec, ", "))
}

func selecting(kind string) string {
	return "deployedResourceConstraint: {resourceSelectors: [{group: '', version: v1, kind: " + kind + "}]}"
}

var onNodes, onPods = selecting("Node"), selecting("Pod")

func version(comparison api.Comparison, version string) string {
	return fmt.Sprintf("kubernetesVersionConstraints: [{comparison: %s, version: %q}]", comparison, version)
}

func managementClassifier(name, labels string) string {
	return fmt.Sprintf("{apiVersion: lib.projectsveltos.io/v1beta1, kind: ManagementClusterClassifier, metadata: {name: %s}, spec: {%s, "+
		"matchResources: [{group: '', version: v1, kind: ConfigMap}], classificationLua: 'function evaluate() return {} end'}}", name, labelList(labels))
}

const (
	withGPU    = "matchLabels: {hardware: gpu}"
	withoutGPU = "matchExpressions: [{key: hardware, operator: DoesNotExist}]"
)

func driver(selector string) string {
	return "{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: driver}, spec: {policyRefs: [{kind: ConfigMap, name: kit}], clusterSelector: {" + selector + "}}}"
}

var driverKey = api.Key{Kind: api.KindClusterProfile, Name: "driver"}

func classifierKey(name string) api.Key { return api.Key{Kind: api.KindClassifier, Name: name} }

// restart begins a new planner from what is stored. That reads the reports one by one.
func (w *world) restart() {
	config := core.Config{Pins: noPins{}, Guard: guard.Config{Limit: w.limit, Revision: func(digest api.Digest) *wire.Revision {
		maps.Copy(w.blobs, w.core.Resolver.TakeBlobs())
		revision, err := wire.Decode[wire.Revision](w.blobs[digest])
		w.must(err)
		return revision
	}}}
	stored := core.Stored{Catalog: &catalog.Catalog{}, Plans: maps.Clone(w.plans), Histories: map[api.Key]*wire.History{}}
	for _, encoded := range w.changes {
		next, err := wire.Decode[wire.Change](encoded)
		w.must(err)
		_, err = stored.Fold(next)
		w.must(err)
	}
	w.core, _ = core.New(config, stored, stored.Catalog.Number())
	w.commit(nil, guard.Cause{})
	for _, key := range state.Sorted(w.reports) {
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
		touched, err := w.core.Commit(c)
		w.must(err)
		if len(touched) < len(c.Put) {
			w.t.Fatalf("change %d stores an object twice", c.Number)
		}
		w.changes = append(w.changes, wire.Canonical(c))
	}
	updates, _ := w.core.Fleet.Replan(w.now, 1, cause)
	maps.Copy(w.blobs, w.core.Resolver.TakeBlobs())
	for _, update := range updates {
		w.plans[update.Plan.Cluster] = update.Plan
	}
}

// try returns the refusal, if there is one. A nil token is an admin's.
func (w *world) try(token *api.TokenSpec, kind contract.Type, data string, extensions ...string) string {
	e := event.New()
	e.SetType(string(kind))
	for _, extension := range extensions {
		name, value, _ := strings.Cut(extension, ":")
		e.SetExtension(name, value)
	}
	e.DataEncoded = []byte(data)
	if token == nil {
		token = w.core.TokenOf("")
	}
	accepted, verdict := w.core.Decide(core.Request{Event: &e, Token: token}, w.now)
	if accepted != nil {
		w.commit(accepted, core.CauseOf(accepted))
	}
	if verdict.Problems == nil {
		return ""
	}
	return fmt.Sprint(verdict.Problems)
}

func (w *world) send(kind contract.Type, data string, extensions ...string) {
	w.t.Helper()
	if refusal := w.try(nil, kind, data, extensions...); refusal != "" {
		w.t.Fatalf("refused: %s", refusal)
	}
}

func join(documents ...string) string { return strings.Join(documents, "\n---\n") }

func (w *world) apply(documents ...string) {
	w.t.Helper()
	w.send(contract.TypeApply, join(documents...))
}

func (w *world) delete(name string) {
	w.t.Helper()
	w.send(contract.TypeDelete, classifier(name, "any=one"))
}

// rename deletes a classifier and applies documents, in one change.
func (w *world) rename(name string, documents ...string) {
	w.t.Helper()
	w.send(contract.TypeLabel, string(wire.Canonical(contract.MetadataEdit{Object: classifierKey(name), Set: map[string]string{"old": "yes"}})))
	w.send(contract.TypeApply, join(documents...), contract.ExtensionPrune+":old=yes")
	if w.core.Catalog.Get(classifierKey(name)) != nil {
		w.t.Fatalf("%s is not pruned", name)
	}
}

// labelEdit takes "key=value" or "key-".
func labelEdit(name, edit string) string {
	body := contract.ClusterLabels{Name: name}
	if key, value, sets := strings.Cut(edit, "="); sets {
		body.Set = map[string]string{key: value}
	} else {
		body.Remove = []string{strings.TrimSuffix(edit, "-")}
	}
	return string(wire.Canonical(body))
}

func (w *world) label(name, edit string) {
	w.t.Helper()
	w.send(contract.TypeClusterLabel, labelEdit(name, edit))
}

// bridge sends some documents as the bridge does, and returns the refusal of any.
func (w *world) bridge(news wire.Sync, documents ...string) string {
	for _, document := range documents {
		encoded, err := yaml.YAMLToJSON([]byte(document))
		w.must(err)
		var head struct {
			Kind     api.Kind
			Metadata struct{ Namespace, Name string }
		}
		w.must(json.Unmarshal(encoded, &head))
		key := api.Key{Kind: head.Kind, Namespace: head.Metadata.Namespace, Name: head.Metadata.Name}
		news.Put = append(news.Put, wire.Mirrored{Key: key, Object: encoded, Origin: wire.Origin{Home: "hub", Content: wire.Sum(encoded)}})
	}
	return w.try(nil, contract.TypeSync, string(wire.Canonical(news)))
}

func (w *world) record(report *wire.Report) {
	w.reports[report.Cluster] = report
	w.commit(w.core.Record(map[api.Key]*wire.Report{report.Cluster: report}, w.now), guard.Cause{})
}

// report sends a cluster's last report again, with an edit.
func (w *world) report(name string, edit func(*wire.Report)) {
	key := clusterKey(name)
	next := wire.Report{Cluster: key, Facts: map[api.Key]wire.Fact{}}
	if last := w.reports[key]; last != nil {
		next.Connection = last.Connection
		maps.Copy(next.Facts, last.Facts)
	}
	next.Incarnation, next.Plan = w.plans[key].Incarnation, w.plans[key].Version
	edit(&next)
	w.record(&next)
}

func (w *world) probe(name, version string) {
	w.report(name, func(r *wire.Report) { r.Connection = wire.Connection{Reachable: true, Version: version} })
}

func (w *world) cut(name string) {
	w.report(name, func(r *wire.Report) { r.Connection.Reachable = false })
}

func (w *world) find(name string, observer api.Key, finding wire.Finding) {
	w.t.Helper()
	query := w.plans[clusterKey(name)].Queries[observer]
	if query == "" {
		w.t.Fatalf("%s is not asked for %s", name, observer)
	}
	w.report(name, func(r *wire.Report) {
		r.Connection.Reachable = true
		r.Facts[observer] = wire.Fact{Query: query, Finding: &finding, Digest: wire.DigestOf(finding)}
	})
}

func (w *world) answer(name, classifier string, matching bool) {
	w.t.Helper()
	w.find(name, classifierKey(classifier), wire.Finding{Matching: matching})
}

// fail has a classifier's script fail, with the last finding in place.
func (w *world) fail(name, classifier string) {
	w.report(name, func(r *wire.Report) {
		fact := r.Facts[classifierKey(classifier)]
		fact.Unknown = "the script has failed"
		r.Facts[classifierKey(classifier)] = fact
	})
}

// wait lets time pass, and wakes the planner only if it has asked for that.
func (w *world) wait(d time.Duration) {
	w.now = w.now.Add(d)
	if next := w.core.Classifiers.NextDeadline(); !next.IsZero() && !next.After(w.now) {
		w.commit(w.core.Record(nil, w.now), guard.Cause{})
	}
}

func (w *world) entry(name string) *catalog.Entry { return w.core.Catalog.Get(clusterKey(name)) }

// labels lists a cluster's labels but for Tender's own, as key=value@owner.
func (w *world) labels(name string) string {
	var listed []string
	entry := w.entry(name)
	for key, value := range entry.Object.GetLabels() {
		if !api.IsKeptLabel(key) {
			listed = append(listed, strings.TrimSuffix(key+"="+value+"@"+entry.Classified.Owners[key].Name, "@"))
		}
	}
	return strings.Join(slices.Sorted(slices.Values(listed)), " ")
}

func (w *world) want(name, labels string) {
	w.t.Helper()
	if got := w.labels(name); got != labels {
		w.t.Fatalf("%s has the labels %q, want %q", name, got, labels)
	}
}

func (w *world) hasDriver(name string) bool {
	job := w.core.Fleet.State.Job(driverKey, clusterKey(name))
	return job != nil && !job.IsLeaving()
}

func (w *world) wantDriver(name string, want bool) {
	w.t.Helper()
	if got := w.hasDriver(name); got != want {
		w.t.Fatalf("%s has the driver: %t, want %t", name, got, want)
	}
}

func (w *world) wantRefusal(refusal, part string) {
	w.t.Helper()
	if !strings.Contains(refusal, part) || part == "" && refusal != "" {
		w.t.Fatalf("the refusal is %q, want %q", refusal, part)
	}
}

// wantNoChange runs some steps, which must store nothing.
func (w *world) wantNoChange(steps func()) {
	w.t.Helper()
	before := len(w.changes)
	steps()
	if len(w.changes) > before {
		w.t.Fatalf("stored %s", w.changes[before])
	}
}
