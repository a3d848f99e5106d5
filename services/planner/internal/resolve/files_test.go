package resolve_test

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestValueFiles(t *testing.T) {
	file := func(path, rest string) string {
		return "{kind: GitRepository, namespace: addons, name: repo, path: '" + path + "', " + rest + "}"
	}
	named := map[api.Digest]string{
		wire.Sum(wire.Canonical(map[string][]byte{"values/common.yaml": []byte("a: 1")})): "common",
		wire.Sum(wire.Canonical(map[string][]byte{"values/a.yaml": []byte("a: 2")})):      "own",
	}
	for name, c := range map[string]struct {
		kind       api.Kind
		from, want string
	}{
		"in the order of the list":          {from: file("values/common.yaml", "") + ", " + file("values/{{ .Cluster.metadata.name }}.yaml", ""), want: "common own"},
		"a path is cleaned":                 {from: file("/./values//{{ .ClusterName }}.yaml", ""), want: "own"},
		"an optional file may be absent":    {from: file("values/b.yaml", "optional: true") + ", " + file("values/a.yaml", "optional: true"), want: "own"},
		"another may not":                   {from: file("values/b.yaml", ""), want: "Failed: GitRepository addons/repo has no file values/b.yaml"},
		"a folder is not an absent file":    {from: file("values", "optional: true"), want: "Failed: values is a folder of GitRepository addons/repo; name a file"},
		"nor is an empty path":              {from: file(`{{ "" }}`, "optional: true"), want: `Failed: GitRepository addons/repo: path "" names no file`},
		"nor a path out of the source":      {from: file(`{{ ".." }}/a.yaml`, "optional: true"), want: `Failed: GitRepository addons/repo: path "../a.yaml" leads out of the tree`},
		"nor a label that is missing":       {from: file("{{ .Cluster.metadata.labels.ring }}.yaml", "optional: true"), want: "Failed: "},
		"nor a file that is too large":      {from: file("large.yaml", "optional: true"), want: "Failed: GitRepository addons/repo, file large.yaml: is larger than 1 MiB"},
		"a path draws nothing at random":    {from: file("{{ randAlpha 3 }}.yaml", "optional: true"), want: "Failed: "},
		"a repository is never optional":    {from: "{kind: GitRepository, namespace: addons, name: none, path: a, optional: true}", want: "Failed: Referenced resource: GitRepository addons/none does not exist"},
		"nor is its fetch":                  {from: "{kind: GitRepository, namespace: addons, name: down, path: a, optional: true}", want: "Failed: cannot fetch GitRepository addons/down: status 500"},
		"the first fetch is waited for":     {from: "{kind: OCIRepository, namespace: addons, name: late, path: a, optional: true}", want: "Pending: fetching OCIRepository addons/late"},
		"a Profile reads its own namespace": {kind: api.KindProfile, from: file("values/a.yaml", ""), want: "Failed: Referenced resource: GitRepository fleet/repo does not exist"},
	} {
		if c.kind == "" {
			c.kind = api.KindClusterProfile
		}
		for list, spec := range map[string]string{
			"helmCharts":        "helmCharts: [" + chart("c", "app", "valuesFrom: ["+c.from+"]") + "]",
			"kustomizationRefs": "kustomizationRefs: [{kind: ConfigMap, name: own, valuesFrom: [" + c.from + "]}]",
			"patchesFrom":       "policyRefs: [{kind: ConfigMap, name: own}], patchesFrom: [" + c.from + "]",
		} {
			t.Run(name+" in "+list, func(t *testing.T) {
				revision := resolved(t, c.kind, spec)
				if hold := revision.Units[0].Hold; hold != nil {
					if got := string(hold.State) + ": " + hold.Message; !strings.Contains(c.want, ": ") || !strings.HasPrefix(got, c.want) {
						t.Errorf("got  %s\nwant %s", got, c.want)
					}
					return
				}
				var files []string
				for _, blob := range revision.Blobs() {
					if named[blob] != "" {
						files = append(files, named[blob])
					}
				}
				if got := strings.Join(files, " "); got != c.want {
					t.Errorf("got  %s\nwant %s", got, c.want)
				}
			})
		}
	}
}
