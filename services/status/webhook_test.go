package status_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	signingKey = "whsec_dGhlIGtleSB0aGF0IHRoZSByZWNlaXZlciBrbm93cw=="
	otherKey   = "whsec_YSBrZXkgdGhhdCB0aGUgcmVjZWl2ZXIgbGFja3MhISE="
)

// receiver checks each request with the scheme's own library and the CloudEvents SDK.
type receiver struct {
	*httptest.Server
	// answer, if set, handles requests in place of accepting them.
	answer   atomic.Pointer[http.HandlerFunc]
	requests atomic.Int64

	mu    sync.Mutex
	taken string
}

func newReceiver(t *testing.T, start func(http.Handler) *httptest.Server) *receiver {
	verifier, err := standardwebhooks.NewWebhook(signingKey)
	if err != nil {
		t.Fatal(err)
	}
	r := &receiver{}
	r.Server = start(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		body, _ := io.ReadAll(request.Body)
		var e event.Event
		var notice contract.NoticeEvent
		switch answer := r.answer.Load(); {
		case answer != nil:
			(*answer)(w, request)
		case verifier.Verify(body, request.Header) != nil:
			w.WriteHeader(http.StatusBadRequest)
		case e.UnmarshalJSON(body) != nil || e.Validate() != nil || e.ID() != request.Header.Get("Webhook-Id") || json.Unmarshal(body, &notice) != nil:
			t.Errorf("not a CloudEvent: %s", body)
		case summaryOf(notice) == "poison":
			w.WriteHeader(http.StatusUnprocessableEntity)
		default:
			r.mu.Lock()
			defer r.mu.Unlock()
			r.taken += summaryOf(notice)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) got() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return "[" + r.taken + "]"
}

func (r *receiver) answerWith(answer http.HandlerFunc) { r.answer.Store(&answer) }

func sink(name, url, types string) string {
	return fmt.Sprintf(`{apiVersion: tender.dev/v1, kind: WebhookSink, metadata: {name: %s}, spec: {url: "%s/hidden", types: [%s], secretRef: {name: key}}}`, name, url, types)
}

func keySecret(key, more string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {secret: %q, %s}}`, key, more)
}

func TestASinkGetsItsNoticesOnceAndInOrder(t *testing.T) {
	s := newRelayStore(t)
	live, hung, released := newReceiver(t, httptest.NewServer), newReceiver(t, httptest.NewServer), make(chan struct{})
	hung.answerWith(func(http.ResponseWriter, *http.Request) { <-released })
	defer close(released)
	stopLeader := s.startReplica()
	s.apply(keySecret(signingKey+"\r\n", ""), sink("live", live.URL, "unit.*"), sink("hung", hung.URL, ""))
	s.notify(contract.TypeUnitFailed, "a", "poison", "b")
	s.awaitStatus(api.KindWebhookSink, "live", `"delivered":2,"dropped":1`, "answered 422", `"reason":"Ready"`)

	s.startReplica()
	s.notify(contract.TypeClusterDown, "filtered")
	s.notify(contract.TypeUnitRecovered, "c")
	s.awaitStatus(api.KindWebhookSink, "live", `"delivered":3`)
	stopLeader()
	s.notify(contract.TypeUnitFailed, "d")
	s.eventually(live.got, "[abcd]")
	if got := live.requests.Load(); got != 5 {
		t.Errorf("%d requests, want 5", got)
	}
}

func TestABackOffOutlastsARestartButNotAnEdit(t *testing.T) {
	s := newRelayStore(t)
	r, witness := newReceiver(t, httptest.NewServer), newReceiver(t, httptest.NewServer)
	r.answerWith(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	stop := s.startReplica()
	s.apply(keySecret(signingKey, ""), sink("slow", r.URL, ""), sink("witness", witness.URL, "cluster.up"))
	s.notify(contract.TypeUnitFailed, "a")
	s.awaitStatus(api.KindWebhookSink, "slow", "attempt 1: answered 429", "nextRetryTime")
	stop()
	r.answer.Store(nil)
	s.startReplica()
	s.notify(contract.TypeClusterUp, "b")
	s.awaitStatus(api.KindWebhookSink, "witness", `"delivered":1`)
	if got := r.requests.Load(); got != 1 {
		t.Errorf("%d requests during the back-off, want 1", got)
	}
	s.apply(sink("slow", r.URL, "'*'"))
	s.eventually(r.got, "[ab]")
}

func TestASinkSaysWhatKeepsItsNotices(t *testing.T) {
	s := newRelayStore(t)
	r, elsewhere := newReceiver(t, httptest.NewTLSServer), newReceiver(t, httptest.NewServer)
	ca := fmt.Sprintf("ca.crt: %q", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Certificate().Raw}))
	s.startReplica()
	s.apply(sink("a", r.URL, ""))
	s.notify(contract.TypeUnitFailed, "a")
	s.awaitStatus(api.KindWebhookSink, "a", "Secret default/key does not exist")
	s.apply(keySecret("hunter2", ""))
	seen := s.awaitStatus(api.KindWebhookSink, "a", "at least 24 random bytes")
	s.apply(keySecret(signingKey, ""))
	seen += s.awaitStatus(api.KindWebhookSink, "a", "certificate")
	if strings.Contains(seen, "hidden") || strings.Contains(seen, "hunter2") {
		t.Errorf("a secret shows: %s", seen)
	}
	s.apply(keySecret(otherKey, ca))
	s.awaitStatus(api.KindWebhookSink, "a", "answered 400")
	r.answerWith(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
	s.apply(keySecret(otherKey+"\n"+signingKey, ca))
	s.awaitStatus(api.KindWebhookSink, "a", "redirects are not followed")
	r.answer.Store(nil)
	s.apply(sink("a", r.URL, ""))
	s.eventually(r.got, "[a]")
	if got := elsewhere.requests.Load(); got != 0 {
		t.Errorf("%d requests followed the redirect", got)
	}
}
