package wire

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

func FuzzDecodeUnstructuredAgreesWithKubernetes(f *testing.F) {
	for _, seed := range []string{
		`{}`, `null`, ``, `[]`, `1`, `{"a":1} {}`, `{"a":`, `{"a":[1,}`, `{"a":1,"a":{"b":null}}`, "{\"\xff\":\"\\ud800\\u00e9\"}",
		`{"n":[0,-0,1.0,1e3,9223372036854775807,9223372036854775808,-1.5],"e":[],"m":{},"t":true,"f":false}`, `{"n":1e999}`,
		`{"deep":` + strings.Repeat("[", 20_000),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want map[string]any
		refusal := kjson.Unmarshal(data, &want)
		got, err := DecodeUnstructured(data)
		if (err == nil) != (refusal == nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %#v, %v; Kubernetes has %#v, %v", data, got, err, want, refusal)
		}
	})
}

func FuzzDecodeAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`{"cluster":"SveltosCluster default/a","state":"Failed","time":"2026-01-01T00:00:00.5Z","objects":[{"kind":"Secret","name":"\u003c"}],"later":{"x":[1]}}`,
		`{"STATE":"Pending","attempts":1,"attempts":2,"release":null,"objects":[]}`, `{"attempts":"1"}`, `{"attempts":1.5}`, `{} x`, "{\"message\":\"\xff\"}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want Outcome
		refusal := json.Unmarshal(data, &want)
		got, err := Decode[Outcome](data)
		if (err == nil) != (refusal == nil) || err == nil && !reflect.DeepEqual(*got, want) {
			t.Errorf("%q gives %+v, %v; the standard library has %+v, %v", data, got, err, want, refusal)
		}
	})
}
