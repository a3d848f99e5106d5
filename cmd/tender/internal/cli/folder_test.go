package cli

import (
	"maps"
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
		"a slip is no stray file": {files: files{"fleet/b.yaml": strings.Replace(profileDoc("b"), "ClusterProfile", "ClusterProfil", 1)}, command: "validate -R", says: "b.yaml"},
		"nothing is pruned for being skipped": {
			files: files{".sourceignore": "kept.yaml", "fleet/kept.yaml": labelledMap}, command: "apply -R --prune -l team=a", says: "--prune would delete its ConfigMap default/kept",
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
