// Package webhook delivers notices to a WebhookSink.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	requestTimeout    = 15 * time.Second
	longestRetryAfter = time.Hour
	shortestKey       = 24
)

// Target is a sink and its Secret, which is nil if it is not stored.
type Target struct {
	Sink   *api.WebhookSink
	Secret *corev1.Secret
}

// TargetOf looks a sink's Secret up.
func TargetOf(stored *catalog.Catalog, sink *api.WebhookSink) Target {
	return Target{Sink: sink, Secret: catalog.Lookup[*corev1.Secret](stored, sink.Secret())}
}

// Version changes with all that delivery depends on.
func (t Target) Version() string {
	version := fmt.Sprint(t.Sink.UID, "/", t.Sink.Generation)
	if t.Secret != nil {
		version += "/" + t.Secret.ResourceVersion
	}
	return version
}

// Check says why nothing can be sent to the target.
func (t Target) Check() error {
	_, _, err := t.credentials()
	return err
}

// credentials returns several keys while a key is being rotated. Nil roots stand for the system's.
func (t Target) credentials() (keys [][]byte, roots *x509.CertPool, err error) {
	name := t.Sink.Secret()
	if t.Secret == nil {
		return nil, nil, fmt.Errorf("%s does not exist", name)
	}
	text, _ := document.Text(t.Secret.Data["secret"]) // Data that is no text holds no key.
	for word := range strings.FieldsSeq(text) {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(word, "whsec_"))
		if err != nil || len(key) < shortestKey {
			keys = nil
			break
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return nil, nil, fmt.Errorf("%s needs the key secret, with whsec_ and then at least %d random bytes in base64", name, shortestKey)
	}
	if ca, given := t.Secret.Data["ca.crt"]; given {
		text, _ := document.Text(ca)
		roots = x509.NewCertPool()
		if !roots.AppendCertsFromPEM([]byte(text)) {
			return nil, nil, fmt.Errorf("the key ca.crt of %s holds no certificate in PEM", name)
		}
	}
	return keys, roots, nil
}

type endpoint struct {
	url    string
	keys   [][]byte
	client *http.Client
}

func newEndpoint(t Target) (*endpoint, error) {
	keys, roots, err := t.credentials()
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute, TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
	return &endpoint{url: t.Sink.Spec.URL, keys: keys, client: &http.Client{
		Transport: transport, Timeout: requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, err
}

// refusal is an answer other than 2xx. It quotes nothing of the receiver's.
type refusal struct {
	code       int
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("answered %d %s", r.code, http.StatusText(r.code)))
	if r.code/100 == 3 {
		text += "; redirects are not followed"
	}
	return text
}

// final reports whether the answer rejects this one notice for good. Receivers also answer 400 for a wrong key, which can be mended.
func (r *refusal) final() bool {
	return r.code == http.StatusRequestEntityTooLarge || r.code == http.StatusUnprocessableEntity
}

// post sends a notice in structured mode, so that the signature covers its attributes.
func (e *endpoint) post(ctx context.Context, notice contract.NoticeEvent) error {
	body := wire.Canonical(notice)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", event.ApplicationCloudEventsJSON)
	request.Header.Set("User-Agent", "tender")
	e.sign(request.Header, notice.ID, body)
	response, err := e.client.Do(request)
	// The URL's path is often a secret.
	if located, ok := errors.AsType[*url.Error](err); ok {
		return located.Err
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // Only so that the connection can serve again.
	if response.StatusCode/100 == 2 {
		return nil
	}
	return &refusal{response.StatusCode, retryAfter(response.Header.Get("Retry-After"))}
}

// sign follows https://www.standardwebhooks.com.
func (e *endpoint) sign(header http.Header, id string, body []byte) {
	now := strconv.FormatInt(time.Now().Unix(), 10)
	var signatures []string
	for _, key := range e.keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + now + "."))
		mac.Write(body)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", now)
	header.Set("Webhook-Signature", strings.Join(signatures, " "))
}

func retryAfter(header string) (wait time.Duration) {
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		wait = time.Until(at)
	}
	return min(wait, longestRetryAfter)
}
