package patch

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/pkg/api"
)

func fuzzedObject() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"name": "a", "labels": map[string]any{"a/b": "c"}},
		"spec": map[string]any{"containers": []any{map[string]any{"name": "a", "args": []any{"x", "y"}}, map[string]any{"name": "b"}}},
	}}
}

func FuzzApplyLeavesItsInputAlone(f *testing.F) {
	for _, seed := range []string{
		"- {op: add, path: /spec/containers/-, value: {name: c}}\n- {op: move, from: /spec/containers/0, path: /a}\n- {op: test, path: /a/name, value: a}",
		"- {op: remove, path: /metadata/labels/a~1b}\n- {op: copy, from: /spec, path: ''}\n- {op: replace, path: /containers, value: null}",
		"{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, $patch: delete}, {name: c}]}}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		object := fuzzedObject()
		patched, _ := Apply([]*unstructured.Unstructured{object}, []Named{{Patch: api.Patch{Patch: text, Target: &api.Target{Kind: "Pod"}}}}, Options{SkipAbsentRemove: true})
		if _, err := json.Marshal(patched); err != nil || !reflect.DeepEqual(object, fuzzedObject()) {
			t.Errorf("the input has become %v (%v)", object, err)
		}
	})
}

func FuzzExclusionsChangeNothingBetweenEquals(f *testing.F) {
	f.Add("/spec/containers/1 /spec/containers/0/args/0 /metadata/labels/a~1b /absent/0")
	f.Fuzz(func(t *testing.T, text string) {
		pointers, err := Excluded(fuzzedObject(), []api.DriftExclusion{{Paths: strings.Fields(text)}})
		if err != nil {
			return
		}
		wanted := fuzzedObject()
		Keep(wanted, fuzzedObject(), pointers)
		if !reflect.DeepEqual(wanted, fuzzedObject()) {
			t.Errorf("keeping what is equal gives %v", wanted)
		}
	})
}
