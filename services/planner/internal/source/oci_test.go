package source

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"testing"

	ociserver "github.com/google/go-containerregistry/pkg/registry"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

type layer struct {
	mediaType string
	data      []byte
}

func newRegistryHandler() http.Handler {
	return ociserver.New(ociserver.Logger(log.New(io.Discard, "", 0)))
}

// push returns the digest of the manifest.
func push(t *testing.T, s *server, name, tag string, layers ...layer) string {
	t.Helper()
	repository := must(remote.NewRepository(s.host() + "/" + name))
	repository.PlainHTTP, repository.Client = s.TLS == nil, s.Client()
	var options oras.PackManifestOptions
	for _, l := range layers {
		options.Layers = append(options.Layers, must(oras.PushBytes(t.Context(), repository, cmp.Or(l.mediaType, "application/x-test"), l.data)))
	}
	manifest := must(oras.PackManifest(t.Context(), repository, oras.PackManifestVersion1_1, "application/x-test", options))
	if err := repository.Tag(t.Context(), manifest, tag); err != nil {
		t.Fatal(err)
	}
	return manifest.Digest.String()
}

func TestOCIReferences(t *testing.T) {
	s := serve(t, newRegistryHandler())
	address, digests := "oci://"+s.host()+"/config", map[string]string{}
	for _, tag := range []string{"latest", "v1.0.0", "v1.1.0", "v1.2.0-rc.1", "v1.2.0-test.1", "some_tag"} {
		digests[tag] = push(t, s, "config", tag, layer{data: tarOf("a.yaml", tag)})
	}
	for ref, tag := range map[api.OCIRef]string{
		{}: "latest", {Tag: "some_tag"}: "some_tag", {Tag: "v1.0.0", SemVer: "1.x"}: "v1.1.0", {SemVer: ">=1.0.0-0", SemVerFilter: "-rc"}: "v1.2.0-rc.1",
	} {
		got := fetch(t, NewFetcher(), ociAt(address, ref), "")
		wantFiles(t, got.Data, "a.yaml", tag)
		if got.Revision != tag+"@"+digests[tag] {
			t.Errorf("%+v: got revision %s", ref, got.Revision)
		}
	}
	pinned := digests["v1.0.0"]
	for _, req := range []Request{ociAt(address, api.OCIRef{SemVer: "1.x", Digest: pinned}), with(urlAt(address+"@"+pinned), Access{PlainHTTP: true})} {
		got := fetch(t, NewFetcher(), req, "")
		wantFiles(t, got.Data, "a.yaml", "v1.0.0")
		if got.Revision != pinned {
			t.Errorf("got revision %s, want %s", got.Revision, pinned)
		}
	}
	for _, req := range []Request{
		ociAt(address, api.OCIRef{Tag: "none"}), ociAt(address, api.OCIRef{SemVer: "2.x"}), ociAt(address+"/none", api.OCIRef{SemVer: "*"}),
	} {
		wantNotFound(t, req, address)
	}
	wantFailure(t, ociAt(address+":latest", api.OCIRef{}), "use ref")
	wantFailure(t, urlAt(address), "plainHTTP")
}

func TestAMovedTagIsNoticed(t *testing.T) {
	s, f := serve(t, newRegistryHandler()), NewFetcher()
	address := "oci://" + s.host()
	for _, req := range []Request{ociAt(address+"/web", api.OCIRef{Tag: "1.0.0"}), urlAt(address + "/web:1.0.0"), chartAt(address, "1.0.0")} {
		req.Access.PlainHTTP = true
		push(t, s, "web", "1.0.0", layer{chartMediaType, chartOf("web", "1.0.0")})
		first := fetch(t, f, req, "")
		blobs := len(s.got("/blobs/"))
		if !fetch(t, f, req, first.Revision).Unchanged || len(s.got("/blobs/")) != blobs {
			t.Errorf("%s: a poll saw a change or downloaded", req.describe())
		}
		push(t, s, "web", "1.0.0", layer{chartMediaType, tarOf("web/Chart.yaml", "moved")})
		wantFiles(t, fetch(t, f, req, first.Revision).Data, "web/Chart.yaml", "moved")
	}
}

func TestLayers(t *testing.T) {
	s := serve(t, newRegistryHandler())
	address := "oci://" + s.host() + "/web"
	push(t, s, "web", "latest", layer{data: tarOf("z.yaml", "1", "logo.png", "", "a.yaml", "1")}, layer{"text/yaml", []byte("2")}, layer{data: tarOf("a.yaml", "3")})
	wantFiles(t, fetch(t, NewFetcher(), with(urlAt(address), Access{PlainHTTP: true}), "").Data,
		"z.yaml", "1", "logo.png", "", "before-layer-3/a.yaml", "1", "content-2.yaml", "2", "a.yaml", "3")

	req := ociAt(address, api.OCIRef{})
	wantFiles(t, fetch(t, NewFetcher(), req, "").Data, "z.yaml", "1", "a.yaml", "1")
	req.OCI.Ignore = new("z.*")
	wantFiles(t, fetch(t, NewFetcher(), req, "").Data, "logo.png", "", "a.yaml", "1")
	req.OCI.LayerSelector.MediaType = "text/yaml"
	wantFiles(t, fetch(t, NewFetcher(), req, "").Data, "content.yaml", "2")
	req.OCI.LayerSelector.MediaType = "text/none"
	wantFailure(t, req, "no layer of the media type text/none")

	push(t, s, "web", "1.0.0", layer{data: []byte("a")})
	wantFailure(t, with(chartAt("oci://"+s.host(), "1.0.0"), Access{PlainHTTP: true}), "not a chart")
}

func TestLayersAreCheckedAndBounded(t *testing.T) {
	handler := newRegistryHandler()
	push(t, serve(t, handler), "config", "latest", layer{data: []byte("a")})
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/blobs/") {
			_, _ = io.WriteString(w, "b")
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	wantFailure(t, ociAt("oci://"+s.host()+"/config", api.OCIRef{}), "mismatched digest")
	_, err := new(registry).files(t.Context(), []ocispec.Descriptor{{Size: limits.DownloadBytes + 1}})
	wantError(t, err, "limit of 100 MiB")
}

func TestRegistryCredentials(t *testing.T) {
	handler := newRegistryHandler()
	storage := serveTLS(t, handler)
	push(t, storage, "web", "1.0.0", layer{chartMediaType, chartOf("web", "1.0.0")})
	front := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/blobs/") {
			http.Redirect(w, r, storage.URL+r.URL.Path, http.StatusTemporaryRedirect)
		} else {
			handler.ServeHTTP(w, r)
		}
	})
	tokens := serveTLS(t, guarded(text(`{"token":"issued"}`)))
	withTokens := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer issued" {
			front(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm=%q,service="test"`, tokens.URL))
		w.WriteHeader(http.StatusUnauthorized)
	})
	bearer := serveTLS(t, withTokens)
	fetch(t, NewFetcher(), with(chartAt("oci://"+bearer.host(), "1.0.0"), Access{CA: bearer.ca(), Token: "issued"}), "")

	for _, s := range []*server{serveTLS(t, guarded(front)), bearer} {
		req := chartAt("oci://"+s.host(), "1.x")
		auth := base64.StdEncoding.EncodeToString([]byte("ann:" + testPassword))
		for _, access := range []Access{
			{Username: "ann", Password: testPassword},
			{DockerConfig: fmt.Appendf(nil, `{"auths":{"other":{},%q:{"auth":%q}}}`, s.host(), auth)},
			{DockerConfig: fmt.Appendf(nil, "\ufeff"+`{"auths":{"https://%s/v1/":{"username":"ann","password":%q}}}`, s.host(), testPassword)},
		} {
			access.CA = s.ca()
			if !bytes.Equal(fetch(t, NewFetcher(), with(req, access), "").Data, chartOf("web", "1.0.0")) {
				t.Error("got another chart")
			}
		}
		for want, access := range map[string]Access{
			"credentials are missing":   {},
			"were refused (HTTP 401)":   {Username: "bob", Password: testPassword},
			"no entry for " + s.host():  {DockerConfig: []byte(`{"auths":{"other":{}}}`)},
			"Docker config is not JSON": {DockerConfig: []byte(testPassword)},
			"not user:password":         {DockerConfig: fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, s.host(), testPassword)},
		} {
			access.CA = s.ca()
			wantFailure(t, with(req, access), want)
		}
	}
	for _, r := range storage.got("/blobs/") {
		if r.Header.Get("Authorization") != "" {
			t.Error("credentials followed a redirect to the storage")
		}
	}
}

func TestDockerHubHasManyNames(t *testing.T) {
	got, err := dockerCredential([]byte(`{"auths":{"https://index.docker.io/v1/":{"username":"ann"}}}`), "registry-1.docker.io")
	if err != nil || got.Username != "ann" {
		t.Errorf("got %+v, %v", got, err)
	}
}
