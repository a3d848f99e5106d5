package apply

import (
	"maps"
	"reflect"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestMerge(t *testing.T) {
	const port80, port90 = `'k:{"port":80,"protocol":"TCP"}'`, `'k:{"port":90,"protocol":"TCP"}'`
	for name, c := range map[string]struct{ wanted, live, own, others, want string }{
		"a dropped field goes, and others' and defaults stay": {
			"{a: 2}", "{a: 1, b: 1, c: 1, d: 1}", "{f:a: {}, f:b: {}}", "{f:c: {}}", "{a: 2, c: 1, d: 1}"},
		"a shared field stays": {
			"{}", "{a: 1}", "{f:a: {}}", "{f:a: {}}", "{a: 1}"},
		"a struct goes with its defaults": {
			"{}", "{probe: {port: 1, period: 10}}", "{f:probe: {f:port: {}}}", "null", "{}"},
		"a map of entries keeps those that are not the writer's": {
			"{}", "{data: {a: x, b: x}}", "{f:data: {f:a: {}}}", "null", "{data: {b: x}}"},
		"an atomic map is replaced": {
			"{selector: {a: x}}", "{selector: {b: x}}", "{}", "{f:selector: {}}", "{selector: {a: x}}"},
		"an atomic list is replaced": {
			"{args: [a]}", "{args: [b, c]}", "{f:args: {}}", "null", "{args: [a]}"},
		"an item is found by a key that has a default": {
			"{ports: [{port: 80}]}", "{ports: [{port: 90, protocol: TCP}, {port: 80, protocol: TCP, nodePort: 1}]}",
			"{f:ports: {" + port80 + ": {.: {}, f:port: {}}}}", "{f:ports: {" + port90 + ": {.: {}, f:port: {}}}}",
			"{ports: [{port: 80, protocol: TCP, nodePort: 1}, {port: 90, protocol: TCP}]}"},
		"a dropped item goes, though another has a field in it": {
			"{ports: []}", "{ports: [{port: 80, protocol: TCP, name: a}]}",
			"{f:ports: {" + port80 + ": {.: {}, f:port: {}}}}", "{f:ports: {" + port80 + ": {f:name: {}}}}", "{ports: []}"},
		"items that share a key are as wanted": {
			"{env: [{name: A, value: a}, {name: A, value: b}]}", "{env: [{name: A, valueFrom: x}]}", `{f:env: {'k:{"name":"A"}': {}}}`, "null",
			"{env: [{name: A, value: a}, {name: A, value: b}]}"},
		"a set keeps others' values": {
			"{finalizers: [c]}", "{finalizers: [a, b]}", `{f:finalizers: {'v:"a"': {}}}`, `{f:finalizers: {'v:"b"': {}}}`, "{finalizers: [c, b]}"},
	} {
		own, others := parse[fieldSet](t, c.own), parse[fieldSet](t, c.others)
		got := mergeMap(parse[map[string]any](t, c.wanted), parse[map[string]any](t, c.live), claims{own, others, own.plus(others)})
		if want := parse[map[string]any](t, c.want); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestMergeDropsOnlyWhatTheWriterAloneHas(t *testing.T) {
	keys := rapid.SampledFrom([]string{"a", "b", "c", "d"})
	entries := rapid.MapOf(keys, rapid.IntRange(0, 2).AsAny())
	rapid.Check(t, func(t *rapid.T) {
		before, theirs, wanted := entries.Draw(t, "before"), entries.Draw(t, "theirs"), entries.Draw(t, "wanted")
		claimsOf := func(data map[string]any) (set fieldSet) {
			for key := range data {
				set = set.plus(fieldSet{"f:" + key: {}})
			}
			return set
		}
		live, want := maps.Clone(before), maps.Clone(theirs)
		maps.Copy(live, theirs)
		maps.Copy(want, wanted)
		own, others := claimsOf(before), claimsOf(theirs)
		if got := merge(wanted, live, claims{own, others, own.plus(others)}); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestObstacles(t *testing.T) {
	for name, c := range map[string]struct {
		merged, wanted, field string
		cause                 metav1.CauseType
		want                  [][]string
	}{
		"a refused default": {merged: "{spec: {strategy: {type: R, rollingUpdate: {}}}}", wanted: "{spec: {strategy: {type: R}}}",
			field: "spec.strategy.rollingUpdate", want: [][]string{{"/spec/strategy/rollingUpdate"}}},
		"another's item": {merged: "{ports: [{name: a}, {name: a}]}", wanted: "{ports: [{name: a}]}", field: "ports[1].name", want: [][]string{{"/ports/1"}}},
		"each neighbour of a wanted field": {merged: "{env: [{from: x, value: x, z: x}]}", wanted: "{env: [{from: x}]}",
			field: "env[0].from", want: [][]string{{"/env/0/value"}, {"/env/0/z"}}},
		"not a sidecar, for a field deep in it": {merged: "{containers: [{}, {env: [{name: a}]}]}", wanted: "{containers: [{}]}", field: "containers[1].env[0].name"},
		"not a mount whose volume is gone":      {merged: "{mounts: [{name: a}]}", wanted: "{mounts: []}", field: "mounts[0].name", cause: metav1.CauseTypeFieldValueNotFound},
		"not metadata":                          {merged: "{metadata: {finalizers: [a]}}", wanted: "{metadata: {}}", field: "metadata.finalizers"},
	} {
		got := obstacles(parse[map[string]any](t, c.merged), parse[map[string]any](t, c.wanted), []metav1.StatusCause{{Type: c.cause, Field: c.field}})
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
