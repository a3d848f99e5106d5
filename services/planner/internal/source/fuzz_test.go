package source

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"go.yaml.in/yaml/v3"
)

func FuzzAnIndexInPiecesIsTheWholeOne(f *testing.F) {
	f.Add([]byte("apiVersion: v1\nentries:\n  a:\n  - version: 1.0.0\n    urls: [a.tgz]\n    description: |\n      text\n  # note\n  - version: '2'\n  b:\n    - {version: 3, digest: d}\ngenerated: x\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, ok := parseInPieces(data)
		var whole struct{ Entries index }
		if !ok || yaml.Unmarshal(data, &whole) != nil {
			return
		}
		same := func(a, b []indexEntry) bool {
			return slices.EqualFunc(a, b, func(a, b indexEntry) bool { return reflect.DeepEqual(a, b) })
		}
		if !maps.EqualFunc(got, whole.Entries, same) {
			t.Errorf("got %v, want %v", got, whole.Entries)
		}
	})
}
