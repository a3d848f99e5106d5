package source

import (
	"errors"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/signature"
)

// Request names one remote source. Exactly one of Chart, URL, Git and OCI is set.
type Request struct {
	Chart  *ChartRequest          `json:"chart,omitempty"`
	URL    *URLRequest            `json:"url,omitempty"`
	Git    *api.GitRepositorySpec `json:"git,omitempty"`
	OCI    *api.OCIRepositorySpec `json:"oci,omitempty"`
	Access Access                 `json:"access,omitzero"`
	// Trust is set if the content must be signed. It is part of the source's ID, so content that was fetched with other
	// keys, or with none, never passes for this request's.
	Trust *signature.Trust `json:"trust,omitempty"`
	// ForReviewer marks a fetch of a reviewer's plan, whose result is never stored.
	ForReviewer bool `json:"-"`
}

// ChartRequest names a chart in an http(s) or oci repository.
type ChartRequest struct {
	RepositoryURL string `json:"repositoryURL"`
	// Name has no repository name in front. In a registry it may end in a tag, or in @ and a digest.
	Name string `json:"name"`
	// Version is exact or a range. Empty means the latest release.
	Version string `json:"version,omitempty"`
	// PassCredentialsAll sends an HTTP repository's credentials to every host that it points to.
	PassCredentialsAll bool `json:"passCredentialsAll,omitempty"`
}

// digest is the one in the name, or "".
func (c ChartRequest) digest() string {
	_, digest, _ := strings.Cut(c.Name, "@")
	return digest
}

// URLRequest names manifests or a tar archive at an http(s) or oci address.
type URLRequest struct {
	URL string `json:"url"`
	// Digest, as sha256:HEX, is what the body of an HTTP address must be.
	Digest string `json:"digest,omitempty"`
}

// Access is how to reach a source and what to show it.
type Access struct {
	Username string `json:"username,omitempty"`
	// Password is also the passphrase of Identity.
	Password string `json:"password,omitempty"`
	// Token is a bearer token, and wins over the other credentials.
	Token string `json:"token,omitempty"`
	// DockerConfig is a config.json with an entry for the source's host.
	DockerConfig []byte `json:"dockerConfig,omitempty"`

	CA         []byte `json:"ca,omitempty"`
	ClientCert []byte `json:"clientCert,omitempty"`
	ClientKey  []byte `json:"clientKey,omitempty"`

	// Identity is a private SSH key.
	Identity   []byte `json:"identity,omitempty"`
	KnownHosts []byte `json:"knownHosts,omitempty"`

	// Insecure accepts any TLS certificate. It does not affect SSH.
	Insecure bool `json:"insecure,omitempty"`
	// PlainHTTP reaches a registry without TLS.
	PlainHTTP bool  `json:"plainHTTP,omitempty"`
	Proxy     Proxy `json:"proxy,omitzero"`

	// Tenant is who asks, if the request is for a chart or may use a credential helper. So a tenant shares no such fetch.
	Tenant api.Tenant `json:"tenant,omitzero"`
	// Confined says that a tenant has named the address. It keeps the fetch, with all that this leads to, within reach.
	Confined bool `json:"confined,omitempty"`
	reach    Reach

	// identityToken says that Password is one, and remoteOnly that no local address may be reached.
	identityToken, remoteOnly bool
}

// At returns the request for a revision that this one has given. A tag that must be signed is still asked for by name, and so is
// a version in an HTTP repository, so the caller must compare what comes.
func (r Request) At(revision string) Request {
	hash := api.Commit{Revision: revision}.Hash()
	name, named := strings.CutSuffix(revision, "@"+hash)
	switch {
	case r.Chart != nil:
		chart := *r.Chart
		chart.Version = name
		if named {
			chart.Name, _, _ = strings.Cut(chart.Name, "@")
			chart.Name += "@" + hash
		}
		r.Chart = &chart
	case r.Git != nil:
		spec := *r.Git
		if spec.Verify != nil && spec.Verify.Mode.CoversTag() {
			spec.Ref = api.GitRef{Tag: strings.TrimPrefix(name, tagPrefix)}
		} else {
			spec.Ref = api.GitRef{Commit: strings.TrimPrefix(hash, "sha1:")}
		}
		r.Git = &spec
	case r.OCI != nil:
		spec := *r.OCI
		spec.Ref = api.OCIRef{Digest: hash}
		r.OCI = &spec
	}
	return r
}

// Floating reports whether the same request can give other content later.
func (r Request) Floating() bool {
	switch {
	case r.Chart != nil:
		return r.Chart.digest() == "" && exactVersion(r.Chart.Version) == nil
	case r.Git != nil:
		return r.Git.Ref.Commit == ""
	case r.OCI != nil:
		return r.OCI.Ref.Digest == ""
	case r.URL != nil && r.URL.Digest != "":
		return false
	case r.URL != nil:
		return !pinnedByDigest.MatchString(r.URL.URL)
	}
	return false
}

// Contradicts reports whether a stored revision cannot be what the request names. Earlier versions of Tender followed
// a chart's tag even if its name had a digest.
func (r Request) Contradicts(revision string) bool {
	return r.Chart != nil && r.Chart.digest() != "" && !strings.HasSuffix(revision, "@"+r.Chart.digest())
}

func (r Request) validate() error {
	named := 0
	for _, set := range []bool{r.Chart != nil, r.URL != nil, r.Git != nil, r.OCI != nil} {
		if set {
			named++
		}
	}
	if named != 1 {
		return errors.New("a request must name exactly one of a chart, a URL, a Git repository and an OCI repository")
	}
	asks := r.Git != nil && r.Git.Verify != nil || r.OCI != nil && r.OCI.Verify != nil
	if r.Chart == nil && asks != (r.Trust != nil) {
		return errors.New("a repository's request must have both verify and its keys, or neither")
	}
	return nil
}
