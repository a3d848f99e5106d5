package e2e

import (
	"fmt"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func immutableMap(name, value string) string { return configMap(name, value) + "immutable: true\n" }

func forcedProfile(name string, spec ...string) string {
	return profile(name, append(spec, everywhere, "policyRefs: [{kind: ConfigMap, namespace: default, name: "+name+", force: true}]")...)
}

func TestForceKeepsAnObjectWhoseReplacementIsNotAccepted(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", spare)
	f.deploy(source("denied", immutableMap("denied", "1")), forcedProfile("denied"), source("hooked", immutableMap("hooked", "1")), forcedProfile("hooked"))
	const rule = "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}"
	only := func(name string) string {
		return fmt.Sprintf(`matchConditions: [{name: only, expression: "request.namespace == '$NS' && object.metadata.name == '%s'"}]`, name)
	}
	const head = "apiVersion: admissionregistration.k8s.io/v1\nmetadata: {name: $NS}\nkind: "
	guards := join(
		head+"ValidatingAdmissionPolicy\nspec: {matchConstraints: {resourceRules: ["+rule+"]}, "+only("denied")+", validations: [{expression: 'false', reason: Forbidden}]}",
		head+"ValidatingAdmissionPolicyBinding\nspec: {policyName: $NS, validationActions: [Deny]}",
		head+"ValidatingWebhookConfiguration\nwebhooks: [{name: down.example.com, sideEffects: None, admissionReviewVersions: [v1], rules: ["+rule+"], "+
			only("hooked")+", clientConfig: {service: {namespace: $NS, name: down}}}]")
	c.kubectl(guards, "apply", "-f", "-")
	edits := join(source("denied", immutableMap("denied", "2")), source("hooked", immutableMap("hooked", "2")))
	// Admission takes a moment to hear of them.
	f.eventually(func() error {
		return missing(f.try(edits, "plan", "-f", "-").String(), "ValidatingAdmissionPolicy", "down.example.com")
	})

	f.apply(edits)
	c.awaitUnit("denied", sourceUnit("denied"), api.StateFailed, "it stays", "ValidatingAdmissionPolicy")
	c.awaitUnit("hooked", sourceUnit("hooked"), api.StateFailed, "it stays", "down.example.com")
	c.wantNoDeletes("configmaps")

	c.kubectl(guards, "delete", "-f", "-")
	c.await(values{"denied": "2", "hooked": "2"})
}

func TestForceDoesNotActInARepairOfDrift(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(source("web", configMap("web", "1")), forcedProfile("web", "syncMode: ContinuousWithDriftDetection"))

	c.patchMap("web", `{"data": {"value": "by hand"}, "immutable": true}`)
	c.awaitUnit("web", sourceUnit("web"), api.StateFailed, "force does not replace it", "drift")
	c.wantNoDeletes("configmaps")
}

func TestForceReplacesAServiceThatKeepsItsNodePort(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	service := func(address string) string {
		return source("web", "apiVersion: v1\nkind: Service\nmetadata: {namespace: $NS, name: web}\n"+
			"spec: {type: NodePort, clusterIP: "+address+", ports: [{port: 80, nodePort: 30013}]}")
	}
	f.deploy(service("10.96.0.113"), forcedProfile("web"))

	f.mentions(f.plan(1, service("10.96.0.114")), f.expand("replace Service $NS/web"))
	f.deploy(service("10.96.0.114"))
	equal(f, "address", c.field("service", "web", ".spec.clusterIP"), "10.96.0.114")
	f.withdraw("web")
}
