package admission

import (
	"regexp"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/pkg/api"
)

var (
	commitPattern = regexp.MustCompile(`^[0-9a-fA-F]{4,64}$`)
	digestPattern = regexp.MustCompile(`^(sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})$`)
)

func (r *review) checkGit(spec *api.GitRepositorySpec) {
	r.checkSource(&spec.SourceSpec, "https", "http", "ssh")
	at := field.NewPath("spec", "ref")
	r.checkVersionRange(at.Child("semver"), spec.Ref.SemVer)
	if spec.Ref.Commit != "" && !commitPattern.MatchString(spec.Ref.Commit) {
		r.refuse(at.Child("commit"), "must be the hexadecimal hash of a commit")
	}
}

func (r *review) checkOCI(spec *api.OCIRepositorySpec) {
	r.checkSource(&spec.SourceSpec, "oci")
	at := field.NewPath("spec")
	r.checkVersionRange(at.Child("ref", "semver"), spec.Ref.SemVer)
	r.checkRegexp(at.Child("ref", "semverFilter"), spec.Ref.SemVerFilter)
	if spec.Ref.Digest != "" && !digestPattern.MatchString(spec.Ref.Digest) {
		r.refuse(at.Child("ref", "digest"), "must be a digest such as sha256: and 64 hexadecimal digits")
	}
	oneOf(r, at.Child("layerSelector", "operation"), spec.LayerSelector.Operation, "extract", "copy")
	r.checkLocalSecret(at.Child("certSecretRef"), spec.CertSecretRef)
}

func (r *review) checkSource(spec *api.SourceSpec, schemes ...string) {
	at := field.NewPath("spec")
	r.required(at.Child("url"), spec.URL)
	r.checkURL(at.Child("url"), spec.URL, schemes...)
	r.checkLocalSecret(at.Child("secretRef"), spec.SecretRef)
	switch spec.Provider {
	case "aws", "azure", "gcp", "github":
		r.unsupported(at.Child("provider"), "credentials from the provider "+spec.Provider+"; use secretRef")
	default:
		oneOf(r, at.Child("provider"), spec.Provider, "generic")
	}
}

func (r *review) checkLocalSecret(at *field.Path, ref *corev1.LocalObjectReference) {
	if ref != nil {
		r.required(at.Child("name"), ref.Name)
		r.checkName(at.Child("name"), ref.Name)
	}
}

func (r *review) checkVersionRange(at *field.Path, constraint string) {
	if _, err := semver.NewConstraint(constraint); constraint != "" && err != nil {
		r.refuse(at, `%q is not a version range such as "1.2.x" or ">=1.0.0 <2.0.0"`, constraint)
	}
}

func (r *review) checkRegexp(at *field.Path, pattern string) {
	if _, err := regexp.Compile(pattern); err != nil {
		r.refuse(at, "%v", err)
	}
}
