package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/tenderfleet/tender/test/sandbox"
)

// tree has the content of files by their paths.
type tree map[string]string

func (f *fleet) expandTree(files tree) tree {
	expanded := tree{}
	for path, content := range files {
		expanded[path] = f.expand(content)
	}
	return expanded
}

func (f *fleet) tarball(files tree) []byte {
	f.t.Helper()
	packed, err := sandbox.Tarball(f.expandTree(files))
	f.must(err)
	return packed
}

// site is a server on loopback that ends with the test.
type site struct{ *httptest.Server }

func (f *fleet) newSite(handler http.Handler) site {
	s := httptest.NewUnstartedServer(handler)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	f.t.Cleanup(func() { s.Config.Close() })
	return site{s}
}

func (f *fleet) serveHTTP(handler http.Handler) site {
	s := f.newSite(handler)
	s.Start()
	return s
}

func (f *fleet) serveHTTPS(handler http.Handler) site {
	s := f.newSite(handler)
	s.StartTLS()
	return s
}

func (s site) oci(path string) string { return "oci://" + s.Listener.Addr().String() + "/" + path }

func (s site) ca() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
}

// page answers every request with its last content, or with status 503 while it has none.
type page struct{ content atomic.Pointer[string] }

func newPage(content string) *page {
	p := &page{}
	p.set(content)
	return p
}

func (p *page) set(content string) { p.content.Store(&content) }

func (p *page) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	content := *p.content.Load()
	if content == "" {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = io.WriteString(w, content)
}

const sitePassword = "correct-horse-battery"

// behindPassword lets in the user ann with sitePassword, or that as a bearer token.
func behindPassword(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user == "ann" && password == sitePassword || r.Header.Get("Authorization") == "Bearer "+sitePassword {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
}

// tunnel is an HTTP proxy that leads every CONNECT to one address.
type tunnel struct {
	to string
}

func (t *tunnel) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	server, err := net.Dial("tcp", t.to)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// gitRepo is a repository whose commands must succeed.
type gitRepo struct {
	*sandbox.Git

	f *fleet
}

func (f *fleet) newGit() gitRepo {
	f.t.Helper()
	repo, err := sandbox.NewGit(f.t.TempDir())
	f.must(err)
	return gitRepo{repo, f}
}

func (g gitRepo) git(args ...string) {
	g.f.t.Helper()
	_, err := g.Run(args...)
	g.f.must(err)
}

func (g gitRepo) commit(files tree) string {
	g.f.t.Helper()
	hash, err := g.Commit(g.f.expandTree(files))
	g.f.must(err)
	return hash
}

// fluxSource is a GitRepository or an OCIRepository in the namespace default.
func fluxSource(kind, name, url string, spec ...string) string {
	return document("source.toolkit.fluxcd.io/v1", kind, "namespace: default, name: "+name, append(spec, fmt.Sprintf("url: %q", url)))
}

// credentials is a Secret in the namespace default, of pairs of a key and a value.
func credentials(name string, pairs ...string) string {
	var data strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		fmt.Fprintf(&data, "%s: %q, ", pairs[i], pairs[i+1])
	}
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\ntype: addons.projectsveltos.io/cluster-profile\nmetadata: {namespace: default, name: %s}\nstringData: {%s}\n", name, &data)
}
