package inbound

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

var (
	here       = management.Home{ID: "here"}
	web        = api.Key{Kind: api.KindClusterProfile, Name: "web"}
	content    = api.Key{Kind: api.KindConfigMap, Namespace: "ns", Name: "content"}
	edge       = api.Key{Kind: api.KindCluster, Namespace: "ns", Name: "edge"}
	edgeSecret = kubeconfigSecret(edge, "")
	capi       = api.Key{Kind: api.KindCAPICluster, Namespace: "ns", Name: "capi"}
)

const deleting = "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}"

func object(key api.Key, text string) *management.Object {
	u := &unstructured.Unstructured{Object: map[string]any{}}
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &u.Object); err != nil {
		panic(err)
	}
	u.SetAPIVersion(key.Kind.APIVersion())
	u.SetKind(string(key.Kind))
	u.SetNamespace(key.Namespace)
	u.SetName(key.Name)
	return management.NewObject(u)
}

// inSync has a profile, the ConfigMap that it needs, a cluster and its Secret on both sides.
func inSync() *world {
	w := &world{
		stored: &Stored{Planned: true, Entries: map[api.Key]*catalog.Entry{}, Notes: map[api.Key]wire.Note{}, Needs: []api.Key{content}},
		lists:  management.Lists{}, found: map[management.Ref]management.Found{},
	}
	for _, kind := range []api.Kind{web.Kind, edge.Kind, capi.Kind} {
		w.lists[kind] = management.List{Known: true, Home: here, Objects: map[api.Key]*management.Object{}}
	}
	for _, key := range []api.Key{web, content, edge, edgeSecret} {
		w.set(key, "")
		w.store(key, "")
	}
	return w
}

func (w *world) set(key api.Key, text string) {
	if list, listed := w.lists[key.Kind]; listed {
		list.Objects[key] = object(key, text)
	} else {
		w.found[management.RefTo(key)] = management.Found{Known: true, Home: here, Object: object(key, text)}
	}
}

func (w *world) store(key api.Key, text string) *catalog.Entry {
	live := object(key, text)
	stored, err := api.Decode(wire.Canonical(live.Object))
	if err != nil {
		panic(err)
	}
	w.stored.Entries[key] = &catalog.Entry{Object: stored, Memory: wire.Memory{Origin: new(putStep(key, live, here.ID).origin)}}
	return w.stored.Entries[key]
}

// lose makes the object absent from a home, or unknown.
func (w *world) lose(key api.Key, known bool, home management.Home) {
	if _, listed := w.lists[key.Kind]; listed {
		w.lists[key.Kind] = management.List{Known: known, Home: home}
	} else {
		w.found[management.RefTo(key)] = management.Found{Known: known, Home: home}
	}
}

func describe(steps []step) string {
	lines := make([]string, len(steps))
	for i, s := range steps {
		lines[i] = fmt.Sprint([]string{put: "put ", absent: "absent ", drop: "drop "}[s.action], s.key.Name,
			[]string{awaited: " now", edit: "", removal: " slowly", cleanup: " some time"}[s.urgency])
	}
	return strings.Join(lines, ", ")
}

func TestDifference(t *testing.T) {
	const paused = "metadata: {annotations: {" + api.AnnotationProfilePaused + ": x}, deletionTimestamp: '2026-01-01T00:00:00Z'}"
	const initialised = "spec: {infrastructureRef: {apiGroup: x, kind: Toy, name: toy}}, status: {conditions: [{type: ControlPlaneInitialized, status: 'True'}]}"
	toy, _ := partOf(object(capi, initialised), infrastructureRef)
	register := func(w *world) { w.register, w.kubeconfig = true, []byte("own") }
	for name, c := range map[string]struct {
		change func(*world)
		want   string
	}{
		"nothing changed":              {func(*world) {}, ""},
		"status and finalizers":        {func(w *world) { w.set(web, "metadata: {finalizers: [a], resourceVersion: '9'}, status: {a: b}") }, ""},
		"an edit":                      {func(w *world) { w.set(web, "spec: {tier: 1}"); w.set(content, "data: {a: b}") }, "put web, put content"},
		"the same in a new home":       {func(w *world) { w.stored.Origin(web).Home = "old" }, "put web"},
		"a deletion":                   {func(w *world) { w.set(web, deleting) }, "drop web slowly"},
		"a deletion that was not seen": {func(w *world) { w.lose(web, true, here) }, "drop web slowly"},
		"a deletion in a new home":     {func(w *world) { w.set(web, deleting); w.stored.Origin(web).Home = "old" }, "drop web slowly"},
		"a deletion while paused":      {func(w *world) { w.set(web, paused); w.store(web, paused) }, ""},
		"the end of that pause":        {func(w *world) { w.set(web, deleting); w.store(web, paused) }, "put web"},
		"a last wish to leave all":     {func(w *world) { w.set(web, deleting+", spec: {stopMatchingBehavior: LeavePolicies}") }, "put web"},
		"the command line's own":       {func(w *world) { w.lose(web, true, here); w.stored.Entries[web].Origin = nil }, ""},
		"a refused profile goes": {func(w *world) {
			w.lose(web, true, here)
			delete(w.stored.Entries, web)
			w.stored.Notes[web] = wire.Note{Refused: true}
		}, "drop web slowly"},
		"a new need":            {func(w *world) { delete(w.stored.Entries, content) }, "put content now"},
		"a new need is absent":  {func(w *world) { delete(w.stored.Entries, content); w.lose(content, true, here) }, "absent content now"},
		"a new need fails":      {func(w *world) { delete(w.stored.Entries, content); w.lose(content, false, here) }, ""},
		"a reference goes":      {func(w *world) { w.lose(content, true, here) }, "absent content slowly"},
		"a need ends":           {func(w *world) { w.stored.Needs = nil }, "drop content some time"},
		"needs are not in yet":  {func(w *world) { w.stored.Needs, w.stored.Planned = nil, false }, ""},
		"a kubeconfig goes":     {func(w *world) { w.lose(edgeSecret, true, here) }, "drop edge-sveltos-kubeconfig slowly"},
		"a cluster is not ours": {func(w *world) { w.scope.Selector = labels.SelectorFromSet(labels.Set{"a": "b"}) }, "drop edge slowly"},
		"a refused reference goes": {func(w *world) {
			delete(w.stored.Entries, content)
			w.lose(content, true, here)
			w.stored.Notes[content] = wire.Note{Refused: true}
		}, "absent content now"},
		"no control plane yet": {func(w *world) { w.set(capi, ""); w.set(kubeconfigSecret(capi, ""), "") }, ""},
		"a part is unread":     {func(w *world) { w.set(capi, initialised); w.lose(kubeconfigSecret(capi, ""), true, here) }, ""},
		"a control plane": {func(w *world) {
			w.set(capi, initialised)
			w.set(kubeconfigSecret(capi, ""), "")
			w.found[toy] = management.Found{Known: true}
		}, "put capi, put capi-kubeconfig"},
		"not onboarded":           {func(w *world) { w.set(capi, initialised); w.set(kubeconfigSecret(capi, ""), ""); w.scope.Onboard = "a" }, ""},
		"registration":            {register, "put mgmt-sveltos-kubeconfig, put mgmt"},
		"a stranded mgmt is kept": {func(w *world) { register(w); w.store(api.ManagementCluster(), "").Origin.Home = "old" }, ""},
		"registration ends":       {func(w *world) { w.store(api.ManagementCluster(), "").Origin.Home = bridgeHome }, "drop mgmt some time"},
	} {
		t.Run(name, func(t *testing.T) {
			w := inSync()
			c.change(w)
			if describe(w.difference()) != c.want {
				t.Errorf("got %q, want %q", describe(w.difference()), c.want)
			}
		})
	}
}

func TestNoFaultRemovesAnything(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := inSync()
		for _, key := range []api.Key{web, content, edge, edgeSecret} {
			switch rapid.SampledFrom([]string{"none", "unread", "rebuilt", "no CRD", "CRD going", "CRD taking it"}).Draw(t, key.Name) {
			case "unread":
				w.lose(key, false, here)
			case "rebuilt":
				w.lose(key, true, management.Home{ID: "new"})
			case "no CRD":
				w.lose(key, true, management.Home{})
			case "CRD going":
				w.lose(key, true, management.Home{ID: here.ID, Deleting: true})
			case "CRD taking it":
				if list, listed := w.lists[key.Kind]; listed {
					list.Home.Deleting, list.Objects[key] = true, object(key, deleting)
					w.lists[key.Kind] = list
				}
			}
		}
		if steps := w.difference(); len(steps) > 0 {
			t.Fatal(describe(steps))
		}
	})
}

func TestHalfOfACommitIsNotSent(t *testing.T) {
	for _, unread := range []api.Key{edge, content} {
		w := inSync()
		w.set(web, "spec: {clusterSelector: {matchLabels: {env: new}}}")
		whole := describe(w.sendable(w.difference()))
		w.lose(unread, false, here)
		if whole != "put web" || len(w.sendable(w.difference())) > 0 {
			t.Errorf("got %q, and without %s %q", whole, unread, describe(w.sendable(w.difference())))
		}
	}
}

func TestAPauseGoesWithTheEditThatItHoldsBack(t *testing.T) {
	w, key := inSync(), catalog.SummaryKey(web, edge)
	summary := object(key, "metadata: {annotations: {"+api.AnnotationPaused+": x}}, spec: {clusterName: edge, profile: ClusterProfile/web}")
	w.reports = management.Lists{key.Kind: {Known: true, Objects: map[api.Key]*management.Object{key: summary}}}
	w.set(web, "spec: {tier: 1}")
	if !slices.Equal(w.newPauses(w.difference()), []api.Key{key}) {
		t.Errorf("got %v", w.newPauses(w.difference()))
	}
}

func TestARotatedTokenIsSentAgain(t *testing.T) {
	w := inSync()
	w.register, w.kubeconfig = true, []byte("first")
	for _, s := range w.difference() {
		w.store(s.key, "").Origin = &s.origin
	}
	w.lose(kubeconfigSecret(api.ManagementCluster(), ""), true, here)
	same := describe(w.difference())
	w.kubeconfig = []byte("second")
	if same != "" || describe(w.difference()) != "put mgmt-sveltos-kubeconfig" {
		t.Errorf("got %q and then %q", same, describe(w.difference()))
	}
}

func TestARenewalOverwritesNoEdit(t *testing.T) {
	w := inSync()
	entry := w.stored.Entries[edgeSecret]
	entry.Renewed, entry.Object.(*corev1.Secret).Data = &wire.Renewed{Key: "new"}, map[string][]byte{"new": []byte("a")}
	if secrets := w.renewals(); len(secrets) != 1 || fmt.Sprint(secrets[0].Object["data"]) != "map[new:YQ==]" {
		t.Errorf("got %v", secrets)
	}
	w.set(edgeSecret, "data: {new: Yg==}")
	if len(w.renewals()) > 0 {
		t.Error("the user's edit would be overwritten")
	}
}

func TestARefusalIsSentAgainOnlyAfterAChange(t *testing.T) {
	w := inSync()
	w.set(web, "spec: {tier: 0}")
	refusals := Refusals{}.after(w.difference(), []contract.Problem{{Object: web, Field: "spec.tier", Message: "is low"}}, 7)
	for number, want := range map[api.ChangeNumber]string{7: "", 8: "put web some time"} {
		if open, holding := refusals.filter(w.difference(), number); describe(open) != want || holding[web].Message() != "spec.tier: is low" {
			t.Errorf("at change %d: got %q and %v", number, describe(open), holding)
		}
	}
	w.set(web, "spec: {tier: 1}")
	if open, holding := refusals.filter(w.difference(), 7); describe(open) != "put web" || len(holding) > 0 {
		t.Errorf("after an edit: got %q and %v", describe(open), holding)
	}
}

func TestWhatThePlannerIgnoresIsNotSentAgain(t *testing.T) {
	w := inSync()
	w.lose(content, true, here)
	steps := w.difference()
	if open, holding := (Refusals{}).after(steps, withIgnored(nil, steps), 7).filter(steps, 7); len(open) > 0 || holding[content].Message() == "" {
		t.Errorf("got %q and %v", describe(open), holding)
	}
}

func TestWhatIsUnreadIsReported(t *testing.T) {
	w, denied := inSync(), errors.New("forbidden")
	if failures, complete := w.unread(); !complete || failures != nil {
		t.Errorf("got %v, %t", failures, complete)
	}
	w.found[management.RefTo(content)] = management.Found{Err: denied}
	if failures, complete := w.unread(); complete || !slices.Equal(failures, []error{denied}) {
		t.Errorf("got %v, %t", failures, complete)
	}
}
