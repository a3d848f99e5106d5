package admission

import (
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/pkg/api"
)

var (
	commitPattern = regexp.MustCompile(`^[0-9a-fA-F]{4,64}$`)
	digestPattern = regexp.MustCompile(`^(sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})$`)
)

const otherCredentials = "use secretRef, or for a registry leave this out and give the planner a --credential-helper"

func checkGit(c *fields.Checker, spec *api.GitRepositorySpec) {
	checkSource(c, &spec.SourceSpec, "https", "http", "ssh")
	at := field.NewPath("spec", "ref")
	checkVersionRange(c, at.Child("semver"), spec.Ref.SemVer)
	if spec.Ref.Commit != "" && !commitPattern.MatchString(spec.Ref.Commit) {
		c.Refuse(at.Child("commit"), "must be the hexadecimal hash of a commit")
	}
	checkGitVerification(c, field.NewPath("spec", "verify"), spec.Verify, spec.Ref)
	for i, folder := range spec.SparseCheckout {
		at := field.NewPath("spec", "sparseCheckout").Index(i)
		c.Required(at, folder)
		if _, err := archive.Clean(strings.TrimLeft(folder, "/")); err != nil {
			c.Refuse(at, "%v", err)
		}
	}
}

func checkOCI(c *fields.Checker, spec *api.OCIRepositorySpec) {
	checkSource(c, &spec.SourceSpec, "oci")
	at := field.NewPath("spec")
	checkVersionRange(c, at.Child("ref", "semver"), spec.Ref.SemVer)
	c.Regexp(at.Child("ref", "semverFilter"), spec.Ref.SemVerFilter)
	if spec.Ref.Digest != "" && !digestPattern.MatchString(spec.Ref.Digest) {
		c.Refuse(at.Child("ref", "digest"), "must be a digest such as sha256: and 64 hexadecimal digits")
	}
	fields.OneOf(c, at.Child("layerSelector", "operation"), spec.LayerSelector.Operation, "extract", "copy")
	checkLocalSecret(c, at.Child("certSecretRef"), spec.CertSecretRef)
	checkOCIVerification(c, at.Child("verify"), spec.Verify)
}

func checkSource(c *fields.Checker, spec *api.SourceSpec, schemes ...string) {
	at := field.NewPath("spec")
	c.Required(at.Child("url"), spec.URL)
	c.URL(at.Child("url"), spec.URL, schemes...)
	checkLocalSecret(c, at.Child("secretRef"), spec.SecretRef)
	checkLocalSecret(c, at.Child("proxySecretRef"), spec.ProxySecretRef)
	switch spec.Provider {
	case "aws", "azure", "gcp", "github":
		c.Unsupported(at.Child("provider"), "credentials from the provider "+spec.Provider+"; "+otherCredentials)
	default:
		fields.OneOf(c, at.Child("provider"), spec.Provider, "generic")
	}
}

func checkLocalSecret(c *fields.Checker, at *field.Path, ref *corev1.LocalObjectReference) {
	if ref != nil {
		c.Required(at.Child("name"), ref.Name)
		c.Name(at.Child("name"), ref.Name)
	}
}

func checkVersionRange(c *fields.Checker, at *field.Path, constraint string) {
	if _, err := semver.NewConstraint(constraint); constraint != "" && err != nil {
		c.Refuse(at, `%q is not a version range such as "1.2.x" or ">=1.0.0 <2.0.0"`, constraint)
	}
}
