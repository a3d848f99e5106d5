// Package dashboard serves the dashboard's files. They hold nothing of the fleet: the page reads that from /api/v1,
// with its user's token.
package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed static
var static embed.FS

// policy allows only the gateway's own files. With Trusted Types required and no policy for them, a browser refuses to
// turn any string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes does not come from package mime, which reads the host's tables. A browser runs no module of a wrong type.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

type file struct {
	content        []byte
	mediaType, tag string
}

type site struct {
	files map[string]file
	// preload names every module, so that a browser need not find them one import at a time.
	preload string
}

// Handler serves the page at /, and what it needs.
func Handler() http.Handler {
	s := site{files: map[string]file{}}
	var modules []string
	// Nothing can fail in reading what is compiled in.
	_ = fs.WalkDir(static, "static", func(name string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() {
			return nil
		}
		content, _ := static.ReadFile(name)
		route := strings.TrimSuffix(strings.TrimPrefix(name, "static"), "index.html")
		s.files[route] = file{content, mediaTypes[path.Ext(name)], fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))}
		if strings.HasPrefix(route, "/js/") {
			modules = append(modules, "<."+route+">; rel=modulepreload")
		}
		return nil
	})
	s.preload = strings.Join(modules, ", ")
	return s
}

func (s site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f, found := s.files[r.URL.Path]
	if !found {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "this is the dashboard; send events to /events", http.StatusMethodNotAllowed)
		return
	}
	header.Set("Content-Type", f.mediaType)
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", f.tag)
	if r.URL.Path == "/" {
		header.Set("Link", s.preload)
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(f.content))
}
