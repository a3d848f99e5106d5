package admission_test

import (
	"strings"
	"testing"
)

func TestVerificationThatCouldNotWorkIsRefused(t *testing.T) {
	const (
		at       = "spec.helmCharts[0].signatureVerification"
		key      = "secretRef: {name: a}"
		root     = "trustedRootSecretRef: {name: a}"
		signers  = "matchOIDCIdentity: [{issuer: a, subject: b}]"
		withKey  = "signatureVerification: {provider: PublicKey, " + key + "}"
		withRing = "provenanceVerification: {keyringSecretRef: {name: a}}"
	)
	from := func(address, more string) string {
		return strings.Replace(chart(more), "https://r.invalid", address, 1)
	}
	signed := func(fields ...string) string {
		return from("oci://r.invalid", "signatureVerification: {"+strings.Join(fields, ", ")+"}")
	}
	wantRefusals(t, [][2]string{
		{chart(withKey), at + ": is for a chart in an oci:// registry; use provenanceVerification"},
		{from("https://{{ .Cluster.metadata.name }}", withKey), at + ": is for"},
		{from("ocirepository://a/b/c", withKey), at + ": is for a chart in an oci:// registry; set verify"},
		{from("oci://r.invalid", withRing), "spec.helmCharts[0].provenanceVerification: is for a chart in an HTTP repository; use signatureVerification"},
		{from("gitrepository://a/b/c", withRing), "spec.helmCharts[0].provenanceVerification: is for"},
		{chart("provenanceVerification: {}"), "spec.helmCharts[0].provenanceVerification.keyringSecretRef: is required"},
		{signed(), at + ".provider: is required"},
		{signed("provider: PublicKey"), at + ".secretRef: is required"},
		{signed("provider: PublicKey", key, signers), at + ".matchOIDCIdentity: is for keyless"},
		{signed("provider: PublicKey", key, root), at + ".trustedRootSecretRef: is for keyless"},
		{signed("provider: Keyless", key, root, signers), at + ".secretRef: is for the provider PublicKey"},
		{signed("provider: Keyless", signers), at + ".trustedRootSecretRef: is required"},
		{signed("provider: Keyless", root, "matchOIDCIdentity: [{issuer: a, subject: '('}]"), at + ".matchOIDCIdentity[0].subject"},
		{signed("provider: Keyless", root, "matchOIDCIdentity: [{subject: b}]"), at + ".matchOIDCIdentity[0].issuer: is required"},
		{oci("verify: {" + root + "}"), "spec.verify.matchOIDCIdentity: is required"},
		{oci("provider: aws"), "spec.provider: not supported yet: credentials from the provider aws; use secretRef, or for a registry"},
		{git("verify: {}"), "spec.verify.secretRef.name: is required"},
		{git("verify: {mode: Tag, " + key + "}"), "spec.verify.mode: Tag needs ref.tag"},
		{git("verify: {mode: TagAndHEAD, " + key + "}, ref: {tag: a, commit: abcd}"), "spec.verify.mode: TagAndHEAD needs"},
		{git("sparseCheckout: [../a]"), "spec.sparseCheckout[0]"},
		{git("proxySecretRef: {}"), "spec.proxySecretRef.name: is required"},
	})
}
