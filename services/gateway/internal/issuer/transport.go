package issuer

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/tenderfleet/tender/internal/signin"
)

const (
	// requestTimeout is short, so that a command hears that a provider hangs before it gives up on the gateway.
	requestTimeout = 8 * time.Second
	largestAnswer  = 1 << 20
	// Anybody can make up a token that names a new key, so an issuer's documents are fetched at a pace.
	fetchInterval = 500 * time.Millisecond
	fetchBurst    = 10
)

func newClient(ca string) *http.Client {
	next := http.DefaultTransport.(*http.Transport).Clone()
	if ca != "" {
		next.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		next.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(ca))
	}
	return &http.Client{Timeout: requestTimeout, Transport: transport{next, rate.NewLimiter(rate.Every(fetchInterval), fetchBurst)}}
}

// transport bounds what is asked of an issuer, and what it may answer. It sees redirects too.
type transport struct {
	next    http.RoundTripper
	fetches *rate.Limiter
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !signin.IsProtected(r.URL) {
		return nil, fmt.Errorf("%s does not begin with https://", r.URL.Redacted())
	}
	if r.Method == http.MethodGet {
		if err := t.fetches.Wait(r.Context()); err != nil {
			return nil, err
		}
	}
	response, err := t.next.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, largestAnswer)
	}
	return response, err
}
