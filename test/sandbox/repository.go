package sandbox

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"
)

// IndexFile is the name of a repository's index.
const IndexFile = "index.yaml"

// Repository is an HTTP chart repository.
type Repository struct {
	server *httptest.Server

	mu       sync.Mutex
	entries  map[string][]indexEntry
	padding  string
	files    map[string][]byte
	requests map[string]int
	hanging  bool
}

type indexEntry struct {
	ChartMetadata

	URLs   []string `json:"urls"`
	Digest string   `json:"digest"`
}

// NewRepository serves the charts at the address, whose port may be 0.
func NewRepository(address string, charts ...Chart) (*Repository, error) {
	r := &Repository{entries: map[string][]indexEntry{}, files: map[string][]byte{}, requests: map[string]int{}}
	if err := r.Publish(charts...); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	r.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: r}}
	r.server.Start()
	return r, nil
}

// URL is what a profile gives as repositoryURL.
func (r *Repository) URL() string { return r.server.URL }

// Publish adds charts, each as the file NAME-VERSION.tgz.
func (r *Repository) Publish(charts ...Chart) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, chart := range charts {
		archive, err := chart.Archive()
		if err != nil {
			return err
		}
		name := chart.Metadata.Name
		file := name + "-" + chart.Metadata.Version + ".tgz"
		r.files[file] = archive
		r.entries[name] = append(r.entries[name], indexEntry{chart.Metadata, []string{file}, fmt.Sprintf("%x", sha256.Sum256(archive))})
	}
	return r.writeIndex()
}

// PadIndex grows the index by about size bytes, with entries for charts that nobody can download.
func (r *Repository) PadIndex(size int) error {
	var padding strings.Builder
	for i := 0; padding.Len() < size; i++ {
		name, version := fmt.Sprint("padding-", i/100), fmt.Sprintf("1.%d.0", i%100)
		if i%100 == 0 {
			fmt.Fprintf(&padding, "  %s:\n", name)
		}
		fmt.Fprintf(&padding, "  - apiVersion: v2\n    name: %s\n    version: %s\n    description: %s\n    digest: %q\n    urls:\n    - %[1]s-%[2]s.tgz\n",
			name, version, strings.Repeat("A chart that fills the index. ", 25), fmt.Sprintf("%064x", i))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.padding = padding.String()
	return r.writeIndex()
}

func (r *Repository) writeIndex() error {
	index, err := yaml.Marshal(struct {
		APIVersion string                  `json:"apiVersion"`
		Entries    map[string][]indexEntry `json:"entries,omitempty"`
	}{"v1", r.entries})
	if len(r.entries) == 0 {
		index = append(index, "entries:\n"...)
	}
	r.files[IndexFile] = append(index, r.padding...)
	return err
}

// SetHanging makes new requests wait until their client gives up, or be answered again.
func (r *Repository) SetHanging(hanging bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hanging = hanging
}

// Requests counts the requests so far for a file: IndexFile, or NAME-VERSION.tgz.
func (r *Repository) Requests(file string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests[file]
}

// ServeHTTP implements http.Handler, so that a test can put TLS or authentication in front.
func (r *Repository) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	file := strings.TrimPrefix(request.URL.Path, "/")
	r.mu.Lock()
	r.requests[file]++
	content, hanging := r.files[file], r.hanging
	r.mu.Unlock()
	switch {
	case hanging:
		<-request.Context().Done()
	case content == nil:
		http.NotFound(w, request)
	default:
		_, _ = w.Write(content) // A client that left needs no answer.
	}
}

// Close stops the server. It may be repeated.
func (r *Repository) Close() {
	r.server.Config.Close()
}
