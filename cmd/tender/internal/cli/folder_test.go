package cli

import (
	"encoding/base64"
	"maps"
	"os"
	"strings"
	"testing"
)

func TestCommandsReadAFolderAsAFleetSyncDoes(t *testing.T) {
	type files = map[string]string
	const deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}"
	const labelledMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, labels: {team: a}}}"
	for name, c := range map[string]struct {
		files   files
		command string
		// want is standard output, and says a part of standard error.
		want, says string
	}{
		"without -R only the folder's own files": {files: files{"fleet/more/b.yaml": profileDoc("b")}, command: "validate", want: "clusterprofile/a"},
		"without -R a stray file is refused":     {files: files{"fleet/web.yaml": deployment}, command: "validate", says: "web.yaml"},
		"with -R what is not Tender's is named": {
			files: files{
				"fleet/more/b.yaml": profileDoc("b", plainRefs("fleet/content")), "fleet/content/map.yaml": mapManifest("map", ""), "fleet/web.yaml": deployment,
				"fleet/values/a.yaml": "size: 1", "fleet/chart/Chart.yaml": "name: web", "fleet/chart/templates/map.yaml": "kind: ConfigMap\n{{ broken",
				".sourceignore": "draft.yaml", "fleet/draft.yaml": profileDoc("draft"),
			},
			command: "validate -R", want: "clusterprofile/a clusterprofile/b", says: "fleet/values/a.yaml",
		},
		"a slip is no stray file":    {files: files{"fleet/b.yaml": strings.Replace(profileDoc("b"), "ClusterProfile", "ClusterProfil", 1)}, command: "validate -R", says: "b.yaml"},
		"apply refuses a stray file": {files: files{"fleet/more/web.yaml": deployment}, command: "apply -R", says: "web.yaml, document 1"},
		"a file that has lost its kind is not pruned": {
			files: files{"fleet/kept.yaml": "{metadata: {name: kept, labels: {team: a}}}"}, command: "apply -R --prune -l team=a", says: "kept.yaml, document 1",
		},
		"what may be applied leaves nothing out": {
			files: files{".sourceignore": "kept.yaml", "fleet/kept.yaml": labelledMap}, command: "validate -R -o name", want: "clusterprofile/a configmap/kept",
		},
		"a name alone makes no tree": {files: files{"fleet/kustomization.yaml": profileDoc("b")}, command: "validate", want: "clusterprofile/a clusterprofile/b"},
		"a tree takes -n, which refuses any other namespace": {
			files:   files{"fleet/kustomization.yaml": "resources: [all.yaml, kept.yaml]", "fleet/kept.yaml": labelledMap},
			command: "validate -n team", want: "clusterprofile/a configmap/kept",
		},
		"a tree may use the whole repository": {
			files: files{
				"fleet/kustomization.yaml": "\ufeffnamePrefix: eu-\r\nresources: [all.yaml, ../base]\r\nconfigMapGenerator: [{name: values, files: [values.txt], options: {disableNameSuffixHash: true}}]",
				"fleet/values.txt":         "a: 1", "base/kustomization.yaml": "resources: [b.yaml]", "base/b.yaml": profileDoc("b"), "fleet/unused.yaml": profileDoc("unused"),
			},
			command: "validate", want: "clusterprofile/eu-a clusterprofile/eu-b configmap/eu-values",
		},
		"a fault in a tree has its place": {
			files:   files{"fleet/kustomization.yaml": "resources: [../base]", "base/kustomization.yaml": "resources: [b.yaml]", "base/b.yaml": "\n" + profileDoc("b", "dependOn: []")},
			command: "validate", says: "base/b.yaml, line 2: ClusterProfile b: spec.dependOn",
		},
	} {
		t.Run(name, func(t *testing.T) {
			all := files{".git/HEAD": ""}
			maps.Copy(all, c.files)
			words := strings.Fields(c.command)
			w := newWorkTree(t, all, profileDoc("a"))
			r := w.command(words[0], append(words[1:], "--home", t.TempDir())...)
			got := strings.Join(strings.Fields(strings.ReplaceAll(r.stdout, "is valid", "")), " ")
			if got != c.want || !strings.Contains(r.stderr, c.says) || (r.code == 0) != (c.want != "") {
				t.Errorf("got %+v\nwant %q and %q", r, c.want, c.says)
			}
		})
	}
}

func TestEncryptedFilesInAFolderGoByTheUsersKey(t *testing.T) {
	sealed := func(name string) string {
		data, err := os.ReadFile("../../../../test/sandbox/testdata/sops/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return strings.NewReplacer("$NS", "default", "$NAME", "login").Replace(string(data))
	}
	encoded := func(text string) string { return "password: " + base64.StdEncoding.EncodeToString([]byte(text)) }
	plain := newWorkTree(t, map[string]string{"fleet/more/whole.yaml": sealed("whole.yaml")}, profileDoc("a"))
	tree := newWorkTree(t, map[string]string{
		"fleet/kustomization.yaml": "resources: [all.yaml, secret.yaml, whole.yaml]\n" +
			"secretGenerator: [{name: made, envs: [secret.env], options: {disableNameSuffixHash: true}}]",
		"fleet/secret.yaml": sealed("secret.yaml"), "fleet/whole.yaml": sealed("whole.yaml"), "fleet/secret.env": sealed("secret.env"),
	}, secretDoc("open", "text"))
	says := func(w workTree, command string, code int, parts ...string) {
		t.Helper()
		words := strings.Fields(command)
		r := w.command(words[0], append(words[1:], "--home", t.TempDir())...)
		for _, part := range parts {
			if r.code != code || !strings.Contains(r.stdout+r.stderr, part) {
				t.Errorf("%s: got %+v\nwant the code %d and %q", command, r, code, part)
			}
		}
	}
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv(ageKeyFileVariable, "")

	t.Setenv(ageKeyVariable, sealed("first.agekey"))
	says(plain, "validate -R", 0, "secret/whole is valid\n")
	says(tree, "validate -o yaml", 0, encoded("sealed-password"), encoded("sealed-variable"), "name: whole")

	t.Setenv(ageKeyVariable, "")
	says(tree, "validate", 0, "secret/open is valid\n", "secret/login is valid, as far as", "secret/made is valid, as far as", "the file is left out")
	says(tree, "apply", 1, "secret.env", "secret.yaml", "keys are read from")
	says(tree, "plan --prune -l team=a", exitPreviewFailed, "whole.yaml", "keys are read from")
}
