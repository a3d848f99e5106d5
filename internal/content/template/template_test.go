package template

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Masterminds/sprig/v3"

	"github.com/tenderfleet/tender/internal/limits"
)

const password = "hunter2"

func testScope() Scope {
	return Scope{
		Cluster: map[string]any{
			"kind":     "SveltosCluster",
			"metadata": map[string]any{"name": "eu-1", "namespace": "prod", "labels": map[string]any{"zone": "a", "ring": "1"}},
		},
		Resources: map[string]map[string]any{
			"Settings": {
				"metadata": map[string]any{"name": "s", "uid": "u", "resourceVersion": "7", "managedFields": []any{}},
				"data":     map[string]any{"size": int64(3)},
			},
			"Login": {"data": map[string]any{"password": password, "braces": "{{ " + password + " }}"}},
		},
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestRender(t *testing.T) {
	for text, want := range map[string]string{
		`no action }}`: "no action }}",
		`{{ .Cluster.metadata.labels.zone | upper }} <&>`:                               "A <&>",
		`{{ index .Cluster.metadata.labels "x" }}`:                                      "<no value>",
		`{{ index .Cluster.metadata.labels "x" | default "d" }}`:                        "d",
		`{{ dig "spec" "x" "d" .Cluster }} {{ hasKey .Cluster "kind" }}`:                "d true",
		`{{ if or .InfrastructureProvider .KubeadmControlPlane }}y{{ else }}n{{ end }}`: "n",
		`{{ (index .MgmtResources "Settings").metadata.uid }}`:                          "u",
		`{{ index .MgmtResources "Absent" "data" }}`:                                    "<no value>",
		"{{`{{ .port }}`}}":          "{{ .port }}",
		`{{/* only a comment */}}`:   "",
		`{{ define "a" }}x{{ end }}`: "",
		`{{ define "a" }}<{{ . }}>{{ end }}{{ range 150 }}{{ template "b" }}{{ end }}{{ template "a" 1 }}{{ define "b" }}{{ end }}`: "<1>",
		`{{ range $i := until 9 }}{{ if eq $i 1 }}{{ continue }}{{ end }}{{ if $i | eq 3 }}{{ break }}{{ end }}{{ $i }}{{ end }}`:   "02",
		`{{ eq (index .Cluster "x") nil }} {{ ne .Cluster.kind "a" }} {{ eq 1 2 1 }}`:                                               "true true true",
		`{{ keys .Cluster.metadata.labels }} {{ values .Cluster.metadata.labels }}`:                                                 "[ring zone] [1 a]",
		`{{ printf "%03d %[1]d %s" 7 "x" }} {{ seq 3 }} {{ slice (list 1 2 3) 1 }}`:                                                 "007 7 x 1 2 3 [2 3]",
		`{{ (semver "1.2.3").Minor }} {{ regexReplaceAll "a(.)" "abac" "$1" }}`:                                                     "2 bc",
		`{{ mustMergeOverwrite (dict "a" 1) (dict "a" 2) }} {{ merge (dict "a" 1) (dict "a" 2 "b" 3) }}`:                            "map[a:2] map[a:1 b:3]",
		`{{ len (randAlpha 5) }}`: "5",

		`{{ toYaml .Cluster.metadata.labels }}|`:                        "ring: \"1\"\nzone: a|",
		`{{ toJson .Cluster.metadata.labels }}`:                         `{"ring":"1","zone":"a"}`,
		`{{ toToml (dict "a" 1) }}`:                                     "a = 1\n",
		`{{ (fromYaml "a: &x 1\nb: *x").b }}{{ (fromToml "a=2").a }}`:   "12",
		`{{ fromYamlArray "[a]" }}{{ fromJsonArray "[1]" }}`:            "[a][1]",
		`{{ keys (fromYaml "[") (fromJson "[") (fromToml "[") }}`:       "[Error Error Error]",
		`{{ len (fromYamlArray "a: b") }}{{ len (fromJsonArray "{") }}`: "11",

		`{{ copy "Settings" }}`:                                      "data:\n  size: 3\nmetadata:\n  name: s",
		`{{ getField "Settings" "data.size" | typeOf }}`:             "int64",
		`{{ setField "Settings" "a.b" 3 }}`:                          "a:\n  b: 3\ndata:\n  size: 3\nmetadata:\n  name: s",
		`{{ removeField "Settings" "data" }}`:                        "metadata:\n  name: s",
		`{{ if getResource "Absent" }}y{{ end }}{{ copy "Absent" }}`: "",
		`{{ getField "Absent" "a" }}{{ getField "Settings" "data.size.x" }}{{ setField "Absent" "a" 1 }}{{ removeField "Absent" "a" }}`: "",
		`{{ setField "Settings" "data.size.x" 1 }}{{ len (chainSetField (getResource "Settings") "data.size.x" 1) }}`:                   "0",
		`{{ $o := chainSetField (getResource "Settings") "metadata.name" "t" }}{{ toJson (chainRemoveField $o "data") }}`:               `{"metadata":{"name":"t"}}`,
		`{{ $_ := setField "Settings" "data.size" "big" }}{{ .MgmtResources.Settings.data.size }}`:                                      "big",
		`{{ $_ := set (getField "Settings" "data") "size" 9 }}{{ getField "Settings" "data.size" }}`:                                    "3",
	} {
		if got, err := Render("t", text, testScope()); err != nil || got != want {
			t.Errorf("%s\ngot %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestErrorsGiveTheLineAndNoData(t *testing.T) {
	for action, want := range map[string]string{
		`{{ .Cluster.metadata.labels.x | default "d" }}`: `.Cluster.metadata.labels.x: map has no entry for key "x"`,
		`{{ .ClusterName }}`:                             `no entry for key "ClusterName"`,
		`{{ include "x" . }}`:                            `function "include" is not defined`,
		`{{ _leave }}`:                                   `function "_leave" is not defined`,
		`{{ if }}`:                                       "missing value for if",
		`{{ template "x" }}`:                             `template "x" not defined`,
		`{{ env "HOME" }}`:                               "env: templates cannot read the host's",
		`{{ expandenv "$HOME" }}`:                        "expandenv: templates cannot read the host's",
		`{{ getHostByName "localhost" }}`:                "getHostByName: templates cannot read the host's",
		`{{ fail "needs a zone" }}`:                      "fail: needs a zone",
		`{{ fail $p }}`:                                  "computed message is not shown",
		`{{ range $p }}{{ end }}`:                        "range needs a list",
		`{{ range $a, $b := len $p }}{{ end }}`:          "only one variable",
		`{{ eq .MgmtResources .MgmtResources }}`:         "eq: lists and maps cannot be compared",
		`{{ eq (list $p) .MgmtResources }}`:              "eq: lists and maps cannot be compared",
		`{{ lt $p 1 }}`:                                  "incompatible types",
		`{{ index (list) (len $p) }}`:                    "index: index out of range",
		`{{ mustToDate "2006" $p }}`:                     "mustToDate: an argument is not valid",
		`{{ regexFind (print "(" $p) "" }}`:              "regexFind: an argument is not valid",
		`{{ urlParse (print ":" $p) }}`:                  "urlParse: an argument is not valid",
		`{{ div 1 0 }}`:                                  "div: integer divide by zero",
		`{{ repeat $p $p }}`:                             "wrong type for value; expected int; got string",
	} {
		_, err := Render("cm/key", "{{ $p := .MgmtResources.Login.data.password }}\n"+action, testScope())
		wantError(t, err, "template cm/key, line 2: ")
		wantError(t, err, want)
		if strings.Contains(fmt.Sprint(err), password) {
			t.Errorf("%s shows the password: %v", action, err)
		}
	}
}

func TestLimits(t *testing.T) {
	const (
		large  = "larger than the limit of 16 MiB"
		cyclic = `{{ $d := dict }}{{ $_ := set $d "d" $d }}`
		text   = `{{ $s := repeat 100000 "a" }}`
	)
	for template, want := range map[string]string{
		`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`:                            "deeper than the limit",
		`{{ $s := repeat 100000 "a" }}{{ range 1000 }}{{ $s }}{{ end }}`:                           "the output is " + large,
		`{{ $s := "a" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}`:                             large,
		`{{ $l := list 1 }}{{ range 40 }}{{ $l = list $l $l }}{{ end }}{{ $l }}`:                   large,
		`{{ $d := dict }}{{ range 99 }}{{ $_ := set $d (print .) (repeat 9000000 "a") }}{{ end }}`: "128 MiB of memory",
		`{{ until 9999999999 }}`:                                                     large,
		`{{ until -9999999999 }}`:                                                    large,
		`{{ seq 5 -9999999999 }}`:                                                    large,
		`{{ randBytes 9999999999 }}`:                                                 large,
		`{{ untilStep 0 9223372036854775807 4611686018427387905 }}`:                  large,
		`{{ repeat 9999999999 "a" }}`:                                                large,
		`{{ nindent 9999999999 "a" }}`:                                               large,
		`{{ printf "%999999d" (until 9999) }}`:                                       large,
		`{{ fromToml (print "a=" (repeat 999999 "[")) }}`:                            large,
		`{{ uniq (until 100000) }}`:                                                  "too large to finish",
		text + `{{ printf (repeat 99999 "%[1]s") $s }}`:                              large,
		text + `{{ replace "a" $s $s }}`:                                             large,
		text + `{{ regexReplaceAll "a" $s $s }}`:                                     large,
		text + `{{ regexMatch (repeat 9 "a{1000}") $s }}`:                            "too large to finish",
		text + `{{ wrapWith 1 $s $s }}`:                                              large,
		text + `{{ join $s (until 99999) }}`:                                         large,
		text + `{{ fromYaml (print "a: &a " $s "\nb: [" (repeat 9999 "*a,") "]") }}`: large,
		cyclic + `{{ $d }}`:                                                          "holds itself",
		cyclic + `{{ toYaml $d }}`:                                                   "holds itself",
		cyclic + `{{ int $d }}`:                                                      "holds itself",
		cyclic + `{{ eq $d $d }}`:                                                    "holds itself",
		cyclic + `{{ $d | ne (list) }}`:                                              "holds itself",
		`{{ $d := dict }}{{ merge $d (dict "x" $d) $d | len }}{{ $_ := set (getResource "Login") "x" . }}{{ copy "Login" }}`: "holds itself",
		strings.Repeat("{{if 1}}", limits.TemplateBlocks+1):                                                                  "blocks",
		strings.Repeat("{{1}}", limits.TemplateActions+1):                                                                    "actions",
	} {
		t.Run(fmt.Sprintf("%.90s", template), func(t *testing.T) {
			_, err := Render("t", template, testScope())
			wantError(t, err, want)
		})
	}
}

func TestEndlessLoopsStop(t *testing.T) {
	const endless = `{{ range 9999999999999 }}{{ end }}`
	r := newRun(fullContext(Scope{}))
	r.steps = limits.TemplateSteps - 1000
	_, err := r.render("t", endless)
	wantError(t, err, "line 1: loops and template calls took more than the limit of 1000000 steps")

	r = newRun(fullContext(Scope{}))
	r.budget = newBudget(time.Millisecond)
	_, err = r.render("t", endless)
	wantError(t, err, "longer than the limit of 1ms")
}

func TestSharedScopeStaysUnchanged(t *testing.T) {
	scope := testScope()
	var renders sync.WaitGroup
	for _, text := range []string{
		`{{ set .Cluster.metadata "name" "x" }}`, `{{ unset .Cluster "kind" }}`,
		`{{ merge .Cluster (dict "a" 1) }}`, `{{ mustMerge .Cluster (dict "a" 1) }}`,
		`{{ mergeOverwrite (dict) .Cluster (dict "metadata" (dict "name" "x")) }}`, `{{ mustMergeOverwrite .Cluster (dict "kind" 1) }}`,
		`{{ getResource "Settings" }}`, `{{ copy "Settings" }}`, `{{ setField "Settings" "a" 1 }}`, `{{ removeField "Settings" "data" }}`,
		`{{ chainSetField .Cluster "a" 1 }}`, `{{ chainRemoveField .Cluster "kind" }}`,
		`{{ define "d" }}{{ with (unset . "kind").metadata }}{{ end }}{{ end }}{{ template "d" .Cluster }}`,
	} {
		for range 3 {
			renders.Go(func() {
				if _, err := Render("t", text, scope); err != nil {
					t.Error(err)
				}
			})
		}
	}
	renders.Wait()
	if !reflect.DeepEqual(scope, testScope()) {
		t.Errorf("the scope became %v", scope)
	}
}

func TestEverySprigFunctionExists(t *testing.T) {
	for name := range sprig.GenericFuncMap() {
		if _, err := Render("t", "{{ if false }}{{ "+name+" }}{{ end }}", Scope{}); err != nil {
			t.Error(err)
		}
	}
}

func TestRenderName(t *testing.T) {
	cluster := testScope().Cluster
	got, err := RenderName("name", `{{ .ClusterNamespace }}-{{ .ClusterName }}-{{ .Cluster.metadata.labels.zone }}`, cluster)
	if err != nil || got != "prod-eu-1-a" {
		t.Errorf("got %q, %v", got, err)
	}
	for text, want := range map[string]string{
		`{{ randAlpha 3 }}`:     "must give the same result each time",
		`{{ now | unixEpoch }}`: "must give the same result each time",
		`{{ getResource "a" }}`: "not defined here",
		`{{ .MgmtResources }}`:  "no entry",
	} {
		_, err := RenderName("name", text, cluster)
		wantError(t, err, want)
	}
}

func TestSubstitute(t *testing.T) {
	vars := map[string]string{"Zone": "a"}
	if got, err := Substitute("o", `{{ .Zone | upper }}[{{ index . "Other" }}]`, vars, Scope{}); err != nil || got != "A[]" {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := Substitute("o", `{{ .Other | default "x" }}`, vars, Scope{})
	wantError(t, err, `no entry for key "Other"`)
	_, err = Substitute("o", `{{ copy "a" }}`, vars, Scope{})
	wantError(t, err, "not defined here")
}
