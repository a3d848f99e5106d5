package e2e

import (
	"encoding/base64"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestKustomizeBuildsOverlaysAndComponents(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare, "--label", "stage=prod")
	files := tree{
		"base/kustomization.yaml":  "resources: [web.yaml]",
		"base/web.yaml":            "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: elsewhere, name: web}, data: {value: base}}",
		"prod/kustomization.yaml":  "resources: [../base]\nnamePrefix: prod-",
		"extra/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [extra.yaml]",
		"extra/extra.yaml":         `{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}, data: {value: "{{ kept }}"}}`,
	}
	const entry = `path: "{{ .Cluster.metadata.labels.stage }}", targetNamespace: $NS`
	f.deploy(f.treeSource("tree", files), profile("web", everywhere, kustomizationRef("tree", entry+", components: [../extra]")))
	c.want(values{"prod-web": "base", "prod-extra": "{{ kept }}"})
	equal(f, "reason", c.configMap("prod-web").Labels["projectsveltos.io/reason"], "Kustomize")

	before := time.Now()
	files["README.md"] = "Changes no output."
	f.deploy(f.treeSource("tree", files))
	c.wantNoWrites(before)

	f.deploy(profile("web", everywhere, kustomizationRef("tree", entry)))
	c.want(values{"prod-web": "base"})
	f.run("label", "sveltoscluster", "a", "stage=base", "--overwrite", "--wait", timeoutFlag())
	c.want(values{"web": "base"})
	f.withdraw("web")
	c.want(values{})
}

func TestKustomizeSubstitutesInSveltosOrder(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	packed := f.tarball(kustomized(configMap("web", "{{ .A }} {{ .B }} {{ .C }}")))
	f.deploy(
		fmt.Sprintf("{apiVersion: v1, kind: Secret, type: %s, metadata: {name: tree}, data: {kustomize.tar.gz: %s}}", api.SecretTypeProfile, base64.StdEncoding.EncodeToString(packed)),
		templated(sourceOfFiles("rendered", tree{"B": "{{ .Cluster.kind }}", "C": "rendered"})), sourceOfFiles("plain", tree{"C": "{{ .Cluster }}"}),
		profile("web", everywhere, `kustomizationRefs:
- kind: Secret
  name: tree
  values: {A: "{{ .Cluster.metadata.name }}", B: inline, C: inline}
  valuesFrom: [{kind: ConfigMap, name: plain}, {kind: ConfigMap, name: rendered}, {kind: ConfigMap, name: absent, optional: true}]`))
	c.want(values{"web": "a SveltosCluster {{ .Cluster }}"})
	f.deploy(sourceOfFiles("plain", tree{"C": "edited"}))
	c.want(values{"web": "a SveltosCluster edited"})
}

func TestBrokenTreeFailsItsUnitAndPrunesNothing(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	good := kustomized(configMap("web", "{{ .A }}"))
	f.deploy(f.treeSource("tree", good), source("plain", configMap("plain", "1")),
		profile("web", everywhere, policyRefs("plain"), kustomizationRef("tree", "values: {A: one}")))
	for cause, change := range map[string]tree{
		"absent.yaml":   {"kustomization.yaml": "resources: [absent.yaml]"},
		"all.yaml":      {"all.yaml": "kind: [ConfigMap"},
		"Undefined":     {"all.yaml": configMap("web", "{{ .Undefined }}")},
		"../escape":     {"../escape": "text"},
		"/etc/hostname": {"kustomization.yaml": "configMapGenerator: [{name: host, files: [/etc/hostname]}]"},
		"remote":        {"kustomization.yaml": "resources: [$REPO/index.yaml]"},
	} {
		broken := maps.Clone(good)
		maps.Copy(broken, change)
		f.apply(f.treeSource("tree", broken))
		s := c.awaitUnit("web", sourceUnit("tree"), api.StateFailed, "default/tree", cause)
		equal(f, "the other unit", s.unit(sourceUnit("plain")).State, api.StateProvisioned)
	}
	c.want(values{"web": "one", "plain": "1"})
	equal(f, "requests for the remote base", f.repo.Requests("index.yaml"), 0)
	f.deploy(f.treeSource("tree", good))
	c.wantNoDeletes("configmaps")
}
