package template_test

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"strings"
	"testing"
	gotemplate "text/template"

	"github.com/Masterminds/sprig/v3"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/content/template/seal"
)

func awkwardText() *rapid.Generator[string] {
	piece := rapid.SampledFrom([]string{
		"\n", "\r\n", "\n---\n", "---", "...", "-", "- ", ": ", ":", " #", "#", " ", "  ", "\t", `"`, "'", `\`, `\n`, "`", "{{", "}}", "{", "}", "[", "]", ",",
		"{{ .Cluster.metadata.name }}", `{{ fail "evaluated" }}`, "${HOME}", "&a ", "*a", "<<", "!!binary ", "? ", "|", ">", "%", "%s", "@", "=", "~",
		"\nextra: field\n", "\u0085", "\u2028", "\ufeff", "\x00", "\x7f", "é", "😀", "\U0010fe41", "\U0010ff01", "word", "k", "/",
	})
	return rapid.Map(rapid.SliceOfN(piece, 1, 6), func(pieces []string) string { return strings.Join(pieces, "") })
}

func withData(data map[string]any) template.EventScope {
	return template.NewEventScope(nil).WithEvent(map[string]any{"data": data})
}

// deployed takes a text through both stages and the parser, as a copy that is annotated as a template goes.
func deployed(t rapid.TB, text string, data map[string]any) map[string]any {
	out, err := withData(data).Render("event", "{{ $d := .CloudEvent.data }}{{ $x := $d.x }}"+text)
	if err == nil && !template.Has(out) {
		out = seal.Relax(out)
	}
	if err == nil {
		out, err = template.Render("cluster", out, template.Scope{Cluster: map[string]any{"name": "edge"}})
	}
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	content, err := document.ReadMap("output", []byte(out))
	if err != nil {
		t.Fatalf("%s gave %+q: %v", text, out, err)
	}
	return seal.OpenParsed(content)
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestEventTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := awkwardText().Draw(t, "x")
		data := map[string]any{"x": x, "packed": encoded(x), "map": map[string]any{x: x}, "list": []any{x}}
		for text, want := range map[string]any{
			`v: {{ $x }}`:                                         x,
			`v: a {{ $x }} b # {{ $x }}`:                          "a " + x + " b",
			`v: "{{ $x }}"`:                                       x,
			`v: '{{ $x }}'`:                                       x,
			"v:\n  {{ $x }}":                                      x,
			"v: |\n  {{ $x }}":                                    x + "\n",
			"v: >-\n  {{ $x }}":                                   x,
			`v: [{{ $x }}, {a: {{ $x }} }]`:                       []any{x, map[string]any{"a": x}},
			`v: {{ quote $x }}`:                                   x,
			`v: {{ squote $x }}`:                                  x,
			`v: {{ toYaml $x }}`:                                  x,
			`v: {{ toJson $x }}`:                                  x,
			`v: {{ printf "%q" $x }}`:                             x,
			`v: "{{ printf "%40s" $x }}"`:                         fmt.Sprintf("%40s", x),
			`{{ printf "v: {a: %s}" $x }}`:                        map[string]any{"a": x},
			`v: {{ upper $x }}`:                                   strings.ToUpper(x),
			`v: "{{ trim $x }}"`:                                  strings.TrimFunc(x, func(r rune) bool { return strings.ContainsRune(" \t\r\n", r) }),
			`v: "{{ b64enc $x }}"`:                                encoded(x),
			`v: {{ b64dec $d.packed }}`:                           x,
			`v: {{ replace "word" "name" $x }}`:                   strings.ReplaceAll(x, "word", "name"),
			`v: {{ splitList ":" $x | join ":" | quote }}`:        x,
			`v: {{ toJson $d | fromJson | dig "x" "" }}`:          x,
			`v: {{ (toYaml $d | fromYaml).x }}`:                   x,
			`v: {{ default "none" $x }}`:                          x,
			`v: {{ index $d.map (b64dec $d.packed) }}`:            x,
			`v: {{ len $x }}`:                                     int64(len(x)),
			`v: {{ toJson $d.map }}`:                              map[string]any{x: x},
			`v: {{ toYaml $d.map | trimSuffix "\n" | nindent 2}}`: map[string]any{x: x},
			`v: {{ toYaml $d.list | trim | nindent 2 }}`:          []any{x},
			`v: {{ copy $d.map | nindent 2 }}`:                    map[string]any{x: x},
			"v:{{ range $k, $v := $d.map }}\n  {{ $k }}: {{ $v }}{{ end }}": map[string]any{x: x},
			"v: {{ $x }}{{`{{ .Cluster.name }}`}}":                          x + "edge",
			"v: \"{{`{{ b64enc `}}{{ quote $x }}{{` }}`}}\"":                encoded(x),
		} {
			got := deployed(t, "before: 1\n"+text+"\nafter: 2\n", data)
			if want := map[string]any{"before": int64(1), "v": want, "after": int64(2)}; !reflect.DeepEqual(got, want) {
				t.Fatalf("%s\ngot  %#v\nwant %#v", text, got, want)
			}
		}
	})
}

// A file within a manifest is read by a program of the cluster's, so quoting must be right for that too.
func TestQuotedEventTextIsRightInAnEmbeddedFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := awkwardText().Draw(t, "x")
		for _, text := range []string{`{"x": {{ quote $x }}}`, `{{ toJson $d }}`, `{{ toPrettyJson $d | nindent 2 }}`, `{"x": {{ toYaml $x }}}`} {
			file := deployed(t, "file: |\n  "+text+"\n", map[string]any{"x": x})["file"].(string)
			var got map[string]string
			if err := yaml.Unmarshal([]byte(file), &got); err != nil || len(got) != 1 || got["x"] != x {
				t.Fatalf("%s gave %q: %v", text, file, err)
			}
		}
	})
}

func TestAMapInThePlaceOfAStringAddsNoField(t *testing.T) {
	got := deployed(t, "v:\n- {{ $x }}\n- {{ lower (print $x) }}", map[string]any{"x": map[string]any{"a": "", "b": "c"}})
	if want := []any{"map[a: b:c]", "map[a: b:c]"}; !reflect.DeepEqual(got["v"], want) {
		t.Errorf("got %#v", got)
	}
}

// Whatever a function makes of an event's text, the fields around it stay as they are.
func TestNoFunctionLetsEventTextOut(t *testing.T) {
	const attempt = "a\"'\nextra: {{ fail `evaluated` }}\n---\nb: c"
	scope, rendered := withData(map[string]any{"x": attempt}), 0
	for name := range sprig.GenericFuncMap() {
		if strings.HasPrefix(name, "gen") || name == "bcrypt" || name == "htpasswd" {
			continue // Slow, and they give none of their arguments back.
		}
		for _, args := range []string{`$x`, `"a" $x`, `$x "a"`, `1 $x`, `40 $x`, `"a" "b" $x`, `"a" $x "b"`, `0 40 $x`, `(list $x)`, `"" (list $x)`, `(dict "k" $x) "k"`, `(dict $x 1)`} {
			out, err := scope.Render("t", fmt.Sprintf("{{ $x := .CloudEvent.data.x }}{{ %s %s }}", name, args))
			if err != nil {
				continue
			}
			rendered++
			if strings.Contains(out, "\nextra") || strings.Contains(out, "extra:") || strings.Contains(out, "'\n") || template.Has(out) {
				t.Errorf("%s %s gave %q", name, args, out)
			}
		}
	}
	if rendered < 300 {
		t.Errorf("only %d calls rendered", rendered)
	}
}

// sveltos renders as Sveltos does, with nothing sealed.
func sveltos(t rapid.TB, text string, data map[string]any) string {
	funcs := sprig.TxtFuncMap()
	funcs["toYaml"] = func(value any) string {
		out, _ := yaml.Marshal(value)
		return strings.TrimSuffix(string(out), "\n")
	}
	var out strings.Builder
	parsed := gotemplate.Must(gotemplate.New("").Funcs(funcs).Parse(text))
	if err := parsed.Execute(&out, map[string]any{"CloudEvent": map[string]any{"data": data}}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestOrdinaryValuesGiveWhatSveltosGives(t *testing.T) {
	const text = `{{ with .CloudEvent.data }}a: {{ .x }} {{ quote .x }} {{ .n }} {{ .on }} {{ .x | upper | b64enc }} {{ printf "%s-%05.1f" .x .n }}
{{ toYaml . }} {{ toJson . }} {{ trunc 2 .x }} {{ len .x }} {{ if eq .x "a1" }}y{{ end }} {{ .list }} {{ index .list 0 }} {{ index . "none" }}{{ end }}`
	rapid.Check(t, func(t *rapid.T) {
		x := rapid.StringMatching(`-?[a-zA-Z0-9é][a-z0-9_./+-]{0,12}`).Draw(t, "x")
		data := map[string]any{"x": x, "n": rapid.Float64().Draw(t, "n"), "on": true, "list": []any{x, 1.0}}
		if got, err := withData(data).Render("t", text); err != nil || got != sveltos(t, text, data) {
			t.Fatalf("got  %s (%v)\nwant %s", got, err, sveltos(t, text, data))
		}
	})
}

func TestHarmlessPunctuationDeploysWhatSveltosDeploys(t *testing.T) {
	data := map[string]any{"x": "Acme Corp", "image": "registry:5000/app@sha256:ab", "pem": "-----BEGIN-----\nAA==\n-----END-----\n", "labels": map[string]any{"a b": "c d"}}
	for _, text := range []string{
		`v: {{ $x }} {{ $d.image }}`,
		`v: {{ if and (eq $x "Acme Corp") (contains " " $x) (hasKey $d.labels "a b") (lt $x "Acme!") (has $x (list "Acme Corp")) }}1{{ end }}`,
		`v: {{ get $d.labels "a b" }} {{ index $d "labels" "a b" }} {{ dig "labels" "a b" "" $d }} {{ $x | lower | replace " " "-" }} {{ sha256sum $x }}`,
		"v: |\n{{ $d.pem | indent 2 }}\n",
		"v: |-\n{{ $d.pem | indent 2 }}\n",
		"v: |\n  cert: |{{ trim $d.pem | nindent 6 }}\n  other: 1\n",
	} {
		want, err := document.ReadMap("sveltos", []byte(sveltos(t, "{{ $d := .CloudEvent.data }}{{ $x := $d.x }}"+text, data)))
		if got := deployed(t, text, data); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s\ngot  %q\nwant %q (%v)", text, got, want, err)
		}
	}
}

func TestEventTextPassesLaterStagesUnevaluated(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := awkwardText().Draw(t, "x")
		sealed, _ := withData(map[string]any{"x": x}).Render("t", "{{ .CloudEvent.data.x }}")
		values, errValues := template.RenderValues("values", "v: "+sealed+"\nw: {{`{{ 1 }}`}}\n", template.Scope{})
		substituted, errSubstituted := template.Substitute("built", "v: '{{ .X }}'\nw: 1\n", map[string]string{"X": sealed}, template.Scope{})
		if errValues != nil || errSubstituted != nil {
			t.Fatal(errValues, errSubstituted)
		}
		for _, out := range []string{values, substituted} {
			content, err := document.ReadMap("out", []byte(out))
			if err != nil || !reflect.DeepEqual(seal.OpenParsed(content), map[string]any{"v": x, "w": int64(1)}) {
				t.Fatalf("%+q: %v", out, err)
			}
		}
		name, err := withData(map[string]any{"x": x}).RenderName("name", "{{ .CloudEvent.data.x }}")
		if refused := err != nil; refused != template.Has(x) || !refused && name != x {
			t.Fatalf("the name is %q: %v", name, err)
		}
	})
}

func TestACopiedSecretIsOpened(t *testing.T) {
	sealed, binary, own := encoded(seal.Text("p@ss: w")), encoded("\xff"+seal.Text(" ")), encoded("\U0010fe41")
	known := seal.Encoded{}
	known.Add(map[string]any{"text": sealed, "binary": binary})
	got := known.Open(map[string]any{"kind": "Secret", "data": map[string]any{"text": sealed, "binary": binary, "own": own}})
	if want := map[string]any{"text": encoded("p@ss: w"), "binary": binary, "own": own}; !reflect.DeepEqual(got["data"], want) {
		t.Errorf("got %v, want %v", got["data"], want)
	}
}
