package wire

import (
	"encoding/json"
	"reflect"
	"testing"
)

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
