package cli

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/content/document"
)

// workTree is a folder with Tender's documents under fleet/, which is the repository default/repo too.
type workTree struct {
	t    *testing.T
	root string
}

func newWorkTree(t *testing.T, files map[string]string, documents ...string) workTree {
	w := workTree{t, t.TempDir()}
	w.write(files)
	w.setDocuments(documents...)
	return w
}

func (w workTree) setDocuments(documents ...string) {
	w.write(map[string]string{"fleet/all.yaml": strings.Join(documents, "\n---\n")})
}

func (w workTree) write(files map[string]string) {
	for name, text := range files {
		path := filepath.Join(w.root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			w.t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			w.t.Fatal(err)
		}
	}
}

type commandResult struct {
	stdout, stderr string
	code           int
}

func (w workTree) command(name string, args ...string) commandResult {
	var stdout, stderr bytes.Buffer
	code := Main(w.t.Context(), append([]string{name, "-f", filepath.Join(w.root, "fleet")}, args...), strings.NewReader(""), &stdout, &stderr)
	return commandResult{stdout.String(), stderr.String(), code}
}

func (w workTree) render(args ...string) commandResult {
	return w.command("render", append([]string{"--source", "repo=" + w.root, "--kube-version", "1.33"}, args...)...)
}

// summary has a word for each object, such as "default/web=1": its namespace, its name and its data's key v.
func (r commandResult) summary(t *testing.T) string {
	docs, err := document.Read("the output", []byte(r.stdout))
	if err != nil {
		t.Fatalf("%v in\n%s", err, r.stdout)
	}
	var words []string
	for _, doc := range docs {
		o := unstructured.Unstructured{Object: doc.Content}
		word := o.GetNamespace() + "/" + o.GetName()
		if value, found, _ := unstructured.NestedFieldNoCopy(o.Object, "data", "v"); found {
			word += fmt.Sprint("=", value)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func clusterDoc(name, labels string) string {
	return fmt.Sprintf("{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: %s, labels: {%s}}}", name, labels)
}

func profileDoc(name string, spec ...string) string {
	return fmt.Sprintf("{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: %s}, spec: {%s}}", name, strings.Join(spec, ", "))
}

func secretDoc(name, text string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, type: addons.projectsveltos.io/cluster-profile, metadata: {name: %s}, stringData: {key: %q}}", name, text)
}

func mapManifest(name, value string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  v: '%s'\n", name, value)
}

func plainRefs(paths ...string) string {
	for i, path := range paths {
		paths[i] = "{kind: GitRepository, name: repo, path: " + path + "}"
	}
	return "policyRefs: [" + strings.Join(paths, ", ") + "]"
}

func chartRef(fields string) string {
	return "helmCharts: [{repositoryURL: 'gitrepository://default/repo/chart', releaseNamespace: shop, releaseName: web, " + fields + "}]"
}

func TestRender(t *testing.T) {
	const (
		onProd   = "clusterSelector: {matchLabels: {env: prod}}"
		template = "chart/templates/all.yaml"
		crd      = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gears.example.com}, " +
			"spec: {group: example.com, scope: Cluster, names: {kind: Gear, plural: gears}, versions: [{name: v1, served: true}]}}"
		gear       = "---\n{apiVersion: example.com/v1, kind: Gear, metadata: {name: gear}}\n"
		fromSecret = "valuesFrom: [{kind: Secret, name: login}]"
		password   = "hunter2"
	)
	hasGears := mapManifest("web", `{{ .Capabilities.APIVersions.Has "example.com/v1/Gear" }}`)
	hook := func(name, event string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: '%s', annotations: {helm.sh/hook: %s}}}\n", name, event)
	}
	type files = map[string]string
	type list = []string
	for name, c := range map[string]struct {
		files     files
		documents list
		args      list
		// want is the summary of standard output, and says has what standard error must have. Without that, it must be empty.
		want  string
		says  list
		fails bool
	}{
		"each cluster gets what selects it": {
			documents: list{profileDoc("a", onProd, plainRefs("a")), profileDoc("b", "clusterSelector: {matchLabels: {env: dev}}", plainRefs("b"))},
			args:      list{"--cluster", "dev,prod"}, want: "default/b=b default/a=a",
		},
		"labels describe a cluster": {
			files:     files{template: mapManifest("web", "{{ .Values.name }} {{ .Capabilities.KubeVersion }}")},
			documents: list{profileDoc("a", "clusterSelector: {matchLabels: {ring: x, projectsveltos.io/k8s-version: v1.33.0}}", chartRef("values: 'name: {{ .Cluster.metadata.name }}'"))},
			args:      list{"--cluster", "new", "--label", "ring=x"}, want: "shop/web=new v1.33.0",
		},
		"a misspelt cluster is no new one": {args: list{"--cluster", "prdo"}, says: list{`no cluster "prdo", but dev, prod`}, fails: true},
		"prerequisites come first": {
			documents: list{profileDoc("a", onProd, "dependsOn: [b], maxUpdate: 1", plainRefs("a")), profileDoc("b", plainRefs("b"))}, want: "default/b=b default/a=a",
		},
		"one profile alone": {
			documents: list{profileDoc("a", onProd, "dependsOn: [b]", plainRefs("a")), profileDoc("b", plainRefs("none"))},
			args:      list{"--cluster", "prod", "--profile", "a"}, want: "default/a=a",
		},
		"a missing prerequisite": {
			documents: list{profileDoc("a", onProd, "dependsOn: [b]", plainRefs("a"))}, want: "default/a=a", says: list{"would wait for ClusterProfile b"}, fails: true,
		},
		"a failure stops nothing else": {
			documents: list{profileDoc("a", onProd, plainRefs("none")), profileDoc("b", onProd, plainRefs("b"))},
			want:      "default/b=b", says: list{"failed: ClusterProfile a, Resources/GitRepository/default/repo:none on prod: ", "no manifests"}, fails: true,
		},
		"a DryRun writes nothing": {documents: list{profileDoc("a", onProd, "syncMode: DryRun", plainRefs("a"))}, says: list{"is in DryRun"}},
		"the lower tier wins": {
			files:     files{"b/more.yaml": mapManifest("a", "won")},
			documents: list{profileDoc("a", onProd, plainRefs("a")), profileDoc("b", onProd, "tier: 10", plainRefs("b"))},
			want:      "default/b=b default/a=won", says: list{"ClusterProfile a", "is in conflict"},
		},
		"the loser of a conflict may go on": {
			files:     files{"b/more.yaml": mapManifest("a", "lost")},
			documents: list{profileDoc("a", onProd, "tier: 10", plainRefs("a")), profileDoc("b", onProd, "continueOnConflict: true", plainRefs("b"))},
			want:      "default/a=a default/b=b", says: list{"is in conflict"},
		},
		"a dependent takes over from its prerequisite": {
			files:     files{"b/more.yaml": mapManifest("a", "lost")},
			documents: list{profileDoc("a", onProd, "tier: 10, dependsOn: [b]", plainRefs("a")), profileDoc("b", plainRefs("b"))},
			want:      "default/b=b default/a=a", says: list{"takes ConfigMap default/a over"},
		},
		"equal tiers decide nothing": {
			files:     files{template: mapManifest("web", "1")},
			documents: list{profileDoc("a", onProd, chartRef("")), profileDoc("b", onProd, chartRef(""))}, want: "shop/web=1", says: list{"at the same tier"}, fails: true,
		},
		"a set chooses": {
			documents: list{
				"{apiVersion: lib.projectsveltos.io/v1beta1, kind: ClusterSet, metadata: {name: one}, spec: {maxReplicas: 1, clusterSelector: {matchExpressions: [{key: env, operator: Exists}]}}}",
				profileDoc("a", "setRefs: [one]", plainRefs("a")),
			},
			args: list{}, want: "default/a=a", says: list{"a running fleet may have chosen others", "on prod: no profile matches"},
		},
		"a promotion has reached its last stage": {
			documents: list{"{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterPromotion, metadata: {name: web}, spec: {profileSpec: {" + plainRefs("a") + "}, " +
				"stages: [{name: dev, clusterSelector: {matchLabels: {env: dev}}, trigger: {manual: {}}}, {name: prod, " + onProd + "}]}}"},
			args: list{"--cluster", "prod", "--profile", "web"}, want: "default/a=a",
		},
		"CRDs, hooks and patches": {
			files: files{"chart/crds/gear.yaml": crd, template: hasGears + gear + hook("before", "pre-install") + hook("test", "test")},
			documents: list{profileDoc("a", onProd, chartRef(""),
				`patches: [{target: {name: before}, patch: '[{"op": "add", "path": "/data", "value": {"v": "patched"}}]'}]`)},
			want: "/gears.example.com shop/web=true /gear shop/before=patched",
		},
		"another profile's CRD": {
			files:     files{"b/b.yaml": crd, template: hasGears + gear},
			documents: list{profileDoc("a", onProd, chartRef("")), profileDoc("b", onProd, plainRefs("b"))}, want: "shop/web=true /gear /gears.example.com",
		},
		"a dependent's CRD comes too late": {
			files:     files{"b/b.yaml": crd, template: hasGears},
			documents: list{profileDoc("a", chartRef("")), profileDoc("b", onProd, "dependsOn: [a]", plainRefs("b"))}, want: "shop/web=false /gears.example.com",
		},
		"an API that is named": {
			files: files{template: hasGears + gear}, documents: list{profileDoc("a", onProd, chartRef(""))},
			args: list{"--cluster", "prod", "--api-versions", "example.com/v1/Gear"}, want: "shop/web=true shop/gear",
		},
		"an API that nobody brings": {
			files: files{template: hasGears + gear}, documents: list{profileDoc("a", onProd, chartRef(""))}, want: "shop/web=false shop/gear", says: list{"defines Gear in example.com/v1"},
		},
		"a lookup is told of": {
			files:     files{template: mapManifest("web", `{{ len (lookup "v1" "Secret" "shop" "old") }} {{ len (lookup "v1" "Node" "" "").items }}`)},
			documents: list{profileDoc("a", onProd, chartRef(""))}, want: "shop/web=0 0", says: list{"may have /api/v1/namespaces/shop/secrets/old, /api/v1/nodes"},
		},
		"an optional reference that the files lack is told of": {
			documents: list{profileDoc("a", onProd, "policyRefs: [{kind: ConfigMap, name: extra, optional: true}]")}, says: list{"ConfigMap default/extra on prod: is not among the files"},
		},
		"what varies is masked": {
			files: files{template: mapManifest("day", `{{ now | date "2006" }}`) + mapManifest("key", `{{ genPrivateKey "ed25519" | sha256sum }}`) +
				mapManifest("job-{{ randAlphaNum 5 | lower }}", "stays") + mapManifest("own", "{{ .Values.own }}")},
			documents: list{profileDoc("a", onProd, chartRef("values: 'own: {{ now.Year }}'"))}, want: "shop/day=(varies) shop/key=(varies) shop/(varies)=stays shop/own=(varies)",
		},
		"what a Secret shapes is masked": {
			files: files{template: mapManifest("sum", "{{ .Values.password | sha256sum }}") + mapManifest("'{{ .Values.password }}'", "open") +
				mapManifest("asks", `{{ len (lookup "v1" "ConfigMap" "shop" .Values.password) }}`) + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: key}, data: { {{ .Values.password }}: a}}"},
			documents: list{secretDoc("login", "password: "+password), profileDoc("a", onProd, chartRef(fromSecret))},
			want:      "shop/sum=*** shop/***=open shop/asks=0 shop/key", says: list{"lookup"},
		},
		"a Secret keeps only its keys": {
			files:     files{"a/a.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {v: " + password + "}}"},
			documents: list{secretDoc("login", mapManifest("b", password)), profileDoc("a", onProd, plainRefs("a")), profileDoc("b", onProd, "policyRefs: [{kind: Secret, name: login}]")},
			want:      "default/a=*** default/b=***",
		},
		"an error quotes no Secret": {
			files:     files{template: `{{ fail (print "bad " .Values.password) }}`},
			documents: list{secretDoc("login", "password: "+password), profileDoc("a", onProd, chartRef(fromSecret))}, says: list{"all.yaml", "(the rest may quote a Secret)"}, fails: true,
		},
		"an error that no Secret shapes is whole": {
			files:     files{template: `{{ fail "set the size" }}`},
			documents: list{secretDoc("login", "password: "+password), profileDoc("a", onProd, chartRef(fromSecret))}, says: list{"set the size"}, fails: true,
		},
		"a chart that refuses decoys": {
			files:     files{template: mapManifest("web", "{{ .Values.password }}"), "chart/values.schema.json": `{"properties": {"password": {"pattern": "^h"}}}`},
			documents: list{secretDoc("login", "password: "+password), profileDoc("a", onProd, chartRef(fromSecret))}, want: "/***", says: list{"all its values are masked"},
		},
		"value files as Windows saves them": {
			files: files{template: mapManifest("web", "{{ .Values.a }}{{ .Values.b }}"), "common.yaml": "\ufeffa: 1\r\nb: 1\r\n", "prod.yaml": "\xff\xfeb\x00:\x00 \x002\x00\r\x00\n\x00"},
			documents: list{profileDoc("a", onProd, chartRef("valuesFrom: [{kind: GitRepository, name: repo, path: common.yaml}, "+
				"{kind: OCIRepository, name: repo, path: '{{ .ClusterName }}.yaml'}]"))},
			want: "shop/web=12",
		},
		"a broken file is never optional": {
			files:     files{template: mapManifest("web", "1"), "prod.yaml": "a: 1\nb: [\n"},
			documents: list{profileDoc("a", onProd, chartRef("valuesFrom: [{kind: GitRepository, name: repo, path: prod.yaml, optional: true}]"))},
			says:      list{"GitRepository default/repo, file prod.yaml, line"}, fails: true,
		},
		"variables and patches from files": {
			files: files{"a/kustomization.yaml": "resources: [a.yaml]", "a/a.yaml": mapManifest("a", "is {{ .Version }}"), "vars.yaml": "Version: '1.10'",
				"patch.yaml": `{target: {name: a}, patch: '[{"op": "add", "path": "/metadata/namespace", "value": "patched"}]'}`},
			documents: list{profileDoc("a", onProd, "patchesFrom: [{kind: GitRepository, name: repo, path: patch.yaml}]",
				"kustomizationRefs: [{kind: GitRepository, name: repo, path: a, valuesFrom: [{kind: GitRepository, name: repo, path: vars.yaml}]}]")},
			want: "patched/a=is 1.10",
		},
		"a variable must be text": {
			files:     files{"a/kustomization.yaml": "resources: [a.yaml]", "vars.yaml": "Version: 1.10"},
			documents: list{profileDoc("a", onProd, "kustomizationRefs: [{kind: GitRepository, name: repo, path: a, valuesFrom: [{kind: GitRepository, name: repo, path: vars.yaml}]}]")},
			says:      list{"Version is a number"}, fails: true,
		},
		"what no commit would have is not read": {
			files:     files{".gitignore": "*.local\n", ".sourceignore": "draft.yaml\n", "a/my.local": mapManifest("x", ""), "a/draft.yaml": mapManifest("y", "")},
			documents: list{profileDoc("a", onProd, plainRefs("a"))}, want: "default/a=a",
		},
	} {
		t.Run(name, func(t *testing.T) {
			all := files{"a/a.yaml": mapManifest("a", "a"), "b/b.yaml": mapManifest("b", "b"), "chart/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}"}
			maps.Copy(all, c.files)
			if c.args == nil {
				c.args = list{"--cluster", "prod"}
			}
			r := newWorkTree(t, all, append(c.documents, clusterDoc("dev", "env: dev"), clusterDoc("prod", "env: prod"))...).render(c.args...)
			if got := r.summary(t); got != c.want || (r.code != 0) != c.fails {
				t.Errorf("exit code %d\ngot  %s\nwant %s", r.code, got, c.want)
			}
			if slices.ContainsFunc(c.says, func(part string) bool { return !strings.Contains(r.stderr, part) }) || c.says == nil && r.stderr != "" {
				t.Errorf("standard error has\n%swant %q", r.stderr, c.says)
			}
			for _, leak := range []string{password, "aHVudGVyMg", "projectsveltos.io/hash"} {
				if strings.Contains(r.stdout+r.stderr, leak) {
					t.Errorf("%s is in\n%s%s", leak, r.stdout, r.stderr)
				}
			}
		})
	}
}

func TestRenderReadsTheCheckoutInPlaceOfItsRemote(t *testing.T) {
	web := profileDoc("web", "clusterSelector: {matchLabels: {env: prod}}", plainRefs("a"))
	w := newWorkTree(t, map[string]string{"a/a.yaml": mapManifest("a", "local"), "a/forced.yaml": mapManifest("forced", ""), ".gitignore": "forced.yaml"}, web)
	for _, args := range []string{"init", "remote add origin git@git.invalid:ops/fleet.git", "add --force a/forced.yaml"} {
		git := exec.Command("git", strings.Fields(args)...)
		git.Dir, git.Env = w.root, []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, out)
		}
	}
	if r := w.command("render", "--label", "env=prod"); r.code == 0 || !strings.Contains(r.stderr, "--source default/repo="+w.root) {
		t.Errorf("without the repository: %+v", r)
	}
	w.setDocuments(web, "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: repo}, "+
		"spec: {url: 'https://git.invalid/ops/fleet', ref: {branch: main}, secretRef: {name: absent}}}")
	if r := w.command("render", "--label", "env=prod"); r.code != 0 || r.summary(t) != "default/a=local default/forced=" {
		t.Errorf("with the repository: %+v", r)
	}
}

func TestRenderKeepsItsFolderCurrent(t *testing.T) {
	const everywhere = "clusterSelector: {matchExpressions: [{key: env, operator: Exists}]}"
	dev, prod, web := clusterDoc("dev", "env: dev"), clusterDoc("prod", "env: prod"), profileDoc("web", everywhere, plainRefs("a"))
	w := newWorkTree(t, map[string]string{"a/a.yaml": mapManifest("a", "a"), "A/a.yaml": mapManifest("b", "b")}, dev, prod, web)
	out := workTree{t, t.TempDir()}
	expect := func(want string, args ...string) {
		t.Helper()
		if r := w.render(append(args, "--output-dir", out.root)...); r.code != 0 || r.stdout != "" {
			t.Fatalf("%+v", r)
		}
		var names []string
		err := fs.WalkDir(os.DirFS(out.root), ".", func(name string, _ fs.DirEntry, err error) error {
			if below, _ := os.ReadDir(filepath.Join(out.root, name)); len(below) == 0 {
				names = append(names, strings.Replace(name, "resources_gitrepository_default_repo_", "", 1))
			}
			return err
		})
		if got := strings.Join(names, " "); got != want || err != nil {
			t.Fatalf("got  %s, %v\nwant %s", got, err, want)
		}
	}
	expect("dev/web/a.yaml prod/web/a.yaml")
	const written = "prod/web/resources_gitrepository_default_repo_a.yaml"
	text, err := os.ReadFile(filepath.Join(out.root, written))
	if err != nil {
		t.Fatal(err)
	}
	out.write(map[string]string{"prod/web/copy.yaml": string(text)})

	w.setDocuments(dev, prod)
	expect("dev/web/a.yaml prod/_nothing.yaml prod/web/copy.yaml", "--cluster", "prod")
	w.setDocuments(prod, web)
	expect("prod/web/copy.yaml prod/web/a.yaml")

	out.write(map[string]string{written: "mine"})
	r := w.render("--output-dir", out.root)
	if text, _ := os.ReadFile(filepath.Join(out.root, written)); r.code == 0 || !strings.Contains(r.stderr, "is in the way") || string(text) != "mine" {
		t.Errorf("the file has %q after %+v", text, r)
	}

	// Two units whose names differ only in case get a file each.
	w.setDocuments(prod, profileDoc("two", everywhere, plainRefs("a", "A")))
	w.render("--output-dir", out.root)
	if entries, err := os.ReadDir(filepath.Join(out.root, "prod/two")); len(entries) != 2 {
		t.Errorf("the folder has %v, %v", entries, err)
	}
}
