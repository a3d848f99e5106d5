package issuer

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestAKeyIsTrustedForAWhileAndOnlyThroughItsCA(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	var withdrawn atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/keys":
			fmt.Fprintf(w, `{"issuer":"https://%[1]s","jwks_uri":"https://%[1]s/keys"}`, r.Host)
		case withdrawn.Load():
			fmt.Fprint(w, `{"keys":[]}`)
		default:
			_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: public}}})
		}
	}))
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo)
	server.StartTLS()
	defer server.Close()
	now := time.Now()
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, nil)
	signed, _ := signer.Sign(fmt.Appendf(nil, `{"iss":%q,"aud":"tender","exp":%d}`, server.URL, now.Add(time.Hour).Unix()))
	token, _ := signed.CompactSerialize()

	issuers := New(slog.New(slog.DiscardHandler))
	issuers.now = func() time.Time { return now }
	p := Provider{"corp", api.IdentityProviderSpec{Issuer: server.URL, Audience: "tender"}}
	if _, err := issuers.Verify(t.Context(), p, token); err == nil || errors.As(err, new(Refusal)) {
		t.Errorf("without the CA: %v", err)
	}
	p.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	if _, err := issuers.Verify(t.Context(), p, token); err != nil {
		t.Errorf("with the CA: %v", err)
	}
	withdrawn.Store(true)
	now = now.Add(keyLife + time.Second)
	if _, err := issuers.Verify(t.Context(), p, token); !errors.As(err, new(Refusal)) {
		t.Errorf("with a key that is withdrawn: %v", err)
	}
}
