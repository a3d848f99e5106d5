package source

import (
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenderfleet/tender/internal/content/archive"
)

const testPassword = "correct-horse"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tarOf packs pairs of a path and a text, in order.
func tarOf(pairs ...string) []byte {
	var files []archive.File
	for pair := range slices.Chunk(pairs, 2) {
		files = append(files, archive.File{Path: pair[0], Data: []byte(pair[1])})
	}
	return must(archive.PackInOrder(files))
}

func chartOf(name, version string) []byte {
	return tarOf(name+"/Chart.yaml", fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version))
}

// wantFiles compares an archive with pairs of a path and a text.
func wantFiles(t *testing.T, data []byte, want ...string) {
	t.Helper()
	var got []string
	for _, file := range must(archive.Unpack(data)) {
		got = append(got, file.Path, string(file.Data))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got files %q, want %q", got, want)
	}
}

func fetch(t *testing.T, f *Fetcher, req Request, known string) Artifact {
	t.Helper()
	artifact, err := f.Fetch(t.Context(), req, known)
	if err != nil {
		t.Fatal(err)
	}
	if artifact.Unchanged != (artifact.Revision == known) || artifact.Unchanged != (len(artifact.Data) == 0) {
		t.Fatalf("knowing %q, got revision %q, %d bytes, unchanged %t", known, artifact.Revision, len(artifact.Data), artifact.Unchanged)
	}
	return artifact
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), testPassword) {
		t.Errorf("got %v, want an error with %q and no password", err, part)
	}
}

func wantFailure(t *testing.T, req Request, part string) {
	t.Helper()
	_, err := NewFetcher().Fetch(t.Context(), req, "")
	wantError(t, err, part)
}

func wantNotFound(t *testing.T, req Request, part string) {
	t.Helper()
	_, err := NewFetcher().Fetch(t.Context(), req, "")
	wantError(t, err, part)
	if !errors.Is(err, ErrNotFound) {
		t.Errorf("%v is not ErrNotFound", err)
	}
}

// server records the requests that it gets.
type server struct {
	*httptest.Server
	mu       sync.Mutex
	requests []*http.Request
	files    map[string][]byte
}

func newServer(t testing.TB, handler http.Handler) *server {
	s := &server{files: map[string][]byte{}}
	if handler == nil {
		handler = http.HandlerFunc(s.serveFile)
	}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Clone(r.Context()))
		s.mu.Unlock()
		handler.ServeHTTP(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(s.Close)
	return s
}

// serve starts a server. Without a handler it serves what put gives it.
func serve(t testing.TB, handler http.Handler) *server {
	s := newServer(t, handler)
	s.Start()
	return s
}

func serveTLS(t testing.TB, handler http.Handler) *server {
	s := newServer(t, handler)
	s.StartTLS()
	return s
}

func (s *server) put(path string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[path] = data
}

func (s *server) serveFile(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	data, found := s.files[r.URL.Path]
	s.mu.Unlock()
	etag := fmt.Sprintf(`"%x"`, sha256.Sum256(data))
	w.Header().Set("ETag", etag)
	switch {
	case !found:
		http.NotFound(w, r)
	case r.Header.Get("If-None-Match") == etag:
		w.WriteHeader(http.StatusNotModified)
	default:
		_, _ = w.Write(data)
	}
}

// got returns the requests whose path holds a part.
func (s *server) got(part string) []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r *http.Request) bool { return !strings.Contains(r.URL.Path, part) })
}

func (s *server) host() string { return s.Listener.Addr().String() }

func (s *server) ca() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
}

// guarded lets in the user ann with testPassword, or that as a token. It repeats what it was shown, as some servers do.
func guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if user == "ann" && password == testPassword || r.Header.Get("Authorization") == "Bearer "+testPassword {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		http.Error(w, fmt.Sprintf(`{"errors":[{"code":"DENIED","message":%q}]}`, password), http.StatusUnauthorized)
	})
}

func text(body string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
}
