package patch

import (
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestExcluded(t *testing.T) {
	o := objects(t, pods)[0]
	got, err := Excluded(o, []api.DriftExclusion{
		{Paths: []string{"/a"}}, {Paths: []string{"/b"}, Target: &api.Target{Kind: "Pod"}}, {Paths: []string{"/c", "/a"}, Target: &api.Target{Name: "web"}},
	})
	if want := []string{"/a", "/c"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
	for _, bad := range []api.DriftExclusion{{Paths: []string{"spec.replicas"}}, {Target: &api.Target{Kind: "("}}} {
		if _, err := Excluded(o, []api.DriftExclusion{bad}); err == nil {
			t.Errorf("%+v passes", bad)
		}
	}
}

func TestKeepDropsWhatLiveLacks(t *testing.T) {
	const given = "{a: {b/c: 1, d~1: 2}, l: [0, 1, {k: 2}, 3, 4, 5, 6, 7, 8, 9, 10]}"
	for want, pointers := range map[string][]string{
		"{a: {}}":                        {"/a/b~1c", "/a/d~01", "/l"},
		"{l: [1, {}, 3, 4, 5, 6, 7, 8]}": {"/a", "/l/0", "/l/10", "/l/2/k", "/l/9", "/l/0"},
		given:                            {"/x/z", "/l/11", "/l/-1", "/l/-", "/l/0/k", "a", ""},
	} {
		o := objects(t, given)[0]
		Keep(o, &unstructured.Unstructured{}, pointers)
		if !reflect.DeepEqual(o, objects(t, want)[0]) {
			t.Errorf("%q: got %v, want %s", pointers, o.Object, want)
		}
	}
}

func TestKeep(t *testing.T) {
	for name, c := range map[string]struct {
		wanted, live, want string
		pointers           []string
	}{
		"live's value":          {"{a: 1, b: 1}", "{a: 2, b: 2}", "{a: 2, b: 1}", []string{"/a"}},
		"live lacks it":         {"{a: {b: 1, c: 1}}", "{z: 1}", "{a: {c: 1}}", []string{"/a/b"}},
		"maps are made":         {"{z: 1}", "{a: {b: {c: 1, d: 2}}}", "{z: 1, a: {b: {c: 1}}}", []string{"/a/b/c"}},
		"inside an item":        {"{l: [{name: a}]}", "{l: [{name: a, ca: x}]}", "{l: [{name: a, ca: x}]}", []string{"/l/0/ca"}},
		"items are added":       {"{l: [a]}", "{l: [b, c, d]}", "{l: [a, c, d]}", []string{"/l/2", "/l/1"}},
		"items are dropped":     {"{l: [a, b, c, d]}", "{l: [x]}", "{l: [a, d]}", []string{"/l/1", "/l/2"}},
		"no half item or list":  {"{l: []}", "{l: [{k: 1}], m: {l: [{k: 1}]}}", "{l: []}", []string{"/l/0/k", "/m/l/0/k"}},
		"a value of other form": {"{a: text}", "{a: {b: 1}}", "{a: text}", []string{"/a/b"}},
	} {
		wanted := objects(t, c.wanted)[0]
		Keep(wanted, objects(t, c.live)[0], c.pointers)
		if !reflect.DeepEqual(wanted, objects(t, c.want)[0]) {
			t.Errorf("%s: got %v, want %s", name, wanted.Object, c.want)
		}
	}
}

func TestKeepSharesNothingWithLive(t *testing.T) {
	wanted, live := objects(t, settings)[0], objects(t, pods)[0]
	Keep(wanted, live, []string{"/spec"})
	Keep(wanted, &unstructured.Unstructured{}, []string{"/spec/replicas"})
	if !reflect.DeepEqual(live, objects(t, pods)[0]) {
		t.Errorf("live became %v", live)
	}
}
