package sandbox

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/registry"
)

// Registry is go-containerregistry's OCI registry server, with its content in memory.
type Registry struct {
	server    http.Handler
	downloads atomic.Int64
}

// NewRegistry returns an empty registry, for a server to serve.
func NewRegistry() *Registry {
	return &Registry{server: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
}

// PushChart is helm push to the folder of that name.
func (r *Registry) PushChart(folder string, chart Chart) error {
	archive, errArchive := chart.Archive()
	config, errConfig := json.Marshal(chart.Metadata)
	if err := errors.Join(errArchive, errConfig); err != nil {
		return err
	}
	_, err := r.push(folder+"/"+chart.Metadata.Name, strings.ReplaceAll(chart.Metadata.Version, "+", "_"),
		blob{"application/vnd.cncf.helm.config.v1+json", config}, blob{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", archive})
	return err
}

// PushFiles is flux push artifact. It returns the artifact's digest.
func (r *Registry) PushFiles(name, tag string, files map[string]string) (string, error) {
	archive, err := Tarball(files)
	if err != nil {
		return "", err
	}
	return r.push(name, tag, blob{"application/vnd.cncf.flux.config.v1+json", []byte("{}")}, blob{"application/vnd.cncf.flux.content.v1.tar+gzip", archive})
}

type blob struct {
	mediaType string
	data      []byte
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func (b blob) descriptor() string {
	return fmt.Sprintf(`{"mediaType": %q, "digest": %q, "size": %d}`, b.mediaType, digestOf(b.data), len(b.data))
}

func (r *Registry) push(name, tag string, config, layer blob) (string, error) {
	manifest := blob{mediaType: "application/vnd.oci.image.manifest.v1+json"}
	manifest.data = fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s]}`, manifest.mediaType, config.descriptor(), layer.descriptor())
	return digestOf(manifest.data), errors.Join(
		r.upload(http.MethodPost, name+"/blobs/uploads/?digest="+digestOf(config.data), config),
		r.upload(http.MethodPost, name+"/blobs/uploads/?digest="+digestOf(layer.data), layer),
		r.upload(http.MethodPut, name+"/manifests/"+tag, manifest))
}

func (r *Registry) upload(method, path string, b blob) error {
	request, answer := httptest.NewRequest(method, "/v2/"+path, bytes.NewReader(b.data)), httptest.NewRecorder()
	request.Header.Set("Content-Type", b.mediaType)
	r.server.ServeHTTP(answer, request)
	if answer.Code != http.StatusCreated {
		return fmt.Errorf("%s %s: status %d: %s", method, path, answer.Code, answer.Body)
	}
	return nil
}

// Downloads counts the blobs that have been asked for so far.
func (r *Registry) Downloads() int { return int(r.downloads.Load()) }

// ServeHTTP implements http.Handler.
func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/blobs/") {
		r.downloads.Add(1)
	}
	r.server.ServeHTTP(w, request)
}

// Tarball packs files, by their paths, as a gzipped tar archive. Equal files give equal bytes.
func Tarball(files map[string]string) ([]byte, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write([]byte(files[name])); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), zipper.Close())
	return packed.Bytes(), err
}
