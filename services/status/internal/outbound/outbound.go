// Package outbound sends the status service's requests to other systems.
package outbound

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	requestTimeout    = 15 * time.Second
	longestRetryAfter = time.Hour
	longestAnswer     = 64 << 10
)

// NewClient trusts the CA under the Secret's ca.crt, or without one the system's. It follows no redirect.
func NewClient(secret *corev1.Secret) (*http.Client, error) {
	var roots *x509.CertPool
	if ca, given := secret.Data["ca.crt"]; given {
		text, _ := document.Text(ca) // Data that is no text holds no certificate.
		roots = x509.NewCertPool()
		if !roots.AppendCertsFromPEM([]byte(text)) {
			return nil, fmt.Errorf("the key ca.crt of %s holds no certificate in PEM", api.Key{Kind: api.KindSecret, Namespace: secret.Namespace, Name: secret.Name})
		}
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute, TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
	return &http.Client{
		Transport: transport, Timeout: requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// Refusal is an answer other than 2xx. Its message quotes nothing of the receiver's.
type Refusal struct {
	Code       int
	RetryAfter time.Duration
	body       string
}

func (r *Refusal) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("answered %d %s", r.Code, http.StatusText(r.Code)))
	if r.Code/100 == 3 {
		text += "; redirects are not followed"
	}
	return text
}

// Says reports whether the answer has a phrase, for a receiver that gives its reason in no other way.
func (r *Refusal) Says(phrase string) bool { return strings.Contains(r.body, phrase) }

// Send returns a *Refusal for an answer other than 2xx. No error has the URL, whose path is often a secret.
func Send(client *http.Client, request *http.Request) error {
	request.Header.Set("User-Agent", "tender")
	response, err := client.Do(request)
	if located, ok := errors.AsType[*url.Error](err); ok {
		return located.Err
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// Reading also lets the connection serve again. The status code stands even if the rest is cut off.
	body, _ := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	if response.StatusCode/100 == 2 {
		return nil
	}
	return &Refusal{Code: response.StatusCode, RetryAfter: retryAfter(response.Header.Get("Retry-After")), body: string(body)}
}

func retryAfter(header string) (wait time.Duration) {
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		wait = time.Until(at)
	}
	return min(wait, longestRetryAfter)
}
