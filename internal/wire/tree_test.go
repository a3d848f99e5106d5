package wire

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzCanonicalAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add([]byte(`{"b":[1,-1.5,1e21,true,null,[],{}],"a":{"é":"<&>","":"\"\\\n\u2028\u007f"},"B":"plain text"}`), "\xff")
	f.Fuzz(func(t *testing.T, data []byte, text string) {
		read, _ := DecodeUnstructured(data)
		tree := map[string]any{"read": read, text: text, "none": []any(nil), "typed": map[string]string{text: text}, "int": 1}
		if want, err := json.Marshal(tree); err != nil || !bytes.Equal(Canonical(tree), want) {
			t.Errorf("got %s, want %s, %v", Canonical(tree), want, err)
		}
	})
}
