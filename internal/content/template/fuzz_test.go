package template

import (
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/template/seal"
)

func FuzzRenderKeepsItsScopeToItself(f *testing.F) {
	for _, seed := range []string{
		`{{ $l := getResource "Login" }}{{ range $k, $v := $l.data }}{{ $v | b64enc | printf "%8.3s" }}{{ end }}`,
		`{{ define "a" }}{{ toYaml . | nindent 2 }}{{ end }}{{ template "a" set .Cluster "a" (list 1 2) }}`,
		`{{ setField "Settings" "data.size" 4 }}{{ index .MgmtResources.Login.data "password" | int | add 1 | fail }}`,
		`{{ with .MgmtResources.Login.data.password }}{{ regexReplaceAll . "a" "b" | fromYaml | toJson }}{{ semver . }}{{ end }}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		scope := testScope()
		r := newRun(fullContext(scope))
		r.budget = newBudget(100 * time.Millisecond)
		// With fail, a template's author chooses what to show.
		if _, err := r.render("t", text); err != nil && strings.Contains(err.Error(), password) && !strings.Contains(text, password) && !strings.Contains(text, "fail") {
			t.Errorf("the error shows a Secret: %v", err)
		}
		if !reflect.DeepEqual(scope, testScope()) {
			t.Errorf("the scope has become %v", scope)
		}
	})
}

func FuzzAnEventsTextStaysText(f *testing.F) {
	for _, seed := range []string{"a\nb: c\n---\nkind: X", `{{ fail "x" }}`, `"'\\ # *a &b`, "\u2028\U0010fe0a", "-", "..."} {
		f.Add(seed)
	}
	const manifest = `{"quoted": "{{ .CloudEvent.v }}", 'single': '{{ .CloudEvent.v }}', encoded: {{ toJson .CloudEvent.v }}, plain: x{{ .CloudEvent.v }}x}`
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return // An event's JSON holds no such text.
		}
		rendered, err := NewEventScope(nil).WithEvent(map[string]any{"v": text}).Render("t", manifest)
		if err == nil {
			rendered, err = Render("t", rendered, Scope{})
		}
		if err != nil {
			t.Fatal(err)
		}
		got, err := document.ReadMap("t", []byte(rendered))
		if want := (map[string]any{"quoted": text, "single": text, "encoded": text, "plain": "x" + text + "x"}); err != nil || !reflect.DeepEqual(seal.OpenParsed(got), want) {
			t.Errorf("got %q (%v), want %q", seal.OpenParsed(got), err, want)
		}
	})
}
