package document_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/content/document"
)

func contentsAsJSON(t *testing.T, docs []document.Document) string {
	t.Helper()
	var text strings.Builder
	for _, doc := range docs {
		if err := json.NewEncoder(&text).Encode(doc.Content); err != nil {
			t.Fatalf("what was read has no JSON form: %v", err)
		}
	}
	return text.String()
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"a: &x {b: [1, 2.5, yes, ~, 0x1f, 2001-01-01]}\n---\n<<: {c: !!binary aGk=}\nd: |\n  text\n",
		"kind: List\nitems:\n- &a {kind: A}\n- *a\n- 'kind: B'\n", `[{"a":"\ud83d\ude00"}] {"b":1e3}`, "%YAML 1.2\n---\n? 1\n: !!str .inf\n", "\xff\xfea\x00:\x00 \x001\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		docs, err := document.Read("f", data)
		if err != nil {
			return
		}
		want := contentsAsJSON(t, docs)
		text, _ := document.Text(data)
		again, err := document.Read("f", []byte("\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n")))
		if got := contentsAsJSON(t, again); err != nil || got != want {
			t.Errorf("saved on Windows it reads as %s (%v), and not as %s", got, err, want)
		}
		for _, doc := range docs {
			want := contentsAsJSON(t, []document.Document{doc})
			content, err := document.ReadMap("f", []byte(want))
			if got := contentsAsJSON(t, []document.Document{{Content: content}}); err != nil || got != want {
				t.Errorf("as JSON it reads as %s (%v), and not as %s", got, err, want)
			}
		}
	})
}
