package kustomize

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
)

const (
	root     = "kustomization.yaml"
	settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	widget   = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\n"
	// widgetSchema makes a widget's parts merge by name.
	widgetSchema = `{"definitions": {"W": {"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Widget"}],
  "properties": {"parts": {"type": "array", "items": {"type": "object"}, "x-kubernetes-patch-merge-key": "name", "x-kubernetes-patch-strategy": "merge"}}}}}`
)

// filesOf takes pairs of a path and a text.
func filesOf(pairs ...string) []archive.File {
	var files []archive.File
	for pair := range slices.Chunk(pairs, 2) {
		files = append(files, archive.File{Path: pair[0], Data: []byte(pair[1])})
	}
	return files
}

func wantBuild(t *testing.T, files []archive.File, path string, components []string, want string) {
	t.Helper()
	got, err := Build(files, path, components)
	docs, wantErr := document.Read("want", []byte(want))
	if err != nil || wantErr != nil || len(got) != len(docs) {
		t.Errorf("got %v, %v\nwant %s, %v", got, err, want, wantErr)
		return
	}
	for i, doc := range docs {
		if !reflect.DeepEqual(got[i].Object, doc.Content) {
			t.Errorf("got %v\nwant %v", got[i].Object, doc.Content)
		}
	}
}

func wantFailure(t *testing.T, files []archive.File, want string) {
	t.Helper()
	if _, err := Build(files, "", nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%s:\ngot %v\nwant an error with %q and no secret", files[0].Data, err, want)
	}
}

func TestOverlaysAndComponents(t *testing.T) {
	pairs := []string{
		"base/kustomization.yml", "resources: [my widget+1.yaml, sa@cm.yaml]", "base/my widget+1.yaml", widget + "zone: '{{ .Zone }}'\nbig: 9007199254740993", "base/sa@cm.yaml", settings,
		"prod/" + root, "resources: [../base]\nnamePrefix: p-\ncomponents: [../one]\npatches: [{path: ../patch.yaml}]", "patch.yaml", settings + "data: {k: v}",
		"one/" + root, "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nnameSuffix: '-1'",
		"two/" + root, "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nnameSuffix: '-2'",
		"unused/" + root, "not: [valid",
	}
	files := filesOf(pairs...)
	want := func(suffix string) string {
		return strings.NewReplacer("name: w", "name: p-w"+suffix, "name: a", "name: p-a"+suffix).
			Replace(widget + "zone: '{{ .Zone }}'\nbig: 9007199254740993\n---\n" + settings + "data: {k: v}")
	}
	wantBuild(t, files, "./prod/", []string{"../one/", "../two"}, want("-1-2"))
	wantBuild(t, files, "/prod", nil, want("-1"))
	if !reflect.DeepEqual(files, filesOf(pairs...)) {
		t.Error("the files were changed")
	}
	for path, components := range map[string][]string{"../prod": nil, "none": nil, "prod": {"../none"}, "base": {"../../one"}} {
		if _, err := Build(files, path, components); err == nil {
			t.Errorf("%s with %q builds", path, components)
		}
	}
}

func TestSortOptions(t *testing.T) {
	wantBuild(t, filesOf(root, "resources: [a.yaml]\nsortOptions: {order: legacy}", "a.yaml", widget+"---\n"+settings), "", nil, settings+"---\n"+widget)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Setenv("FROM_HOST", "private")
	for name, save := range map[string]func(string) string{
		"clean":        func(text string) string { return text },
		"BOM and CRLF": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16": func(text string) string {
			var out []byte
			for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
				out = append(out, byte(unit), byte(unit>>8))
			}
			return string(out)
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantBuild(t, filesOf(
				root, save("resources: [a.yaml]\npatches: [{path: p.yaml}]\ngeneratorOptions: {disableNameSuffixHash: true}\nconfigMapGenerator: [{name: a, envs: [a.env], files: [k=raw]}]\n"),
				"a.yaml", save(widget+"text: |\n  a\n  ---\n--- # next\n# nothing\n"), "p.yaml", save(widget+"patched: true\n"), "a.env", save("A=1\nFROM_HOST\n"), "raw", "a\r\n",
			), "", nil, widget+"text: \"a\\n---\\n\"\npatched: true\n---\n"+settings+`data: {A: "1", FROM_HOST: "", k: "a\r\n"}`)
		})
	}
}

func TestBuiltInPlugins(t *testing.T) {
	const prefix = "{apiVersion: builtin, kind: PrefixTransformer, metadata: {name: p}, prefix: p-, fieldSpecs: [{path: metadata/name}]}"
	for _, entry := range []string{"t/p.yaml", "t", "'" + prefix + "'"} {
		files := filesOf(root, "resources: [a.yaml]\ntransformers: ["+entry+"]", "a.yaml", settings, "t/p.yaml", prefix, "t/"+root, "resources: [p.yaml]")
		wantBuild(t, files, "", nil, strings.Replace(settings, "name: a", "name: p-a", 1))
	}
}

func TestNothingRemoteIsLoaded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the build asked for %s", r.URL) }))
	defer server.Close()
	address := server.URL + "/a/b?token=hunter2"
	plugin := func(fields string) string { return "{apiVersion: builtin, metadata: {name: p}, " + fields + "}" }
	for _, fields := range []string{
		"resources: [URL]", "bases: [URL]", "components: [URL]", "crds: [URL]", "configurations: [URL]", "openapi: {path: URL}", "Resources: [URL]",
		"patches: [{path: URL}]", "patchesJson6902: [{path: URL}]", "patchesStrategicMerge: [URL]", "replacements: [{path: URL}]",
		"configMapGenerator: [{name: a, files: [URL]}]", "secretGenerator: [{name: a, envs: [URL]}]", "configMapGenerator: [{name: a, env: URL}]",
		`configMapGenerator: [{name: a, files: ["k=` + address + `"]}]`, "generators: [URL]", "transformers: [URL]", "validators: [URL]",
		`transformers: ["` + address + `: 1\napiVersion: builtin"]`, "resources: [base]", "transformers: [plugin.yaml]", "transformers: [plugins]",
		"transformers: ['" + plugin("kind: PatchStrategicMergeTransformer, Paths: [URL]") + "']",
		"generators: ['" + plugin("kind: SecretGenerator, files: [URL]") + "']",
	} {
		fill := strings.NewReplacer("URL", `"`+address+`"`).Replace
		wantFailure(t, filesOf(root, fill(fields), "base/"+root, fill("resources: [URL]"),
			"plugin.yaml", fill(plugin("kind: PatchTransformer, path: URL")), "plugins/"+root, "resources: [../plugin.yaml]"), "is remote")
	}
}

func TestWhatCountsAsRemote(t *testing.T) {
	for want, references := range map[bool][]string{
		true:  {"github.com/a/b", "GitHub.com:a/b", "git@host:a/b", "git::host/a/b", "ssh://host/a", "file:///a", "HTTP://host", "u@host/a/b"},
		false: {"../base", "a@b.yaml", "./github.com/a", "http-routes.yaml", "system:role.yaml", "kind: A\nmail: a@b\nc: d"},
	} {
		for _, reference := range references {
			if (refuseRemote(reference) != nil) != want {
				t.Errorf("%s: want remote %t", reference, want)
			}
		}
	}
}

func TestErrors(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: hunter2}}"
	others := filesOf("secret.yaml", secret, "broken.yaml", "a: hunter2\n b: c", "nameless.yaml", "{apiVersion: v1, kind: Secret, stringData: {k: hunter2}}",
		"exec.yaml", "{apiVersion: example.com/v1, kind: Run, metadata: {name: r}}", "loop/"+root, "resources: [..]", "changed/"+root, "namePrefix: a",
		"twice.env", "k=hunter2\nk=hunter2", "schema.json", `{"definitions": 1}`, "copy.yaml", secret)
	for fields, want := range map[string]string{
		"resources: [broken.yaml]":            "broken.yaml, line 2",
		"resources: [none.yaml]":              "kustomization.yaml: none.yaml does not exist",
		"resources: [../a.yaml]":              "leads out of the source",
		"resources: [/secret.yaml]":           "leads out of the source",
		"resources: [loop]":                   "include each other: . -> loop -> .",
		"resourcez: []":                       `unknown field "resourcez"`,
		"resources: [nameless.yaml]":          "missing metadata.name",
		"resources: [secret.yaml, copy.yaml]": "already registered id",
		"helmCharts: [{name: a}]":             "helmCharts is not supported",
		"generators: [exec.yaml]":             "Run is not supported",
		"transformers: [changed]":             "can only list resources",
		"generators: ['{apiVersion: builtin, kind: HelmChartInflationGenerator}']": "not the one for Helm",
		"secretGenerator: [{name: s, literals: [hunter2]}]":                        "invalid literal source",
		"secretGenerator: [{name: s, envs: [twice.env]}]":                          "illegally repeats the key",
		"patches: [{patch: '" + secret + "'}]":                                     "no resource matches",
		"patches: [{patch: 'k: hunter2'}]":                                         "unable to parse SM or JSON patch",
		"patches: [{patch: '[{op: add, path: /a, value: hunter2}]'}]":              "building .",
		"patches: [{patch: '" + secret + "', path: secret.yaml}]":                  "can't be set at the same time",
		"patchesStrategicMerge: ['k: hunter2']":                                    "building .",
		"resources: [secret.yaml]\npatches: [{patch: '{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: [hunter2]}'}]": "building .",
		"resources: [secret.yaml]\nopenapi: {path: schema.json}\npatches: [{path: secret.yaml}]":                                     "invalid schema file",
	} {
		wantFailure(t, append(filesOf(root, fields), others...), want)
	}
	wantFailure(t, others, "kustomization.yaml does not exist")
}

func TestOneBuildsSchemaDoesNotReachAnother(t *testing.T) {
	build := func(fields, wantParts string) {
		wantBuild(t, filesOf(root, "resources: [w.yaml]\npatches: [{path: p.yaml}]\n"+fields,
			"w.yaml", widget+"parts: [{name: a}]", "p.yaml", widget+"parts: [{name: b}]", "schema.json", widgetSchema), "", nil, widget+"parts: "+wantParts)
	}
	var wg sync.WaitGroup
	wg.Go(func() { build("openapi: {path: schema.json}", "[{name: b}, {name: a}]") })
	for range 16 {
		wg.Go(func() { build("", "[{name: b}]") })
	}
	wg.Wait()
	build("", "[{name: b}]")
}
