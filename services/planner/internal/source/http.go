package source

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"oras.land/oras-go/v2/registry/remote/auth"
)

const (
	userAgent    = "tender"
	maxRedirects = 10
	dialTimeout  = 30 * time.Second
)

// parseURL does not pass on the parser's error, which repeats the address.
func parseURL(address string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || !slices.Contains(schemes, u.Scheme) {
		return nil, fmt.Errorf("must be a URL with a host and one of the schemes %s", strings.Join(schemes, ", "))
	}
	return u, nil
}

// newHTTPClient returns a client for one fetch. The caller closes its idle connections.
func newHTTPClient(access Access) (*http.Client, error) {
	config, err := tlsConfig(access)
	if err != nil {
		return nil, err
	}
	route, err := newRoute(access)
	if err != nil {
		return nil, err
	}
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               route.proxyFor,
			DialContext:         route.dial,
			TLSClientConfig:     config,
			TLSHandshakeTimeout: dialTimeout,
			ForceAttemptHTTP2:   true,
		},
		CheckRedirect: checkRedirect,
	}, nil
}

// checkRedirect is stricter than net/http, which passes credentials on to subdomains, other ports and plain HTTP, and
// the query in Referer to anybody.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	req.Header.Del("Referer")
	if !sameServer(via[0].URL, req.URL) {
		req.Header.Del("Authorization")
	}
	return nil
}

// sameServer reports whether credentials meant for one address may go to the other.
func sameServer(from, to *url.URL) bool {
	if !strings.EqualFold(from.Hostname(), to.Hostname()) {
		return false
	}
	upgraded := endpoint(from) == "http:80" && endpoint(to) == "https:443"
	return upgraded || endpoint(from) == endpoint(to)
}

func endpoint(u *url.URL) string {
	if u.Scheme == "http" {
		return "http:" + cmp.Or(u.Port(), "80")
	}
	return u.Scheme + ":" + cmp.Or(u.Port(), "443")
}

func tlsConfig(access Access) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: access.Insecure}
	if len(access.CA) > 0 {
		// A repository with a CA of its own may still keep its files on a public host.
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(asText(access.CA)) {
			return nil, errors.New("the CA holds no PEM certificate")
		}
		config.RootCAs = roots
	}
	if len(access.ClientCert) > 0 || len(access.ClientKey) > 0 {
		pair, err := tls.X509KeyPair(asText(access.ClientCert), asText(access.ClientKey))
		if err != nil {
			return nil, fmt.Errorf("the client certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// site is an HTTP client that shows its credentials to one server.
type site struct {
	client *http.Client
	// home has no user and password.
	home       *url.URL
	credential auth.Credential
	everywhere bool
}

func openSite(home *url.URL, access Access, everywhere bool) (*site, error) {
	credential, err := access.credential(home)
	if err != nil {
		return nil, err
	}
	client, err := newHTTPClient(access)
	if err != nil {
		return nil, err
	}
	bare := *home
	bare.User = nil
	s := &site{client: client, home: &bare, credential: credential, everywhere: everywhere}
	client.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		err := checkRedirect(req, via)
		s.authorize(req)
		return err
	}
	return s, nil
}

func (s *site) close() { s.client.CloseIdleConnections() }

func (s *site) authorize(req *http.Request) {
	if s.everywhere || sameServer(s.home, req.URL) {
		authorize(req, s.credential)
	}
}

// do returns a response with the status 200, or 304 if the request asked for that.
func (s *site) do(ctx context.Context, method string, address *url.URL, header http.Header, body io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, address.String(), body)
	if err != nil {
		return nil, err
	}
	req.Header = header
	s.authorize(req)
	res, err := s.client.Do(req)
	if err != nil {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return nil, err
	}
	if res.StatusCode == http.StatusOK || res.StatusCode == http.StatusNotModified && req.Header.Get("If-None-Match") != "" {
		return res, nil
	}
	res.Body.Close()
	return nil, statusError(res.StatusCode)
}

var errRefused = errors.New("credentials are missing or were refused")

func statusError(code int) error {
	switch code {
	case http.StatusNotFound, http.StatusGone:
		return fmt.Errorf("%w (HTTP %d)", ErrNotFound, code)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%w (HTTP %d)", errRefused, code)
	}
	return fmt.Errorf("the server answered HTTP %d %s", code, http.StatusText(code))
}

type download struct {
	body        []byte
	etag        string
	notModified bool
	// zipped says that the server calls the body's compression its own. Only asStored keeps that.
	zipped bool
}

// getOptions is what a download asks for besides its address. Each field may be empty.
type getOptions struct {
	accept, etag string
	// asStored asks for the very bytes of the file.
	asStored bool
}

func (s *site) get(ctx context.Context, address *url.URL, ask getOptions, limit int) (download, error) {
	header := http.Header{"User-Agent": {userAgent}}
	if ask.accept != "" {
		header.Set("Accept", ask.accept)
	}
	if ask.asStored {
		header.Set("Accept-Encoding", "identity")
	}
	if ask.etag != "" {
		header.Set("If-None-Match", ask.etag)
	}
	res, err := s.do(ctx, http.MethodGet, address, header, nil)
	if err != nil {
		return download{}, err
	}
	defer res.Body.Close()
	if res.StatusCode == http.StatusNotModified {
		return download{etag: ask.etag, notModified: true}, nil
	}
	if res.ContentLength > int64(limit) {
		return download{}, tooLarge(limit)
	}
	body, err := readAtMost(res.Body, limit)
	return download{body: body, etag: res.Header.Get("ETag"), zipped: strings.EqualFold(res.Header.Get("Content-Encoding"), "gzip")}, err
}

func readAtMost(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, fmt.Errorf("the content breaks off: %w", err)
	}
	if len(data) > limit {
		return nil, tooLarge(limit)
	}
	return data, nil
}

func tooLarge(limit int) error {
	return fmt.Errorf("the content is larger than the limit of %d MiB", limit>>20)
}
