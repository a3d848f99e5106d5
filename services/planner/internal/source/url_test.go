package source

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/limits"
)

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	w.Close()
	return out.Bytes()
}

func gunzipped(data []byte) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(data)))))
}

func TestURLBodies(t *testing.T) {
	s, long := serve(t, nil), strings.Repeat("# padding\n", 200)+"a: b"
	tree := tarOf("b/x.yaml", "b", "a/x.yaml", "a")
	for name, c := range map[string]struct {
		body []byte
		want []string
	}{
		"YAML":         {[]byte(long), []string{"content.yaml", long}},
		"JSON":         {[]byte(`{"a":1}`), []string{"content.yaml", `{"a":1}`}},
		"no object":    {[]byte("# Nothing.\n"), []string{"content.yaml", ""}},
		"gzipped YAML": {gzipped([]byte(long)), []string{"content.yaml", long}},
		"tar.gz":       {tree, []string{"b/x.yaml", "b", "a/x.yaml", "a"}},
		"tar":          {gunzipped(tree), []string{"b/x.yaml", "b", "a/x.yaml", "a"}},
	} {
		t.Run(name, func(t *testing.T) {
			s.put("/x", c.body)
			wantFiles(t, fetch(t, NewFetcher(), urlAt(s.URL+"/x"), "").Data, c.want...)
		})
	}
}

func TestPollingAURL(t *testing.T) {
	s, f := serve(t, nil), NewFetcher()
	req := urlAt(s.URL + "/x")
	s.put("/x", tarOf("a.yaml", "1"))
	first := fetch(t, f, req, "")
	if !fetch(t, f, req, first.Revision).Unchanged || s.got("/x")[1].Header.Get("If-None-Match") == "" {
		t.Error("a poll was not conditional, or saw a change")
	}
	wantFiles(t, fetch(t, f, req, "").Data, "a.yaml", "1")

	s.put("/x", gunzipped(tarOf("a.yaml", "1")))
	if !fetch(t, f, req, first.Revision).Unchanged {
		t.Error("equal files in another archive count as a change")
	}
	s.put("/x", tarOf("a.yaml", "2"))
	wantFiles(t, fetch(t, f, req, first.Revision).Data, "a.yaml", "2")
	// A caller that missed this change still gets it.
	wantFiles(t, fetch(t, f, req, first.Revision).Data, "a.yaml", "2")
}

func TestURLFailures(t *testing.T) {
	s := serve(t, nil)
	wantNotFound(t, urlAt(s.URL+"/gone?token="+testPassword), s.URL+"/gone: not found")
	whole := tarOf("a.yaml", strings.Repeat("abc", 1000))
	s.put("/cut", whole[:len(whole)-6])
	wantFailure(t, urlAt(s.URL+"/cut"), "damaged")

	for want, handler := range map[string]http.HandlerFunc{
		"HTTP 503":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"HTTP 304":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotModified) },
		"breaks off": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "10") },
		"limit of 100 MiB": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(limits.DownloadBytes+1))
		},
		"more than 10 redirects": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/again", http.StatusFound) },
		"unsupported protocol": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "file://"+t.TempDir(), http.StatusFound)
		},
	} {
		if _, err := NewFetcher().Fetch(t.Context(), urlAt(serve(t, handler).URL), ""); errors.Is(err, ErrNotFound) {
			t.Errorf("%v counts as ErrNotFound", err)
		} else {
			wantError(t, err, want)
		}
	}
	_, err := readAtMost(bytes.NewReader(make([]byte, 1<<20+1)), 1<<20)
	wantError(t, err, "limit of 1 MiB")
}

func TestURLCredentials(t *testing.T) {
	s := serve(t, guarded(text("a")))
	for _, req := range []Request{
		with(urlAt(s.URL), Access{Username: "ann", Password: testPassword}),
		with(urlAt(s.URL), Access{Username: "ann\n", Password: testPassword + "\r\n"}),
		with(urlAt(s.URL), Access{Username: "bob", Password: "wrong", Token: testPassword + "\n"}),
		urlAt("http://ann:" + testPassword + "@" + s.host()),
	} {
		wantFiles(t, fetch(t, NewFetcher(), req, "").Data, "content.yaml", "a")
	}
	wantFailure(t, urlAt(s.URL), "credentials are missing or were refused")
	wantFailure(t, urlAt("http://bob:"+testPassword+"@"+s.host()), "HTTP 401")
}

func TestCredentialsDoNotFollowARedirectElsewhere(t *testing.T) {
	other := serve(t, text("a"))
	mux := http.NewServeMux()
	mux.Handle("/first", http.RedirectHandler("/second?key=secret", http.StatusFound))
	mux.Handle("/second", http.RedirectHandler(other.URL, http.StatusFound))
	fetch(t, NewFetcher(), with(urlAt(serve(t, guarded(mux)).URL+"/first"), Access{Token: testPassword}), "")
	if header := other.got("")[0].Header; header.Get("Authorization")+header.Get("Referer") != "" {
		t.Errorf("the other server got %v", header)
	}
}

func TestSameServer(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"https://a", "https://A:443/x"}: true, {"http://a", "https://a"}: true,
		{"https://a", "http://a"}: false, {"https://a", "http://a:443"}: false, {"https://a", "https://b.a"}: false, {"https://a", "https://a:8443"}: false,
	} {
		if sameServer(must(url.Parse(pair[0])), must(url.Parse(pair[1]))) != want {
			t.Errorf("%q: want %t", pair, want)
		}
	}
}

func TestTLS(t *testing.T) {
	s := serveTLS(t, text("a"))
	req := urlAt(s.URL)
	wantFailure(t, req, "certificate")
	wantFailure(t, with(req, Access{CA: []byte("none")}), "no PEM certificate")
	fetch(t, NewFetcher(), with(req, Access{Insecure: true}), "")
	fetch(t, NewFetcher(), with(req, Access{CA: []byte("\ufeff" + strings.ReplaceAll(string(s.ca()), "\n", "\r\n"))}), "")

	stranger := newKey()
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, stranger.private.Public(), stranger.private))})
	wantFailure(t, with(req, Access{CA: certificate, Insecure: true}), "certificate")

	mutual := newServer(t, text("a"))
	mutual.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	mutual.StartTLS()
	wantFailure(t, with(urlAt(mutual.URL), Access{CA: mutual.ca()}), mutual.URL)
	wantFailure(t, with(urlAt(mutual.URL), Access{ClientCert: certificate}), "the client certificate and its key")
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(stranger.private))})
	fetch(t, NewFetcher(), with(urlAt(mutual.URL), Access{CA: mutual.ca(), ClientCert: certificate, ClientKey: key}), "")
}
