package document_test

import (
	"testing"

	"github.com/tenderfleet/tender/internal/content/document"
)

func TestEmpty(t *testing.T) {
	for text, want := range map[string]bool{
		"":                                   true,
		"\uFEFF# Its name.\r\n--- # End\r\n": true,
		"\xff\xfe\r\x00\n\x00":               true,
		"null\n":                             true,
		"apiVersion: v1\nitems: []\nkind: List\nmetadata:\n  resourceVersion: \"\"\n": true,
		`{"apiVersion": "v1", "kind": "List", "items": []}`:                           true,

		"kind: ConfigMap\nmetadata: {name: a}":   false,
		"{kind: 'A#', metadata: {name: hidden}}": false,
		"# {{ template \"objects\" }}":           false,
		"Error: no such chart":                   false,
		"[unclosed":                              false,
	} {
		if got := document.Empty([]byte(text)); got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}
