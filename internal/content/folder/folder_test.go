package folder_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/folder"
	"github.com/tenderfleet/tender/internal/content/kustomize"
	"github.com/tenderfleet/tender/pkg/api"
)

type tree map[string]string

func newReader() *folder.Reader {
	return &folder.Reader{
		Source: api.Key{Kind: api.KindGitRepository, Namespace: "default", Name: "fleet"},
		Build: func(_ context.Context, files []archive.File, dir string) ([]*unstructured.Unstructured, error) {
			return kustomize.Build(files, dir, nil)
		},
	}
}

func (t tree) read(r *folder.Reader, dir string) *folder.Reading {
	var files []archive.File
	for _, name := range slices.Sorted(maps.Keys(t)) {
		files = append(files, archive.File{Path: name, Data: []byte(t[name])})
	}
	return r.Read(context.Background(), files, dir)
}

// describe gives the problems or, if there are none, the documents and what is skipped.
func describe(reading *folder.Reading) string {
	var lines []string
	for _, problem := range reading.Problems {
		lines = append(lines, problem.String())
	}
	if lines != nil {
		return strings.Join(lines, "; ")
	}
	for _, doc := range reading.Documents {
		lines = append(lines, fmt.Sprintf("%s %s:%d", doc.Key.Name, doc.Origin.File, doc.Origin.Line))
	}
	for _, name := range reading.Skipped {
		lines = append(lines, "skipped "+name)
	}
	return strings.Join(lines, "; ")
}

func profile(name, spec string) string {
	return "apiVersion: config.projectsveltos.io/v1beta1\nkind: ClusterProfile\nmetadata:\n  name: " + name + "\nspec:\n  tier: 5\n" + spec
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

const deployment = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n"

func deploying(repository, path string) string {
	return profile("a", fmt.Sprintf("  policyRefs: [{kind: GitRepository, name: %s, path: %q}]\n", repository, path))
}

func TestWhatAFolderHolds(t *testing.T) {
	a := profile("a", "")
	for name, test := range map[string]struct {
		files tree
		// want ends in … if it is only the start of the description.
		want string
	}{
		"its folders count, and others do not": {
			tree{"f/a.yaml": a, "f/more/b.YML": "# two\n" + configMap("b") + "---\n" + configMap("c"), "fx/d.yaml": "{", "e.yaml": "{"},
			"a f/a.yaml:1; b f/more/b.YML:2; c f/more/b.YML:7",
		},
		"hidden files are passed over": {tree{"f/a.yaml": a, "f/.b.yaml": "{", "f/.ci/c.yaml": "{", "f/x/.d.yaml": "{"}, "a f/a.yaml:1"},
		"strays are named": {
			tree{"f/a.yaml": a, "f/README.md": "# Fleet", "f/values/web.yaml": "replicas: 2", "f/empty.yaml": "# later", "f/web.yaml": configMap("b") + "---\n" + deployment},
			"a f/a.yaml:1; skipped f/README.md; skipped f/empty.yaml; skipped f/values/web.yaml; skipped f/web.yaml",
		},
		"a template of values is a stray": {tree{"f/a.yaml": a, "f/v.yaml": "{{- if .x }}\na: b\n{{- end }}"}, "a f/a.yaml:1; skipped f/v.yaml"},
		"a chart is skipped whole": {
			tree{"f/a.yaml": a, "f/app/Chart.yaml": "name: app", "f/app/templates/c.yaml": configMap("{{ .x }}-")}, "a f/a.yaml:1; skipped f/app/",
		},
		"so is what a profile deploys":   {tree{"f/a.yaml": deploying("fleet", "./f/web"), "f/web/c.yaml": configMap("c")}, "a f/a.yaml:1; skipped f/web/"},
		"also by a templated path":       {tree{"f/a.yaml": deploying("fleet", "f/web/{{ .Cluster.metadata.name }}"), "f/web/x/c.yaml": configMap("c")}, "a f/a.yaml:1; skipped f/web/"},
		"but not from another source":    {tree{"f/a.yaml": deploying("other", "f/web"), "f/web/c.yaml": configMap("c")}, "a f/a.yaml:1; c f/web/c.yaml:1"},
		"and never the folder itself":    {tree{"f/a.yaml": deploying("fleet", "f"), "f/c.yaml": configMap("c")}, "a f/a.yaml:1; c f/c.yaml:1"},
		"a missing folder":               {tree{"g/a.yaml": a}, `the repository has no folder "f", or ignores all that is in it`},
		"a folder with no documents":     {tree{"f/README.md": "x"}, `the folder "f" holds no documents; the .yaml, .yml and .json files count`},
		"a field has its own line":       {tree{"f/a.yaml": configMap("b") + "---\n" + profile("a", "  dependOn: [x]\n")}, `f/a.yaml:12: ClusterProfile a: spec.dependOn: unknown field; did you mean "dependsOn"?`},
		"broken YAML":                    {tree{"f/a.yaml": a + "\tx: y\n"}, "f/a.yaml:7: invalid YAML…"},
		"a broken template of a profile": {tree{"f/a.yaml": a + "{{ x }}\n"}, "f/a.yaml:7: invalid YAML…"},
		"a misspelt kind":                {tree{"f/a.yaml": strings.Replace(a, "ClusterProfile", "ClusterProfil", 1)}, "f/a.yaml:2: ClusterProfil a: kind: unknown kind…"},
		"a misspelt core kind":           {tree{"f/a.yaml": strings.Replace(configMap("a"), "ConfigMap", "ConfgMap", 1)}, "f/a.yaml:2: ConfgMap a: kind: unknown kind…"},
		"a misspelt group":               {tree{"f/a.yaml": strings.Replace(a, "sveltos", "svelto", 1)}, "f/a.yaml:1: ClusterProfile a: apiVersion:…"},
		"a truncated document":           {tree{"f/a.yaml": configMap("b") + "---\napiVersion: v1\n"}, "f/a.yaml:6: kind: is required"},
		"a manifest beside a profile":    {tree{"f/a.yaml": a + "---\n" + deployment}, "f/a.yaml:9: Deployment web: kind: Tender does not store this kind…"},
		"an object in two files":         {tree{"f/a.yaml": a, "f/b.yaml": a}, "f/b.yaml:1: ClusterProfile a: is already defined in f/a.yaml, document 1 (line 1)"},
		"a tree": {
			tree{"f/kustomization.yaml": "resources: [../base]\nnamePrefix: x-\nconfigMapGenerator: [{name: g, options: {disableNameSuffixHash: true}}]", "f/unlisted.yaml": a,
				"base/kustomization.yaml": "resources: [all.yaml]", "base/all.yaml": configMap("b") + "---\n" + configMap("bb")},
			"x-b base/all.yaml:1; x-bb base/all.yaml:6; x-g f/kustomization.yaml:0",
		},
		"a misnamed kustomization":  {tree{"f/Kustomization.yaml": "resources: [a.yaml, ../base]", "f/a.yaml": a}, "f/Kustomization.yaml: is not a name that Kustomize knows…"},
		"a tree within plain files": {tree{"f/t/kustomization.yaml": "resources: [a.yaml]\nnamePrefix: x-", "f/t/a.yaml": a}, "f/t/kustomization.yaml: lists Tender's documents, and would not be built…"},
		"a profile beside the tree that it deploys": {
			tree{"f/t/kustomization.yaml": "resources: [d.yaml]", "f/t/d.yaml": deployment, "f/t/a.yaml": a}, "a f/t/a.yaml:1; skipped f/t/d.yaml; skipped f/t/kustomization.yaml",
		},
		"a fault in a tree's document": {tree{"f/kustomization.yaml": "resources: [a.yaml]", "f/a.yaml": a + "  syncMod: x\n"}, "f/a.yaml:7: ClusterProfile a: spec.syncMod: unknown field…"},
		"broken YAML in a tree":        {tree{"f/kustomization.yaml": "resources: [a.yaml]", "f/a.yaml": a + "\tx: y\n"}, "f/a.yaml:7: invalid YAML…"},
		"a tree that lacks a file":     {tree{"f/kustomization.yaml": "resources: [a.yaml]"}, "f/kustomization.yaml: f/a.yaml does not exist"},
	} {
		got := describe(test.files.read(newReader(), "./f/"))
		if start, isStart := strings.CutSuffix(test.want, "…"); got != test.want && (!isStart || !strings.HasPrefix(got, start)) {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, test.want)
		}
	}
}

func TestEncodingsGiveTheSameDocuments(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			return encoded
		}
	}
	plain := tree{"a.yaml": profile("a", ""), "b.yaml": configMap("b") + "data:\n  text: |\n    één\n    two\n"}
	built := maps.Clone(plain)
	built["kustomization.yaml"] = "resources:\n- a.yaml\n- b.yaml\n"
	want := plain.read(newReader(), "")
	for name, save := range map[string]func(string) string{
		"UTF-8": func(text string) string { return text },
		"BOM":   func(text string) string { return "\uFEFF" + text },
		"CRLF":  func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"LE":    utf16(unicode.LittleEndian), "BE": utf16(unicode.BigEndian),
	} {
		for _, files := range []tree{plain, built} {
			saved := tree{}
			for file, text := range files {
				saved[file] = save(text)
			}
			got := saved.read(newReader(), "")
			if len(got.Documents) != 2 || !slices.EqualFunc(got.Documents, want.Documents, func(a, b *folder.Document) bool { return a.Digest == b.Digest && a.Origin == b.Origin }) {
				t.Errorf("%s, %d files: %s", name, len(files), describe(got))
			}
		}
	}
}

func TestASlipIsToldFromADeletion(t *testing.T) {
	b, listed := api.Key{Kind: api.KindConfigMap, Namespace: "default", Name: "b"}, "resources: [a.yaml, b.yaml]"
	for name, test := range map[string]struct {
		files tree
		want  string
	}{
		"deleted":                 {tree{}, ""},
		"replaced by another":     {tree{"b.yaml": configMap("c")}, ""},
		"only quoted in a manual": {tree{"b.md": configMap("b")}, ""},
		"unlisted in a tree":      {tree{"kustomization.yaml": "resources: [a.yaml]", "b.yaml": configMap("b")}, ""},
		"emptied":                 {tree{"b.yaml": ""}, "b.yaml"},
		"emptied in a tree":       {tree{"kustomization.yaml": listed, "b.yaml": "\n"}, "b.yaml"},
		"cut short":               {tree{"b.yaml": "apiVersion: v1\n"}, "b.yaml"},
		"of another kind":         {tree{"b.yaml": strings.Replace(configMap("b"), "ConfigMap", "Map", 1)}, "b.yaml"},
		"misnamed":                {tree{"b.yam": configMap("b")}, "b.yam"},
		"moved into a chart":      {tree{"app/Chart.yaml": "name: app", "app/b.yaml": configMap("b")}, "app/b.yaml"},
	} {
		test.files["a.yaml"] = profile("a", "")
		reading := test.files.read(newReader(), "")
		if got := reading.StrandedIn(b, "b.yaml"); got != test.want || reading.Problems != nil || reading.Find(b) != nil {
			t.Errorf("%s: stranded in %q, want %q: %s", name, got, test.want, describe(reading))
		}
	}
}

func TestOnlyChangedFilesAreReadAgain(t *testing.T) {
	r, files := newReader(), tree{"a.yaml": profile("a", ""), "b.yaml": configMap("b")}
	first := files.read(r, "")
	files["b.yaml"] = configMap("c")
	second := files.read(r, "")
	if second.Documents[0] != first.Documents[0] || second.Documents[1].Key.Name != "c" {
		t.Errorf("the readings are %s and %s", describe(first), describe(second))
	}
}

func TestProblemsQuoteNoSecret(t *testing.T) {
	const head = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
	for _, rest := range []string{"data: {key: hunter2!}", "stringData: {key: [hunter2]}", "stringData: hunter2", "stringData: {key: *hunter2}", "stringData: {key: \"hunter2"} {
		for _, files := range []tree{{"s.yaml": head + rest}, {"s.yaml": head + rest, "kustomization.yaml": "resources: [s.yaml]\nnamePrefix: x-"}} {
			if reading := files.read(newReader(), ""); reading.Problems == nil || strings.Contains(describe(reading), "hunter2") {
				t.Errorf("%s: %s", rest, describe(reading))
			}
		}
	}
}

func TestAliasesCannotMakeAFolderOfAnySize(t *testing.T) {
	data := "data:\n  k: &text " + strings.Repeat("<", 10<<10) + "\n"
	for i := range 99 {
		data += fmt.Sprintf("  k%d: *text\n", i)
	}
	files := tree{}
	for i := range 70 {
		files[fmt.Sprint(i, ".yaml")] = configMap(fmt.Sprint("c", i)) + data
	}
	if got := describe(files.read(newReader(), "")); !strings.Contains(got, "beyond the limit of 64 MiB") {
		t.Errorf("%.200s", got)
	}
}
