package patch

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	deployment = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, namespace: shop, labels: {tier: front}}\n"
	pods       = deployment + "spec: {replicas: 1, template: {spec: {containers: [{name: app, image: a, args: [x]}, {name: proxy, image: p}]}}}\n"
	settings   = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\n"
	secret     = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: hunter2}\n"
	widget     = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\n"
)

func objects(t *testing.T, texts ...string) []*unstructured.Unstructured {
	t.Helper()
	docs, err := document.Read("test", []byte(strings.Join(texts, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	all := []*unstructured.Unstructured{}
	for _, doc := range docs {
		all = append(all, &unstructured.Unstructured{Object: doc.Content})
	}
	return all
}

func one(text string, target *api.Target) []Named {
	return []Named{{Source: "patches[0]", Patch: api.Patch{Patch: text, Target: target}}}
}

func TestApply(t *testing.T) {
	all, kind := &api.Target{}, func(kind string) *api.Target { return &api.Target{Kind: kind} }
	for name, c := range map[string]struct {
		given   []string
		patches []Named
		want    []string
	}{
		"containers merge by name": {
			[]string{settings, pods}, one(deployment+"spec: {template: {spec: {containers: [{name: app, image: b}]}}}", nil),
			[]string{settings, strings.Replace(pods, "image: a", "image: b", 1)},
		},
		"an item is deleted": {
			[]string{pods}, one(deployment+"spec: {template: {spec: {containers: [{name: proxy, $patch: delete}]}}}", nil),
			[]string{strings.Replace(pods, ", {name: proxy, image: p}", "", 1)},
		},
		"an object is deleted, and order is kept": {[]string{widget, settings, pods}, one(settings+"$patch: delete", nil), []string{widget, pods}},
		"a target deletes":                        {[]string{widget, pods}, one("$patch: delete\nkind: Any\nmetadata: {name: any}", kind("Widget")), []string{pods}},
		"null drops a field, a custom list is replaced": {
			[]string{widget + "spec: {a: 1, l: [{name: x}]}"}, one(widget+"spec: {a: null, l: [{name: z}]}", nil), []string{widget + "spec: {l: [{name: z}]}"},
		},
		"a map is replaced": {[]string{settings + "data: {a: b}"}, one(settings+"data: {$patch: replace, c: d}", nil), []string{settings + "data: {c: d}"}},
		"a target keeps names": {
			[]string{settings, widget}, one("apiVersion: x/v9\nkind: Any\nmetadata: {name: any, namespace: any}\nextra: 1", all), []string{settings + "extra: 1", widget + "extra: 1"},
		},
		"the patch decides the type":  {[]string{widget + "spec: {a: '1', b: 2}"}, one(widget+"spec: {a: 1, b: '2'}", nil), []string{widget + "spec: {a: 1, b: '2'}"}},
		"several documents":           {[]string{settings, widget}, one(widget+"a: 1\n---\n"+settings+"b: 2", nil), []string{settings + "b: 2", widget + "a: 1"}},
		"another namespace is passed": {[]string{pods}, one(strings.Replace(deployment, "shop", "other", 1)+"a: 1", nil), []string{pods}},
		"an empty patch":              {[]string{pods}, one("# nothing here\n", nil), []string{pods}},
		"JSON operations": {
			[]string{widget + "spec: {l: [a], big: 9007199254740993, gone: 1}", pods},
			one("\ufeff- {op: add, path: /spec/l/-, value: b}\r\n- {op: move, from: /spec/gone, path: /spec/here}\r\n- {op: test, path: /spec/here, value: 1}", kind("Wid.*")),
			[]string{widget + "spec: {l: [a, b], big: 9007199254740993, here: 1}", pods},
		},
		"a first annotation": {
			[]string{settings}, one(`[{"op": "add", "path": "/metadata/annotations/a~1b", "value": "c"}]`, all),
			[]string{"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web, annotations: {a/b: c}}"},
		},
		"absent paths are skipped": {
			[]string{widget + "spec: {l: [], nothing: null, a: 1}"},
			one("[{op: remove, path: /x/z}, {op: remove, path: /spec/l/0}, {op: remove, path: /spec/nothing/a}, {op: remove, path: /spec/a}]", all),
			[]string{widget + "spec: {l: [], nothing: null}"},
		},
		"a later patch sees the earlier": {
			[]string{settings}, append(one("[{op: replace, path: /metadata/name, value: new}]", all), one("a: 1", &api.Target{Name: "new"})...),
			[]string{strings.Replace(settings, "web", "new", 1) + "a: 1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			given := objects(t, c.given...)
			got, err := Apply(given, c.patches, Options{SkipAbsentRemove: true})
			if want := objects(t, c.want...); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %v, %v\nwant %v", got, err, want)
			}
			if !reflect.DeepEqual(given, objects(t, c.given...)) {
				t.Error("the input was changed")
			}
		})
	}
}

func TestApplyErrors(t *testing.T) {
	all := &api.Target{}
	for want, patches := range map[string][]Named{
		"line 2":                         one("a: hunter2\n  b: c", all),
		"a JSON patch needs a target":    one("[{op: remove, path: /a}]", nil),
		"needs a kind and a metadata":    one("a: hunter2", nil),
		"target.name":                    one("a: 1", &api.Target{Name: "("}),
		"operation 2 (line 2): op must":  one("- {op: remove, path: /a}\n- {op: set, path: /a}", all),
		"value is required":              one("[{op: add, path: /a}]", all),
		"from must be a JSON pointer":    one("[{op: copy, from: a.b, path: /a}]", all),
		"remove /a: the path does not":   one("[{op: remove, path: /a}]", all),
		"the object has another value":   one("[{op: test, path: /stringData/password, value: hunter2x}]", all),
		"no kind or no name":             one("[{op: remove, path: /metadata/name}]", all),
		"Secret db: it does not fit":     one("stringData: [hunter2]", all),
		"$patch must be delete, replace": one("stringData: {$patch: hunter2}", all),
		"would be larger than 16 MiB":    one("- {op: add, path: /a, value: ["+strings.Repeat("x", 1<<20)+"]}\n"+strings.Repeat("- {op: copy, from: /a, path: /a/-}\n", 40), all),
	} {
		_, err := Apply(objects(t, secret), patches, Options{})
		if err == nil || !strings.HasPrefix(err.Error(), "patches[0]") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want the source and %q, and no value", err, want)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"yes", "null", "~", "010", "1e3", " a\n b", "2020-01-01", "", "<<"}))
	rapid.Check(t, func(r *rapid.T) {
		given := objects(t, settings)
		want := map[string]any{"k": text.Draw(r, "value"), "other" + text.Draw(r, "key"): "v"}
		given[0].Object["data"] = want
		got, err := Apply(given, append(one("a: 1", &api.Target{}), one("[{op: remove, path: /a}]", &api.Target{})...), Options{})
		if err != nil || !reflect.DeepEqual(got, given) {
			r.Fatalf("got %v, %v, want %q", got, err, want)
		}
	})
}

func TestParse(t *testing.T) {
	want := Named{Source: "s", Patch: api.Patch{Patch: "a: 1\n", Target: &api.Target{Kind: "Pod"}}}
	for _, text := range []string{
		"patch: |\n  a: 1\ntarget: {kind: Pod}", "\ufeff---\r\npatch: |\r\n  a: 1\r\ntarget:\r\n  kind: Pod\r\n", `{"patch": "a: 1\n", "target": {"kind": "Pod"}}`,
	} {
		if got, err := Parse("s", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"": "field patch", "patch: {a: hunter2}": "field patch", "patch: a\ntarget: {knd: Pod}": "target.knd", "patch: a\ntarget: hunter2": "target must be", "patch: a\n b: [": "line 2",
	} {
		if _, err := Parse("source", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), "source") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestMatches(t *testing.T) {
	all := objects(t, pods, settings, "apiVersion: v1\nkind: Namespace\nmetadata: {name: webshop, annotations: {owner: ann}}")
	for target, want := range map[*api.Target]string{
		nil:                                   "Deployment ConfigMap Namespace",
		{Name: "web"}:                         "Deployment ConfigMap",
		{Name: "eb|shop"}:                     "",
		{Kind: "Namespace|ConfigMap"}:         "ConfigMap Namespace",
		{Group: "apps", Version: "v1"}:        "Deployment",
		{Group: "apps", Version: "v2"}:        "",
		{Namespace: "sh.*"}:                   "Deployment",
		{Namespace: "default"}:                "ConfigMap",
		{LabelSelector: "tier notin (front)"}: "ConfigMap Namespace",
		{AnnotationSelector: "owner=ann"}:     "Namespace",
	} {
		var got []string
		for _, o := range all {
			if matches, err := Matches(target, o); err != nil {
				t.Fatal(err)
			} else if matches {
				got = append(got, o.GetKind())
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v: got %q, want %q", target, got, want)
		}
	}
	if matches, err := Matches(&api.Target{LabelSelector: "a in"}, all[0]); matches || err == nil {
		t.Errorf("a bad selector gave %t, %v", matches, err)
	}
}
