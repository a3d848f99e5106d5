package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	imageManifest = "application/vnd.oci.image.manifest.v1+json"
	imageIndex    = "application/vnd.oci.image.index.v1+json"
)

// manifestOf returns what a tag of charts/app leads to.
func manifestOf(registry *sandbox.Registry, tag string) string {
	answer := httptest.NewRecorder()
	registry.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/v2/charts/app/manifests/"+tag, nil))
	return answer.Body.String()
}

func digestOfText(text string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))) }

func indexOf(manifests ...string) string {
	var entries []string
	for _, manifest := range manifests {
		entries = append(entries, fmt.Sprintf(`{"mediaType": %q, "digest": %q, "size": %d}`, imageManifest, digestOfText(manifest), len(manifest)))
	}
	return fmt.Sprintf(`{"schemaVersion": 2, "mediaType": %q, "manifests": [%s]}`, imageIndex, strings.Join(entries, ", "))
}

func (f *fleet) tagManifest(registry *sandbox.Registry, tag, mediaType, manifest string) {
	f.t.Helper()
	request, answer := httptest.NewRequest(http.MethodPut, "/v2/charts/app/manifests/"+tag, strings.NewReader(manifest)), httptest.NewRecorder()
	request.Header.Set("Content-Type", mediaType)
	registry.ServeHTTP(answer, request)
	equal(f, "the registry's answer "+answer.Body.String(), answer.Code, http.StatusCreated)
}

// noDigestHeader answers as a registry that never sends one.
type noDigestHeader struct{ http.ResponseWriter }

func (w noDigestHeader) WriteHeader(status int) {
	w.Header().Del("Docker-Content-Digest")
	w.ResponseWriter.WriteHeader(status)
}

func TestChartsDownloadAsWithHelm(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	registry := sandbox.NewRegistry()
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		f.must(registry.PushChart("charts", suite.app.At(version)))
	}
	_, err := registry.PushFiles("charts/app", "attestation", tree{"a": "b"})
	f.must(err)
	first, second, third := manifestOf(registry, "1.0.0"), manifestOf(registry, "2.0.0"), manifestOf(registry, "3.0.0")
	f.tagManifest(registry, "1.0.0", imageManifest, second)
	f.tagManifest(registry, "3.0.0", imageIndex, indexOf(manifestOf(registry, "attestation"), third))
	f.tagManifest(registry, "4.0.0", imageIndex, indexOf(second, third))
	usual := f.serveHTTP(registry).oci("charts")
	terse := f.serveHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { registry.ServeHTTP(noDigestHeader{w}, r) })).oci("charts")
	repository, err := url.Parse(f.repo.URL())
	f.must(err)
	picky := f.serveHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tgz") && !strings.Contains(r.Header.Get("Accept"), "application/octet-stream") {
			fmt.Fprint(w, `{"name": "a description of the asset"}`)
			return
		}
		httputil.NewSingleHostReverseProxy(repository).ServeHTTP(w, r)
	})).URL

	f.deploy(profile("web", everywhere, helmCharts(
		release{name: "digest", repository: usual, chart: "app@" + digestOfText(first), more: plainHTTP},
		release{name: "both", repository: usual, chart: "app:2.0.0@" + digestOfText(first), version: "2.x", more: plainHTTP},
		release{name: "index", repository: usual, version: "3.0.0", more: plainHTTP},
		release{name: "terse", repository: terse, version: "2.0.0", more: plainHTTP},
		release{name: "picky", repository: picky})))
	for name, version := range map[string]string{"digest": "1.0.0", "both": "1.0.0", "index": "3.0.0", "terse": "2.0.0", "picky": "1.0.0"} {
		equal(f, "version of "+name, c.configMap(name).Data["version"], version)
	}

	f.apply(chartProfile(release{name: "two", repository: usual, version: "4.0.0", more: plainHTTP}),
		chartProfile(release{name: "absent", repository: usual, chart: "app@" + digestOfText("none"), more: plainHTTP}),
		chartProfile(release{name: "tag", repository: usual, chart: "app:2.0.0", more: plainHTTP}))
	c.awaitUnit("two", releaseUnit("two"), api.StateFailed, "holds 2 charts")
	c.awaitUnit("absent", releaseUnit("absent"), api.StateFailed, "not found")
	c.awaitUnit("tag", releaseUnit("tag"), api.StateFailed, "does not fit chartVersion 1.0.0")
}
