package dashboard

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/test/sandbox"
)

// fleet is a tender up of one test's own. All its clusters are one API server, on which each has a namespace.
type fleet struct {
	*testing.T

	tender sandbox.Tender
	server *sandbox.Server
	// viewer is the secret of the token named viewer.
	viewer string
}

func newFleet(t *testing.T, flags ...string) *fleet {
	t.Parallel()
	f := &fleet{T: t, tender: sandbox.Tender{Binary: suite.binary, Dir: t.TempDir()}}
	var err error
	f.server, err = f.tender.Up(t.Context(), flags...)
	f.must(err)
	t.Cleanup(f.server.Kill)
	f.viewer = f.run("token", "create", "viewer", "--role", "viewer")
	return f
}

func (f *fleet) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fleet) run(args ...string) string {
	f.Helper()
	return f.runWith("", args...)
}

func (f *fleet) runWith(stdin string, args ...string) string {
	f.Helper()
	var stderr bytes.Buffer
	cmd := f.tender.Command(f.Context(), args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		f.Fatalf("tender %s: %v\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// apply replaces $TEST with a name that no other test has.
func (f *fleet) apply(documents ...string) {
	f.Helper()
	f.runWith(strings.ReplaceAll(strings.Join(documents, "\n---\n"), "$TEST", strings.ToLower(f.Name())), "apply", "-f", "-")
}

func (f *fleet) cluster(name, labels string) string {
	return f.clusterAt(suite.box.Clusters[0].Address, name, labels)
}

func (f *fleet) clusterAt(address, name, labels string) string {
	access, err := suite.box.Clusters[0].User("tender")
	f.must(err)
	access.Address = address
	kubeconfig, err := access.Kubeconfig()
	f.must(err)
	return fmt.Sprintf(`%s
---
{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: %s-sveltos-kubeconfig}, data: {kubeconfig: %s}}`,
		bareCluster(name, labels), name, base64.StdEncoding.EncodeToString(kubeconfig))
}

// bareCluster has no kubeconfig.
func bareCluster(name, labels string) string {
	return fmt.Sprintf("apiVersion: lib.projectsveltos.io/v1beta1\nkind: SveltosCluster\nmetadata: {namespace: default, name: %s, labels: {%s}}\nspec: {}", name, labels)
}

func group(name, labels string) string {
	return fmt.Sprintf("apiVersion: fleet.cattle.io/v1alpha1\nkind: ClusterGroup\nmetadata: {namespace: default, name: %s}\nspec: {selector: {matchLabels: {%s}}}", name, labels)
}

// addon deploys one ConfigMap to the clusters with the labels.
func addon(name, labels string, needs ...string) string {
	return profile(name, labels, `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: "$TEST-{{ .Cluster.metadata.name }}", name: `+name+`}}`, needs...)
}

// failing is a profile whose template fails with the message.
func failing(name, labels, message string, needs ...string) string {
	return profile(name, labels, fmt.Sprintf("{{ fail %q }}", message), needs...)
}

func profile(name, labels, template string, needs ...string) string {
	return fmt.Sprintf(`apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: %[1]s}
spec:
  clusterSelector: {matchLabels: {%[2]s}}
  dependsOn: [%[3]s]
  policyRefs: [{kind: ConfigMap, namespace: default, name: %[1]s}]
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: default, name: %[1]s, annotations: {projectsveltos.io/template: "true"}}
data: {content.yaml: %[4]q}`, name, labels, strings.Join(needs, ", "), template)
}
