package e2e

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

const ciphertext = "ENC[AES256_GCM,data:c2VjcmV0,iv:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=,tag:AAAAAAAAAAAAAAAAAAAAAA==,type:str]"

// encryptedSecret lacks the sops block, without which it cannot be decrypted.
func encryptedSecret(name string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {namespace: $NS, name: " + name + "}\nstringData:\n  password: " + ciphertext + "\n"
}

func TestValidateRefusesWhatApplyWarnsOf(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	broken := f.file("broken.yaml", chartProfile(release{name: "web", values: "value: {{ .Cluster"}))
	f.mentions(f.fail("", "validate", "-f", broken), "broken.yaml", "spec.helmCharts[0].values", "unclosed action")
	r := f.try("", "apply", "-f", broken)
	equal(f, "exit code of apply", r.code, 0)
	f.mentions(r.stderr, "warning: ", "broken.yaml", "spec.helmCharts[0].values")
	c.awaitUnit("web", releaseUnit("web"), api.StateFailed, "unclosed action")

	r = f.try(join(source("unused", "a: ["), profile("nowhere", policyRefs("unused")), chartProfile(release{name: "web", values: "value: {{ .Cluster.metadata.name }}"})),
		"apply", "-f", "-", "--wait", timeoutFlag())
	equal(f, "exit code of --wait with a warning:\n"+r.String(), r.code, 0)
	f.mentions(r.stderr, "warning: ", "data[content.yaml]")
	c.want(values{"web": "a"})
}

func TestEncryptedTextIsRefusedAndPrunesNothing(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.mentions(f.fail(encryptedSecret("direct"), "apply", "-f", "-"), "stringData.password: is encrypted with SOPS")

	built := func(files tree) string {
		return join(sourceOfFiles("built", files), profile("built", everywhere, "kustomizationRefs: [{kind: ConfigMap, namespace: default, name: built}]"))
	}
	f.deploy(addon("plain", "1", everywhere), chartProfile(release{name: "values"}),
		built(tree{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": configMap("built", "1")}))
	f.publish("output", map[string]string{"templates/a.yaml": encryptedSecret("output")})
	f.publish("hook", map[string]string{"templates/a.yaml": strings.Replace(encryptedSecret("hook"), "name: hook", "name: hook, annotations: {helm.sh/hook: post-install}", 1)})
	f.apply(source("plain", encryptedSecret("plain")),
		built(tree{"kustomization.yaml": "secretGenerator: [{name: built, namespace: $NS, envs: [a.env]}]", "a.env": "PASSWORD=" + ciphertext}),
		secretSource("values", "value: "+ciphertext), chartProfile(release{name: "values", more: "valuesFrom: [{kind: Secret, name: values}]"}),
		source("patch", "patch: "+ciphertext), addon("patched", "1", everywhere, "patchesFrom: [{kind: ConfigMap, name: patch}]"),
		sourceOfFiles("whole", tree{"kustomization.yaml": "patches: [{path: a.yaml}]", "a.yaml": "kind: " + ciphertext}),
		profile("whole", everywhere, "kustomizationRefs: [{kind: ConfigMap, name: whole}]"),
		chartProfile(release{name: "output", chart: "output"}), chartProfile(release{name: "hook", chart: "hook"}))
	for profile, unit := range map[string]string{
		"patched": sourceUnit("patched"), "whole": sourceUnit("whole"),
		"plain": sourceUnit("plain"), "built": sourceUnit("built"), "values": releaseUnit("values"), "output": releaseUnit("output"), "hook": releaseUnit("hook"),
	} {
		c.awaitUnit(profile, unit, api.StateFailed, "is encrypted with SOPS")
	}
	c.want(values{"plain": "1", "built": "1", "values": "default"})
	equal(f, "Secrets", c.kubectl("", "get", "secrets", "--field-selector=type=Opaque", "-o", "name"), "")
}
