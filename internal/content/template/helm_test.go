package template

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"testing"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestRenderValues(t *testing.T) {
	const labels = "toYaml .Cluster.metadata.labels"
	for name, tc := range map[string]struct{ values, want string }{
		"one line":             {"a: {{ .Cluster.kind }}", "a: SveltosCluster"},
		"indent shifts by two": {"a:\n  {{- " + labels + " | nindent 4 }}\nb: 1\n", "a:\n  ring: \"1\"\n  zone: a\nb: 1\n"},
		"two means the top":    {"a: 1\n{{- " + labels + " | nindent 2 }}\n", "a: 1\nring: \"1\"\nzone: a\n"},
		"unindented output":    {"{{ " + labels + " }}\nb: 1\n", "ring: \"1\"\nzone: a\nb: 1\n"},
		"escaped once":         {"a: {{`{{ .Cluster.kind }}`}}\n", "a: SveltosCluster\n"},
		"escaped twice":        {"a: '{{ \"{{`{{ .port }}`}}\" }}'\n", "a: '{{ .port }}'\n"},
		"CRLF":                 {"a:\r\n\r\n  b: {{ 1 }}\r\n", "a:\r\n\r\n  b: 1\r\n"},
		"edits reach pass two": {"{{ $_ := set .Cluster \"kind\" \"x\" }}a: {{`{{ .Cluster.kind }}`}}\n", "a: x\n"},
		"edits are made once":  {"{{ $_ := set .Cluster \"kind\" (print .Cluster.kind 2) -}}\n{{ \"a: 1\\nb: \" }}{{ .Cluster.kind }}\n", "a: 1\nb: SveltosCluster2\n"},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := RenderValues("values", tc.values, testScope()); err != nil || got != tc.want {
				t.Errorf("got %q, %v; want %q", got, err, tc.want)
			}
		})
	}
}

func TestRenderValuesErrors(t *testing.T) {
	_, err := RenderValues("values", "a: 1\n\nb: {{ .Nope }}\n", testScope())
	wantError(t, err, "template values, line 3")

	_, err = RenderValues("values", "a: 1\nb: {{ .MgmtResources.Login.data.braces }}\n", testScope())
	wantError(t, err, "values (second pass), line 2: inline values are rendered twice")
	if strings.Contains(err.Error(), password) {
		t.Errorf("the error shows the password: %v", err)
	}
}

// The oracle takes the long way: it writes the values as a YAML string, renders that and reads it back.
func TestRenderValuesAgreesWithRenderingInsideYAML(t *testing.T) {
	funcs := sprig.TxtFuncMap()
	maps.Copy(funcs, formatFunctions())
	pieces := rapid.SampledFrom([]string{
		"a: {{ .Cluster.kind }}\n",
		"\n",
		"# comment\n",
		"b:\n  {{- toYaml .Cluster.metadata | nindent 4 }}\n",
		"c:\n  d:\n{{- toYaml .Cluster.metadata.labels | nindent 8 }}\n",
		"{{- toYaml .Cluster.metadata.labels | nindent 2 }}\n",
		"e: |\n  {{- \"x\\n y\" | nindent 6 }}\n",
		"f:\n{{- range $k, $v := .Cluster.metadata.labels }}\n- {{ $k }}\n{{- end }}\n",
		"{{ if .Cluster.kind }}\ng: 1\n{{ end }}\n",
	})
	rapid.Check(t, func(t *rapid.T) {
		values := "first: 1\n" + strings.Join(rapid.SliceOfDistinct(pieces, rapid.ID).Draw(t, "pieces"), "")
		wrapped, _ := yaml.Marshal(values)
		var (
			rendered  strings.Builder
			unwrapped string
		)
		if err := template.Must(template.New("").Funcs(funcs).Parse(string(wrapped))).Execute(&rendered, testScope()); err != nil {
			t.Fatal(err)
		}
		if err := yaml.Unmarshal([]byte(rendered.String()), &unwrapped); err != nil {
			t.Fatal(err)
		}
		want, err := yaml.YAMLToJSON([]byte(unwrapped))
		if err != nil {
			t.Fatal(err)
		}
		out, err := RenderValues("values", values, testScope())
		if got, _ := yaml.YAMLToJSON([]byte(out)); err != nil || string(got) != string(want) {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
	})
}

// fill gives every string below v the text, so that a field added to the API is covered without being listed.
func fill(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{text: text}))
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), text)
		}
	default:
	}
}

func TestRenderChartRendersEveryStringButValues(t *testing.T) {
	var entry, want api.HelmChart
	fill(reflect.ValueOf(&entry).Elem(), `{{ getField "Settings" "metadata.name" }}`)
	fill(reflect.ValueOf(&want).Elem(), "s")
	want.Values = entry.Values
	want.SignatureVerification.Provider = entry.SignatureVerification.Provider // Admission takes no template there.
	want.ValuesFrom[0].Path = entry.ValuesFrom[0].Path                         // It is rendered with its source, as every path in a repository is.
	entry.ValuesFrom[0].Name, want.ValuesFrom[0].Name = "{{ .ClusterName }}-{{ .Cluster.metadata.namespace }}", "eu-1-prod"
	before, _ := json.Marshal(entry)

	if got, err := RenderChart(entry, testScope()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
	if after, _ := json.Marshal(entry); string(after) != string(before) {
		t.Errorf("the entry became %s", after)
	}
}

func TestRenderChartRefusesRandomNames(t *testing.T) {
	_, err := RenderChart(api.HelmChart{ReleaseName: "{{ uuidv4 }}", ReleaseNamespace: "{{ 1 }}"}, testScope())
	wantError(t, err, "template releaseName, line 1: uuidv4: random and clock functions cannot be used here")
}
