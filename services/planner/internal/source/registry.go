package source

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/services/planner/internal/signature"
)

// registry is one repository of an OCI registry.
type registry struct {
	repository *remote.Repository
	client     *http.Client
	// reference is the tag or digest that the address named, if any.
	reference string
	// trust is set if what is downloaded must be signed.
	trust *signature.Trust
}

func openRegistry(address *url.URL, access Access) (*registry, error) {
	repository, err := remote.NewRepository(address.Host + "/" + tagOf(strings.Trim(address.Path, "/")))
	if err != nil {
		return nil, err
	}
	credential, err := access.credential(address)
	if err != nil {
		return nil, err
	}
	client, err := newHTTPClient(access)
	if err != nil {
		return nil, err
	}
	client.CheckRedirect = checkRegistryRedirect
	repository.PlainHTTP = access.PlainHTTP
	repository.Client = headCompleter{&auth.Client{
		Client:     client,
		Header:     http.Header{"User-Agent": {userAgent}},
		Cache:      auth.NewCache(),
		Credential: auth.StaticCredential(address.Host, credential),
	}}
	return &registry{repository: repository, client: client, reference: repository.Reference.Reference}, nil
}

// checkRegistryRedirect also guards an identity token, which goes to the token service in the body of a POST.
func checkRegistryRedirect(req *http.Request, via []*http.Request) error {
	if req.Method == http.MethodPost && !sameServer(via[0].URL, req.URL) {
		return errors.New("the token service redirects the login to another server")
	}
	return checkRedirect(req, via)
}

func (r *registry) close() { r.client.CloseIdleConnections() }

// A tag cannot hold a plus sign, so Helm and Flux write an underscore.
func tagOf(version string) string { return strings.ReplaceAll(version, "+", "_") }
func versionOf(tag string) string { return strings.ReplaceAll(tag, "_", "+") }

func (r *registry) resolve(ctx context.Context, reference string) (ocispec.Descriptor, error) {
	manifest, err := r.repository.Resolve(ctx, reference)
	if err != nil {
		return manifest, fmt.Errorf("%s: %w", reference, registryError(err))
	}
	return manifest, nil
}

// pickTag returns the highest version in a range, among the tags that filter matches.
func (r *registry) pickTag(ctx context.Context, wanted string, filter *regexp.Regexp) (string, error) {
	versions, err := r.versions(ctx, filter)
	if err != nil {
		return "", err
	}
	version, err := pickVersion(wanted, versions)
	return tagOf(version), err
}

// versions lists the tags that filter matches, or all if it is nil, as versions are written.
func (r *registry) versions(ctx context.Context, filter *regexp.Regexp) ([]string, error) {
	var (
		versions []string
		seen     int
	)
	err := r.repository.Tags(ctx, "", func(tags []string) error {
		seen += max(len(tags), 1)
		if seen > limits.Tags {
			return fmt.Errorf("there are more than %d", limits.Tags)
		}
		for _, tag := range tags {
			if filter == nil || filter.MatchString(tag) {
				versions = append(versions, versionOf(tag))
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing tags: %w", registryError(err))
	}
	return versions, nil
}

func (r *registry) layers(ctx context.Context, descriptor ocispec.Descriptor) ([]ocispec.Descriptor, error) {
	data, err := r.read(ctx, descriptor, limits.ManifestBytes)
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	if json.Unmarshal(data, &manifest) != nil || len(manifest.Layers) == 0 {
		return nil, fmt.Errorf("%s has no layers: its media type is %s", descriptor.Digest, descriptor.MediaType)
	}
	return manifest.Layers, nil
}

// read checks what it downloads against its digest.
func (r *registry) read(ctx context.Context, descriptor ocispec.Descriptor, limit int) ([]byte, error) {
	if err := descriptor.Digest.Validate(); err != nil {
		return nil, fmt.Errorf("the manifest: %w", err)
	}
	if descriptor.Size > int64(limit) {
		return nil, tooLarge(limit)
	}
	data, err := content.FetchAll(ctx, r.repository, descriptor)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", descriptor.Digest, registryError(err))
	}
	return data, nil
}

// registryError drops the body of an answer, which may repeat credentials.
func registryError(err error) error {
	var answer *errcode.ErrorResponse
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		return ErrNotFound
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return statusError(http.StatusUnauthorized)
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("the registry speaks plain HTTP: allow that with plainHTTP, or with insecure in an OCIRepository")
	case errors.As(err, &answer):
		return statusError(answer.StatusCode)
	}
	return err
}

const digestHeader = "Docker-Content-Digest"

// headCompleter answers a HEAD from a GET where a registry leaves out the digest or the size, or has no HEAD. ORAS
// gives up on such a registry.
type headCompleter struct{ remote.Client }

func (c headCompleter) Do(req *http.Request) (*http.Response, error) {
	res, err := c.Client.Do(req)
	if err != nil || req.Method != http.MethodHead || !isIncomplete(res) {
		return res, err
	}
	res.Body.Close()
	get := req.Clone(req.Context())
	get.Method = http.MethodGet
	res, err = c.Client.Do(get)
	if err != nil || res.StatusCode != http.StatusOK {
		return res, err
	}
	defer res.Body.Close()
	manifest, err := readAtMost(res.Body, limits.ManifestBytes)
	if err != nil {
		return nil, err
	}
	head := *res
	head.Body, head.ContentLength = http.NoBody, int64(len(manifest))
	if head.Header.Get(digestHeader) == "" {
		head.Header.Set(digestHeader, fmt.Sprintf("sha256:%x", sha256.Sum256(manifest)))
	}
	return &head, nil
}

func isIncomplete(head *http.Response) bool {
	if head.StatusCode == http.StatusOK {
		return head.Header.Get(digestHeader) == "" || head.ContentLength <= 0
	}
	return head.StatusCode == http.StatusMethodNotAllowed || head.StatusCode == http.StatusNotImplemented
}
