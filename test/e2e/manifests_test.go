package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestManifestsAreAppliedServerSideAndPruned(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(sourceOfFiles("web", map[string]string{"a.yaml": configMap("kept", "1"), "notes.txt": configMap("dropped", "1")}),
		profile("web", everywhere, policyRefs("web")))
	c.want(values{"kept": "1", "dropped": "1"})
	object := c.configMap("kept")
	equal(f, "manager", object.ManagedFields[0].Manager+" "+string(object.ManagedFields[0].Operation), "application/apply-patch Apply")
	equal(f, "reason", object.Labels["projectsveltos.io/reason"], "Resources")
	for key, want := range map[string]string{
		"owner-kind": "ClusterProfile", "owner-name": "web", "owner-tier": "100",
		"reference-kind": "ConfigMap", "reference-namespace": "default", "reference-name": "web",
	} {
		equal(f, key, object.Annotations["projectsveltos.io/"+key], want)
	}
	equal(f, "tender.dev/owner is missing", object.Annotations["tender.dev/owner"] == "", false)

	c.kubectl("", "patch", "configmap", "kept", "-p", `{"data": {"value": "by hand", "other": "by hand"}}`)
	f.deploy(source("web", configMap("kept", "2")))
	c.want(values{"kept": "2"})
	equal(f, "another manager's field", c.configMap("kept").Data["other"], "by hand")

	f.deploy(profile("web", everywhere))
	c.want(values{})
}

func TestEditRedeploysOnlyTheUnitsThatUseIt(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	refs := "policyRefs: [{kind: ConfigMap, name: open}, {kind: Secret, name: closed}, {kind: ConfigMap, name: quiet}]"
	f.deploy(source("open", configMap("open", "1")), secretSource("closed", configMap("closed", "1")), source("quiet", configMap("quiet", "1")),
		profile("web", everywhere, refs, helmCharts(release{name: "chart"})), addon("dependent", "1", everywhere, dependsOn("web")))
	c.settle()
	deployed := time.Now()

	f.deploy(source("open", configMap("open", "2")))
	f.deploy(secretSource("closed", configMap("closed", "2")))
	f.deploy(source("unused", configMap("unused", "1")))
	c.settle()
	equal(f, "writes", c.writes().Since(deployed).Names(), []string{"open", "closed"})
	c.want(values{"open": "2", "closed": "2", "quiet": "1", "chart": "default", "dependent": "1"})
}

func TestQuickChangeAndBackEndsAtTheLastWish(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(addon("web", "A", everywhere))
	f.deploy(addon("web", "B", everywhere))
	f.deploy(addon("web", "A", everywhere))
	c.want(values{"web": "A"})
	f.apply(addon("web", "B", everywhere))
	f.deploy(addon("web", "A", everywhere))
	c.settle()
	c.want(values{"web": "A"})
}

func TestMissingSourceIsAStatusUntilItArrives(t *testing.T) {
	f := newFleet(t, "--retry-base=1m")
	c := f.addCluster("a", bare)
	f.apply(profile("web", everywhere, policyRefs("web")))
	c.awaitSummary("web", func(s summary) error {
		return missing(s.unit(sourceUnit("web")).Message, "default/web", "does not exist")
	})
	f.deploy(profile("lenient", everywhere, "policyRefs: [{kind: ConfigMap, name: absent, optional: true}]"))
	f.deploy(source("web", configMap("web", "1")))
	c.await(values{"web": "1"})
}

func TestSecretOfAnotherTypeIsNotDeployed(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.apply(strings.Replace(secretSource("web", configMap("web", "1")), api.SecretTypeProfile, "Opaque", 1),
		profile("web", everywhere, "policyRefs: [{kind: Secret, name: web}]"))
	c.awaitSummary("web", func(s summary) error {
		return missing(s.unit("Secret/default/web").Message, "default/web", api.SecretTypeProfile)
	})
	c.want(values{})
}

func TestCustomResourceBeforeItsLargeDefinitionAppliesAtOnce(t *testing.T) {
	// A second attempt would come too late for the test.
	f := newFleet(t, "--retry-base=1m")
	c := f.addCluster("a", bare)
	namespace := "apiVersion: v1\nkind: Namespace\nmetadata: {name: $NS, labels: {made: here}}"
	f.deploy(source("web", widget("first"), widgetDefinition(strings.Repeat("Long. ", 300<<10/6)), namespace),
		profile("web", everywhere, "maxConsecutiveFailures: 1", policyRefs("web")))
	f.mentions(c.kubectl("", "get", "widgets."+f.ns+".example.com", "-o", "name"), "/first")
	f.mentions(c.kubectl("", "get", "namespace", f.ns, "--show-labels"), "made=here")
}

func TestChangedImmutableFieldNeedsForce(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	frozen := func(value string) string { return source("web", configMap("web", value)+"immutable: true") }
	f.deploy(frozen("1"), profile("web", everywhere, policyRefs("web")))

	f.apply(frozen("2"))
	s := c.awaitUnit("web", sourceUnit("web"), api.StateFailed, "immutable", "force")
	equal(f, "status", s.feature(api.FeatureResources).Status, api.FeatureFailedNonRetriable)
	c.want(values{"web": "1"})
	c.wantNoDeletes("configmaps")

	f.deploy(profile("web", everywhere, "policyRefs: [{kind: ConfigMap, namespace: default, name: web, force: true}]"))
	c.want(values{"web": "2"})
}
