package outbound

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/inbound"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

var (
	web     = api.Key{Kind: api.KindClusterProfile, Name: "web"}
	edge    = api.Key{Kind: api.KindCluster, Namespace: "ns", Name: "edge"}
	summary = catalog.SummaryKey(web, edge)
)

const (
	pause         = "annotations: {" + api.AnnotationPaused + ": x}"
	ofSveltos     = "spec: {clusterName: edge}, metadata: {labels: {" + api.LabelClusterProfileName + ": web}, "
	ofTender      = "spec: {clusterName: edge, profile: ClusterProfile/web}"
	ready         = "status: {conditions: [{type: Ready, status: 'True', reason: Provisioned}]}"
	beingDeleted  = "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z', finalizers: [" + finalizer + "]}"
	stillUnderWay = "status: {conditions: [{type: Ready, status: 'False', reason: Blocked}]}"
)

func object(key api.Key, text string) *management.Object {
	u := &unstructured.Unstructured{}
	encoded, err := yaml.YAMLToJSON([]byte("{kind: " + string(key.Kind) + ", apiVersion: " + key.Kind.APIVersion() + ", " + text + "}"))
	if err != nil || u.UnmarshalJSON(encoded) != nil {
		panic(text)
	}
	u.SetNamespace(key.Namespace)
	u.SetName(key.Name)
	return management.NewObject(u)
}

// takenOver has a stored profile, a cluster that has not answered yet, and Sveltos's summary. Tender lists nothing.
func takenOver() *world {
	w := &world{
		stored: &inbound.Stored{Entries: map[api.Key]*catalog.Entry{}, Notes: map[api.Key]wire.Note{}},
		lists:  management.Lists{}, status: map[api.Key]*management.Object{}, known: map[api.Key]bool{},
	}
	for key, text := range map[api.Key]string{web: "metadata: {finalizers: [" + finalizer + "]}", edge: "", summary: ofSveltos + "}"} {
		w.lists[key.Kind] = management.List{Known: true, Home: management.Home{ID: "here"}, Objects: map[api.Key]*management.Object{key: object(key, text)}}
		if key != summary {
			w.stored.Entries[key] = &catalog.Entry{Object: api.New(key.Kind), Memory: wire.Memory{Origin: &wire.Origin{Content: w.lists.Get(key).Content}}}
		}
	}
	return w
}

func (w *world) set(key api.Key, text string) { w.lists[key.Kind].Objects[key] = object(key, text) }

func (w *world) probe() { w.stored.Entries[edge].Object.(*api.Cluster).Status.Version = "v1" }

func (w *world) describe() string {
	var words []string
	for _, next := range slices.Concat(w.reportWrites(), w.ownerWrites(time.Now())) {
		for word, so := range map[string]bool{
			"create": next.live == nil, "update": next.live != nil && next.object != nil, "delete": next.remove, readyOf(next.status).Reason: next.status != nil,
		} {
			if so {
				words = append(words, next.key.Name+":"+word)
			}
		}
	}
	for _, edit := range w.pauseEdits() {
		words = append(words, map[bool]string{true: "pause", false: "resume"}[edit.Set != nil])
	}
	slices.Sort(words)
	return strings.ReplaceAll(strings.Join(words, " "), summary.Name, "summary")
}

func TestWrites(t *testing.T) {
	list := func(w *world) { w.status[summary] = object(summary, ofTender+", "+ready) }
	for name, c := range map[string]struct {
		change func(*world)
		want   string
	}{
		"a summary outlives the wait for the first probe": {func(*world) {}, ""},
		"and goes if the profile does not match":          {(*world).probe, "summary:delete"},
		"but not ahead of the profile's last edit":        {func(w *world) { w.probe(); w.stored.Origin(web).Content = "old" }, ""},
		"nor if the profile is refused":                   {func(w *world) { w.probe(); w.stored.Notes[web] = wire.Note{Refused: true} }, ""},
		"nor if the clusters cannot be read":              {func(w *world) { delete(w.stored.Entries, edge); w.lists[edge.Kind] = management.List{} }, ""},
		"a summary is adopted":                            {list, "summary:Provisioned summary:update"},
		"a summary reappears":                             {func(w *world) { list(w); clear(w.lists[summary.Kind].Objects) }, "summary:Provisioned summary:create"},
		"but not without its profile":                     {func(w *world) { list(w); clear(w.lists[summary.Kind].Objects); clear(w.lists[web.Kind].Objects) }, ""},
		"another's cluster":                               {func(w *world) { list(w); w.scope.Selector = labels.SelectorFromSet(labels.Set{"a": "b"}) }, ""},
		"a user's pause":                                  {func(w *world) { list(w); w.set(summary, ofSveltos+pause+"}") }, "pause summary:Provisioned summary:update"},
		"an inherited pause": {func(w *world) {
			list(w)
			w.set(summary, ofSveltos+pause+"}")
			w.set(web, "metadata: {finalizers: ["+finalizer+"], "+pause+"}")
		}, "summary:Provisioned summary:update"},
		"a profile's status":             {func(w *world) { w.status[web] = object(web, ready) }, "web:Provisioned"},
		"is not that of an earlier spec": {func(w *world) { w.status[web], w.stored.Origin(web).Content = object(web, ready), "old" }, ""},
		"no cluster matches, but one is on its way": {func(w *world) {
			w.status[web] = object(web, "status: {conditions: [{type: Ready, status: 'True', reason: NoClusters}]}")
			delete(w.stored.Entries, edge)
		}, ""},
		"a paused summary outlives a deletion in the foreground": {func(w *world) {
			list(w)
			clear(w.lists[summary.Kind].Objects)
			w.set(web, beingDeleted)
			w.stored.Entries[summary] = &catalog.Entry{Object: object(summary, "metadata: {"+pause+"}")}
		}, "summary:Provisioned summary:create web:Removing"},
		"a deletion is not sent yet": {func(w *world) { w.set(web, beingDeleted) }, "web:Removing"},
		"a withdrawal is under way": {func(w *world) {
			w.set(web, beingDeleted)
			delete(w.stored.Entries, web)
			w.status[summary] = object(summary, ofTender+", "+stillUnderWay)
			w.deployed = map[api.Key]bool{web: true}
		}, "summary:Blocked web:Removing"},
		"a withdrawal is over": {func(w *world) { w.set(web, beingDeleted); delete(w.stored.Entries, web) }, "summary:delete web:update"},
	} {
		t.Run(name, func(t *testing.T) {
			w := takenOver()
			c.change(w)
			if w.describe() != c.want {
				t.Errorf("got %q, want %q", w.describe(), c.want)
			}
		})
	}
}

func TestPace(t *testing.T) {
	then := time.Now()
	next := func(status string) write {
		return write{live: object(web, "metadata: {resourceVersion: '2'}, "+stillUnderWay), status: statusOf(object(web, status))}
	}
	for name, c := range map[string]struct {
		last  attempt
		write write
		wait  time.Duration
		ever  bool
	}{
		"an end is written at once":        {attempt{time: then}, next(ready), 0, true},
		"progress waits":                   {attempt{time: then}, next(strings.Replace(stillUnderWay, "Blocked", "Provisioning", 1)), progressInterval, true},
		"the watch is behind":              {attempt{time: then, replaced: []string{"2"}}, next(ready), watchLag, true},
		"the server prunes what was given": {attempt{time: then, wanted: next(ready).digest(), result: "2"}, next(ready), 0, false},
	} {
		if at, ever := c.last.earliest(c.write); max(0, at.Sub(then)) != c.wait || ever != c.ever {
			t.Errorf("%s: got %v, %t", name, at.Sub(then), ever)
		}
	}
}
