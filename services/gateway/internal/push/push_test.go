package push_test

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tenderfleet/tender/services/gateway/internal/push"
)

const (
	body   = `{"ref":"refs/heads/main"}`
	secret = "a shared secret"
	// printf %s BODY | openssl dgst -sha256 -hmac SECRET
	gitHubSignature = "sha256=25ec5bde0135db65ba38d946af69fb7cd2578a7139be0472c5022bf335562d03"
	signingToken    = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
)

func signedByGitLab(t *testing.T, at time.Time) http.Header {
	t.Helper()
	signer, err := standardwebhooks.NewWebhook(signingToken)
	if err != nil {
		t.Fatal(err)
	}
	signature, err := signer.Sign("delivery-1", at, []byte(body))
	if err != nil {
		t.Fatal(err)
	}
	return http.Header{
		"Webhook-Id": {"delivery-1"}, "Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)},
		"Webhook-Signature": {"v1,b3RoZXI= " + signature}, "X-Gitlab-Token": {"an older token"},
	}
}

func TestVerify(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	byGitHub := http.Header{"X-Hub-Signature-256": {gitHubSignature}}
	for name, c := range map[string]struct {
		header       http.Header
		body, secret string
		signed       bool
	}{
		"GitHub":                       {byGitHub, body, secret, true},
		"GitHub with another body":     {byGitHub, body + " ", secret, false},
		"GitHub with another secret":   {byGitHub, body, "other", false},
		"GitHub's SHA-1 alone":         {http.Header{"X-Hub-Signature": {"sha1=00"}}, body, secret, false},
		"GitLab's token":               {http.Header{"X-Gitlab-Token": {secret}}, body, secret, true},
		"the start of GitLab's token":  {http.Header{"X-Gitlab-Token": {secret[:3]}}, body, secret, false},
		"GitLab's signature":           {signedByGitLab(t, now), body, signingToken, true},
		"GitLab with another body":     {signedByGitLab(t, now), "{}", signingToken, false},
		"GitLab's signature, replayed": {signedByGitLab(t, now.Add(-time.Hour)), body, signingToken, false},
		"no proof":                     {http.Header{}, body, secret, false},
		"no proof and no secret":       {http.Header{}, body, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			var want error
			if !c.signed {
				want = push.ErrNotSigned
			}
			if err := push.Verify(c.header, strings.NewReader(c.body), c.secret, now); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
}

func TestVerifyTellsABrokenBodyFromAWrongSignature(t *testing.T) {
	broken := errors.New("cut off")
	err := push.Verify(http.Header{"X-Hub-Signature-256": {gitHubSignature}}, iotest.ErrReader(broken), secret, time.Now())
	if !errors.Is(err, broken) {
		t.Errorf("got %v, want %v", err, broken)
	}
}
