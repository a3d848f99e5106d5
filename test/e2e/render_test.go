package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

const gatewayTemplates = `
apiVersion: v1
kind: ConfigMap
metadata: {name: gateway}
data:
  value: "{{ .Values.size }} {{ .Values.zone }}"
  version: {{ .Capabilities.KubeVersion.Version }}
  apis: "{{ range .Capabilities.APIVersions | uniq }}{{ if regexMatch "^(([a-z]+|[a-z.]+k8s.io)/)?v[0-9a-z]+(/[A-Za-z]+)?$" . }}{{ . }} {{ end }}{{ end }}"
  widgets: "{{ .Capabilities.APIVersions.Has "$NS.example.com/v1/Widget" }}"
  login: "user:{{ .Values.password }}"
---
apiVersion: v1
kind: Secret
metadata: {name: gateway}
stringData: {password: {{ .Values.password }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS-gateway, namespace: ignored}
---
{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: gateway}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hook, annotations: {helm.sh/hook: post-install}}
data: {value: hook}
`

func TestRenderEqualsWhatValueFilesThenDeploy(t *testing.T) {
	f := newFleet(t)
	a, b := f.addCluster("a", bare), f.addCluster("b", spare)
	f.publish("gateway", map[string]string{"crds/widget.yaml": widgetDefinition("one"), "templates/all.yaml": gatewayTemplates})
	const password = "s3cret-word"
	fromRepo := "{kind: GitRepository, namespace: default, name: platform, "
	files := tree{
		"values/common.yaml": "size: small\nzone: any", "values/a.yaml": "\ufeffzone: north\r\n", "variables.yaml": "Ring: '1.10'",
		"plain/a.yaml": configMap("plain", "one"), "built/kustomization.yaml": "{namePrefix: k-, resources: [a.yaml]}", "built/a.yaml": renderedMap("built", "ring {{ .Ring }}"),
		"fleet/login.yaml": secretSource("login", "password: "+password),
		"fleet/profiles/gateway.yaml": chartProfile(release{name: "gateway", chart: "gateway", more: "valuesFrom: [" + fromRepo + "path: values/common.yaml}, " +
			fromRepo + "path: 'values/{{ .Cluster.metadata.name }}.yaml', optional: true}, {kind: Secret, namespace: default, name: login}]"},
			dependsOn("base"), "extraLabels: {team: platform}", `patches: [{target: {kind: ConfigMap}, patch: '[{"op": "add", "path": "/data/patched", "value": "yes"}]'}]`),
		"fleet/profiles/base.yaml": profile("base", "policyRefs: ["+fromRepo+"path: plain}]", "kustomizationRefs: ["+fromRepo+"path: built, valuesFrom: ["+fromRepo+"path: variables.yaml}]}]"),
	}
	var root string
	for name, text := range files {
		root = strings.TrimSuffix(f.file("checkout/"+name, text), name)
	}
	version := a.awaitStatus("a version", func(s api.ClusterStatus) bool { return s.Ready }).Status.Version
	rendered := f.run("render", "-f", filepath.Join(root, "fleet"), "--source", "platform="+root, "--cluster", "a", "--label", "env=test", "--kube-version", version)
	f.omits(rendered, password)

	repo := f.newGit()
	repo.commit(files)
	url := f.serveHTTP(repo).URL + sandbox.GitPath
	f.apply(fluxSource("GitRepository", "platform", url, "interval: 1s"))
	f.run("apply", "-R", "-f", filepath.Join(root, "fleet"), "--wait", timeoutFlag())
	a.want(values{"gateway": "small north", "hook": "hook", "plain": "one", "k-built": "ring 1.10"})
	equal(f, "rendered objects", a.wantAsRendered(rendered), []string{
		"ConfigMap plain", "ConfigMap k-built", "CustomResourceDefinition widgets." + f.ns + ".example.com",
		"Secret gateway", "ConfigMap gateway", "ClusterRole " + f.ns + "-gateway", "Widget gateway", "ConfigMap hook",
	})

	// The same comes of the remote repository.
	remote := f.file("remote.yaml", fluxSource("GitRepository", "platform", url))
	equal(f, "the render of the remote", f.run("render", "-f", filepath.Join(root, "fleet"), "-f", remote, "--cluster", "a", "--label", "env=test", "--kube-version", version), rendered)

	repo.commit(tree{"values/b.yaml": "zone: south"})
	b.await(values{"gateway": "small south", "hook": "hook", "plain": "one", "k-built": "ring 1.10"})
	f.wait()
	equal(f, "history of the other cluster", a.history("gateway"), history{1: "deployed"})

	repo.commit(tree{"values/b.yaml": "zone: [south"})
	b.awaitUnit("gateway", releaseUnit("gateway"), api.StateFailed, "GitRepository default/platform, file values/b.yaml")
	equal(f, "history after a broken file", b.history("gateway"), history{1: "superseded", 2: "deployed"})
}

// wantAsRendered compares each rendered object with the cluster's, and returns their names.
func (c *cluster) wantAsRendered(rendered string) (names []string) {
	c.f.t.Helper()
	for _, text := range strings.Split("\n"+rendered, "\n---\n")[1:] {
		var want unstructured.Unstructured
		var listed unstructured.UnstructuredList
		c.f.must(yaml.Unmarshal([]byte(text), &want))
		c.f.must(yaml.Unmarshal([]byte(c.kubectl(text, "get", "-f", "-", "-o", "yaml")), &listed))
		live := listed.Items[0]
		names = append(names, want.GetKind()+" "+want.GetName())
		if at := differenceOf(want.Object, live.Object); at != "" {
			c.f.t.Errorf("%s differs at %s", names[len(names)-1], at)
		}
		// The server adds defaults, but nothing to these.
		for _, field := range [][]string{{"data"}, {"metadata", "labels"}, {"metadata", "annotations"}} {
			wanted, _, _ := unstructured.NestedStringMap(want.Object, field...)
			found, _, _ := unstructured.NestedStringMap(live.Object, field...)
			maps.DeleteFunc(found, func(key, _ string) bool {
				return strings.HasPrefix(key, "projectsveltos.io/") || strings.HasPrefix(key, "tender.dev/")
			})
			equal(c.f, fmt.Sprint(names[len(names)-1], field), slices.Sorted(maps.Keys(wanted)), slices.Sorted(maps.Keys(found)))
		}
	}
	return names
}

// differenceOf names the first rendered value that the live object lacks. Only the password may be masked.
func differenceOf(want, live any) string {
	fields, isMap := want.(map[string]any)
	if !isMap {
		if reflect.DeepEqual(want, live) {
			return ""
		}
		return fmt.Sprintf(": rendered %v\nlive %v", want, live)
	}
	liveFields, _ := live.(map[string]any)
	for key, value := range fields {
		masked := value == "***" && (key == "login" || key == "password")
		if at := differenceOf(value, liveFields[key]); at != "" && !masked {
			return "." + key + at
		}
	}
	return ""
}
