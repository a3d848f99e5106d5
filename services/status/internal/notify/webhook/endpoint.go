// Package webhook delivers notices to a WebhookSink.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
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
	"github.com/tenderfleet/tender/services/status/internal/outbound"
)

const shortestKey = 24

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
	_, err := newEndpoint(t)
	return err
}

// signingKeys returns several keys while a key is being rotated.
func (t Target) signingKeys() (keys [][]byte, err error) {
	name := t.Sink.Secret()
	if t.Secret == nil {
		return nil, fmt.Errorf("%s does not exist", name)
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
		return nil, fmt.Errorf("%s needs the key secret, with whsec_ and then at least %d random bytes in base64", name, shortestKey)
	}
	return keys, nil
}

type endpoint struct {
	url    string
	keys   [][]byte
	client *http.Client
}

func newEndpoint(t Target) (*endpoint, error) {
	keys, err := t.signingKeys()
	if err != nil {
		return nil, err
	}
	client, err := outbound.NewClient(t.Secret)
	return &endpoint{url: t.Sink.Spec.URL, keys: keys, client: client}, err
}

// isFinal reports whether the answer rejects this one notice for good. Receivers also answer 400 for a wrong key, which can be mended.
func isFinal(r *outbound.Refusal) bool {
	return r.Code == http.StatusRequestEntityTooLarge || r.Code == http.StatusUnprocessableEntity
}

// post sends a notice in structured mode, so that the signature covers its attributes.
func (e *endpoint) post(ctx context.Context, notice contract.NoticeEvent) error {
	body := wire.Canonical(notice)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", event.ApplicationCloudEventsJSON)
	e.sign(request.Header, notice.ID, body)
	return outbound.Send(e.client, request)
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
