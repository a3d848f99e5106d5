package admission

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
)

// UnsuitedVerification returns the field of a chart that cannot verify what its repositoryURL gives, and why. Both are
// empty if there is none. The planner asks again once it has rendered a templated address.
func UnsuitedVerification(chart api.HelmChart) (name, why string) {
	scheme, _, _ := strings.Cut(strings.ToLower(chart.RepositoryURL), "://")
	instead := "set verify in the repository's own document"
	switch scheme {
	case "oci":
		instead = "use signatureVerification"
	case "http", "https":
		instead = "use provenanceVerification"
	}
	switch {
	case chart.SignatureVerification != nil && scheme != "oci":
		return "signatureVerification", "is for a chart in an oci:// registry; " + instead
	case chart.ProvenanceVerification != nil && scheme != "http" && scheme != "https":
		return "provenanceVerification", "is for a chart in an HTTP repository; " + instead
	}
	return "", ""
}

func checkChartVerification(c *fields.Checker, at *field.Path, chart api.HelmChart) {
	scheme, _, _ := strings.Cut(chart.RepositoryURL, "://")
	if name, why := UnsuitedVerification(chart); name != "" && !fields.IsTemplate(scheme) {
		c.Refuse(at.Child(name), "%s", why)
		return
	}
	if provenance := chart.ProvenanceVerification; provenance != nil {
		at := at.Child("provenanceVerification", "keyringSecretRef")
		if provenance.KeyringSecretRef == nil {
			c.Refuse(at, "is required")
		}
		c.SecretReference(at, provenance.KeyringSecretRef)
	}
	signed := chart.SignatureVerification
	if signed == nil {
		return
	}
	at = at.Child("signatureVerification")
	c.Required(at.Child("provider"), string(signed.Provider))
	fields.OneOf(c, at.Child("provider"), signed.Provider, api.SignedWithKey, api.SignedKeyless)
	c.SecretReference(at.Child("secretRef"), signed.SecretRef)
	c.SecretReference(at.Child("trustedRootSecretRef"), signed.TrustedRootSecretRef)
	switch hasKey := signed.SecretRef != nil; {
	case signed.Provider == api.SignedWithKey && !hasKey:
		c.Refuse(at.Child("secretRef"), "is required with the provider %s", signed.Provider)
	case signed.Provider == api.SignedKeyless && hasKey:
		c.Refuse(at.Child("secretRef"), "is for the provider %s", api.SignedWithKey)
	case signed.Provider == api.SignedWithKey, signed.Provider == api.SignedKeyless:
		checkSigners(c, at, hasKey, signed.TrustedRootSecretRef != nil, signed.MatchOIDCIdentity)
	}
}

func checkOCIVerification(c *fields.Checker, at *field.Path, verify *api.OCIVerification) {
	if verify == nil {
		return
	}
	if verify.Provider == "notation" {
		c.Unsupported(at.Child("provider"), "signatures made with notation; use cosign")
		return
	}
	fields.OneOf(c, at.Child("provider"), verify.Provider, "cosign")
	checkLocalSecret(c, at.Child("secretRef"), verify.SecretRef)
	checkLocalSecret(c, at.Child("trustedRootSecretRef"), verify.TrustedRootSecretRef)
	checkSigners(c, at, verify.SecretRef != nil, verify.TrustedRootSecretRef != nil, verify.MatchOIDCIdentity)
}

// checkSigners takes either a key, or a trust root with the identities that may sign under it.
func checkSigners(c *fields.Checker, at *field.Path, hasKey, hasRoot bool, identities []api.OIDCIdentity) {
	const notWithKey = "is for keyless signatures, and would not be checked beside secretRef"
	root, list := at.Child("trustedRootSecretRef"), at.Child("matchOIDCIdentity")
	switch {
	case hasKey && hasRoot:
		c.Refuse(root, notWithKey)
	case !hasKey && !hasRoot:
		c.Refuse(root, "is required for keyless signatures, since Tender fetches no trust root; store trusted_root.json in a Secret")
	}
	switch {
	case hasKey && len(identities) > 0:
		c.Refuse(list, notWithKey)
	case !hasKey && len(identities) == 0:
		c.Refuse(list, "is required for keyless signatures, since anybody can make one")
	}
	for i, identity := range identities {
		for _, part := range [][2]string{{"issuer", identity.Issuer}, {"subject", identity.Subject}} {
			c.Required(list.Index(i).Child(part[0]), part[1])
			c.Regexp(list.Index(i).Child(part[0]), fields.Literal(part[1]))
		}
	}
}

func checkGitVerification(c *fields.Checker, at *field.Path, verify *api.GitVerification, ref api.GitRef) {
	if verify == nil {
		return
	}
	fields.OneOf(c, at.Child("mode"), verify.Mode, api.VerifyHead, api.VerifyTag, api.VerifyTagAndHead, api.VerifyHeadOld)
	checkLocalSecret(c, at.Child("secretRef"), &verify.SecretRef)
	if verify.Mode.CoversTag() && !namesTag(ref) {
		c.Refuse(at.Child("mode"), "%s needs ref.tag, ref.semver or a ref.name under refs/tags/, and no ref.commit", verify.Mode)
	}
}

func namesTag(ref api.GitRef) bool {
	switch {
	case ref.Commit != "":
		return false
	case ref.Name != "":
		return strings.HasPrefix(ref.Name, "refs/tags/")
	}
	return ref.SemVer != "" || ref.Tag != ""
}
