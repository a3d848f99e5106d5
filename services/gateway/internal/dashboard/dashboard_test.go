package dashboard

import (
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func request(method, target string, header http.Header) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, target, nil)
	if header != nil {
		r.Header = header
	}
	w := httptest.NewRecorder()
	Handler().ServeHTTP(w, r)
	return w
}

func TestServesOnlyItsFiles(t *testing.T) {
	tag := request(http.MethodGet, "/", nil).Header().Get("ETag")
	for _, c := range []struct {
		method, target, held string
		status               int
	}{
		{http.MethodGet, "/", "", http.StatusOK},
		{http.MethodHead, "/js/main.js", "", http.StatusOK},
		{http.MethodGet, "/", tag, http.StatusNotModified},
		{http.MethodGet, "/js/main.js", tag, http.StatusOK},
		{http.MethodGet, "/js/", "", http.StatusNotFound},
		{http.MethodGet, "/js/../../dashboard.go", "", http.StatusNotFound},
		{http.MethodPost, "/", "", http.StatusMethodNotAllowed},
	} {
		if got := request(c.method, c.target, http.Header{"If-None-Match": {c.held}}).Code; got != c.status {
			t.Errorf("%s %s, holding %q: status %d, want %d", c.method, c.target, c.held, got, c.status)
		}
	}
}

// The page leads to every file, and to nothing else.
func TestFilesAreWholeAndUsed(t *testing.T) {
	reference := regexp.MustCompile(`(?:href="|src="|from ')([^"']+)`)
	reached := map[string]bool{}
	var visit func(route string)
	visit = func(route string) {
		if reached[route] {
			return
		}
		reached[route] = true
		w := request(http.MethodGet, route, nil)
		if w.Code != http.StatusOK || w.Header().Get("Content-Type") == "" || !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: status %d, header %v", route, w.Code, w.Header())
		}
		for _, match := range reference.FindAllStringSubmatch(w.Body.String(), -1) {
			visit(path.Join(path.Dir(route), match[1]))
		}
	}
	visit("/")
	for route := range Handler().(site).files {
		if !reached[route] {
			t.Errorf("nothing refers to %s", route)
		}
	}
}
