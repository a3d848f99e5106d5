package source

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
)

// Address is what a repository's document follows. Documents with equal addresses get the same commits, however they
// spell that and whatever credentials they show.
type Address struct{ repository, reference string }

// AddressOf returns the zero value for a request that is for no repository. The revision is its last, if there is one,
// and says which branch HEAD stands for.
func AddressOf(r Request, revision string) Address {
	switch {
	case r.Git != nil:
		return Address{"git " + plainURL(r.Git.URL), gitReference(r.Git.Ref, revision)}
	case r.OCI != nil:
		ref := r.OCI.Ref
		reference := cmp.Or(ref.Digest, ref.Tag, defaultTag)
		if ref.Digest == "" && ref.SemVer != "" {
			reference = "semver " + ref.SemVer + " " + ref.SemVerFilter
		}
		return Address{"oci " + plainURL(r.OCI.URL), reference}
	}
	return Address{}
}

// plainURL is the same for HTTPS and SSH, with or without .git.
func plainURL(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	host := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(u.Host), ":443"), ":22")
	return host + "/" + strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")
}

func gitReference(ref api.GitRef, revision string) string {
	name, _, named := strings.Cut(revision, "@sha1:")
	switch {
	case ref.Commit != "":
		return strings.ToLower(ref.Commit)
	case ref.Name == headName && named && name != headName:
		return branchPrefix + name
	case ref.Name != "":
		return strings.TrimSuffix(ref.Name, "^{}")
	case ref.SemVer != "":
		return "semver " + ref.SemVer
	case ref.Tag != "":
		return tagPrefix + ref.Tag
	}
	return branchPrefix + cmp.Or(ref.Branch, defaultBranch)
}
