package sender

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/status/internal/notify/message"
	"github.com/tenderfleet/tender/services/status/internal/outbound"
)

const shortestKey = 24

// cloudEvents sends the notice itself, signed.
type cloudEvents struct {
	endpoint
	keys [][]byte
}

func newCloudEvents(s *settings) (Sender, error) {
	e := &cloudEvents{endpoint: endpoint{address: s.webhook("url")}, keys: s.signingKeys()}
	return e, e.open(s)
}

// signingKeys returns several keys while a key is being rotated.
func (s *settings) signingKeys() (keys [][]byte) {
	for word := range strings.FieldsSeq(s.optional("secret")) {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(word, "whsec_"))
		if err != nil || len(key) < shortestKey {
			keys = nil
			break
		}
		keys = append(keys, key)
	}
	if keys == nil {
		s.needs("the key secret, with whsec_ and then at least %d random bytes in base64", shortestKey)
	}
	return keys
}

// Send uses structured mode, so that the signature covers the event's attributes. An error may name the host, which is
// in the sink and not in a Secret.
func (e *cloudEvents) Send(ctx context.Context, m message.Message) (string, error) {
	body := wire.Canonical(m.Notice)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.address.String(), bytes.NewReader(body))
	if err != nil {
		return "", errInvalidURL
	}
	request.Header.Set("Content-Type", event.ApplicationCloudEventsJSON)
	e.sign(request.Header, m.Notice.ID, body)
	answer, err := outbound.Exchange(e.client, request)
	if err != nil {
		return "", err
	}
	text := e.credentials.hide(answer.Status() + " " + answer.Body)
	if !answer.OK() {
		return text, refusalOf(answer, "")
	}
	return text, nil
}

// sign follows https://www.standardwebhooks.com.
func (e *cloudEvents) sign(header http.Header, id string, body []byte) {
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
