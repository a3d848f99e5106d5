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
	// RequestTimeout is how long a receiver may take.
	RequestTimeout = 15 * time.Second
	// LongestRetryAfter is the longest wait that a receiver can ask for.
	LongestRetryAfter = time.Hour
	longestAnswer     = 64 << 10
)

// TLSConfig trusts the CA under the Secret's ca.crt, or without one the system's.
func TLSConfig(secret *corev1.Secret) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca, given := secret.Data["ca.crt"]; given {
		text, _ := document.Text(ca) // Data that is no text holds no certificate.
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(text)) {
			return nil, fmt.Errorf("the key ca.crt of %s holds no certificate in PEM", api.Key{Kind: api.KindSecret, Namespace: secret.Namespace, Name: secret.Name})
		}
	}
	return config, nil
}

// NewClient trusts what TLSConfig does. It follows no redirect.
func NewClient(secret *corev1.Secret) (*http.Client, error) {
	trust, err := TLSConfig(secret)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute, TLSClientConfig: trust}
	return &http.Client{
		Transport: transport, Timeout: RequestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// Answer is what a receiver has said. Its Body may quote the request, so it must not go into a status or a log.
type Answer struct {
	Code       int
	RetryAfter time.Duration
	Body       string
}

// OK is true for 2xx.
func (a Answer) OK() bool { return a.Code/100 == 2 }

// Status is such as "404 Not Found". It quotes nothing of the receiver's.
func (a Answer) Status() string {
	text := strings.TrimSpace(fmt.Sprintf("%d %s", a.Code, http.StatusText(a.Code)))
	if a.Code/100 == 3 {
		text += "; redirects are not followed"
	}
	return text
}

// Refusal is an answer other than 2xx.
type Refusal struct{ Answer }

func (r *Refusal) Error() string { return "answered " + r.Status() }

// Says reports whether the answer has a phrase, for a receiver that gives its reason in no other way.
func (r *Refusal) Says(phrase string) bool { return strings.Contains(r.Body, phrase) }

// Send is Exchange, but returns a *Refusal for an answer other than 2xx.
func Send(client *http.Client, request *http.Request) error {
	answer, err := Exchange(client, request)
	if err == nil && !answer.OK() {
		return &Refusal{answer}
	}
	return err
}

// Exchange fails only if there is no answer. No error has the URL, whose path is often a secret.
func Exchange(client *http.Client, request *http.Request) (Answer, error) {
	if request.UserAgent() == "" {
		request.Header.Set("User-Agent", "tender")
	}
	response, err := client.Do(request)
	if located, ok := errors.AsType[*url.Error](err); ok {
		return Answer{}, located.Err
	}
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	// Reading also lets the connection serve again. The status code stands even if the rest is cut off.
	body, _ := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	return Answer{Code: response.StatusCode, RetryAfter: retryAfter(response.Header.Get("Retry-After")), Body: string(body)}, nil
}

func retryAfter(header string) (wait time.Duration) {
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		wait = time.Until(at)
	}
	return min(wait, LongestRetryAfter)
}
