// Package identity runs an OpenID Connect provider on loopback.
package identity

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
)

// Claims are put into a token, over those that the provider sets. As a mockoidc.User, they are a person.
type Claims map[string]any

// ID implements mockoidc.User.
func (c Claims) ID() string { return fmt.Sprint(c["sub"]) }

// Userinfo implements mockoidc.User.
func (Claims) Userinfo([]string) ([]byte, error) {
	return nil, errors.New("only the ID token has the claims")
}

// Claims implements mockoidc.User.
func (c Claims) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	all := jwt.MapClaims{"iss": base.Issuer, "aud": base.Audience, "exp": base.ExpiresAt, "nonce": base.Nonce}
	maps.Copy(all, c)
	return all, nil
}

// Person has a verified email at example.com.
func Person(name string, groups ...string) Claims {
	return Claims{"sub": "id-" + name, "email": name + "@example.com", "email_verified": true, "groups": groups}
}

// With returns a copy with one more claim.
func (c Claims) With(name string, value any) Claims {
	c = maps.Clone(c)
	c[name] = value
	return c
}

// Provider signs in whoever is next, with no page of its own.
type Provider struct {
	t testing.TB
	// mu is held for each request, since the server is not safe for concurrent use.
	mu     sync.Mutex
	server *mockoidc.MockOIDC
	next   Claims
	down   bool
}

// Start runs a provider until the test ends.
func Start(t testing.TB) *Provider {
	t.Helper()
	p := &Provider{t: t}
	var err error
	p.server, err = mockoidc.NewServer(nil)
	p.must(err)
	p.Rotate()
	p.must(p.server.AddMiddleware(p.guard))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	p.must(err)
	p.must(p.server.Start(listener, nil))
	t.Cleanup(func() { _ = p.server.Server.Close() })
	return p
}

func (p *Provider) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *Provider) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.down {
			panic(http.ErrAbortHandler)
		}
		if r.URL.Path == mockoidc.AuthorizationEndpoint {
			// The server itself checks a verifier only if it was sent a challenge.
			if query := r.URL.Query(); query.Get("code_challenge_method") != "S256" || query.Get("code_challenge") == "" || query.Get("nonce") == "" {
				p.t.Errorf("a sign-in lacks PKCE or a nonce: %s", r.URL)
			}
			p.server.QueueUser(p.next)
		}
		next.ServeHTTP(w, r)
	})
}

// Issuer is the provider's address.
func (p *Provider) Issuer() string { return p.server.Issuer() }

// SignIn says who is at the browser from now on.
func (p *Provider) SignIn(person Claims) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next = person
}

// SetDown has the provider drop every connection, or answer again.
func (p *Provider) SetDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = down
}

// Rotate replaces the signing key, and publishes only the new one.
func (p *Provider) Rotate() {
	p.t.Helper()
	keys, err := mockoidc.RandomKeypair(2048)
	p.must(err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.server.Keypair = keys
}

// Token is a CI job's identity token for the audience tender, which lasts an hour.
func (p *Provider) Token(claims Claims) string {
	p.t.Helper()
	all := jwt.MapClaims{"iss": p.Issuer(), "aud": "tender", "exp": time.Now().Add(time.Hour).Unix(), "jti": time.Now().String()}
	maps.Copy(all, claims)
	p.mu.Lock()
	defer p.mu.Unlock()
	token, err := p.server.Keypair.SignJWT(all)
	p.must(err)
	return token
}

// Documents are an IdentityProvider named corp with some rules in YAML, and its Secret, which ends in a newline.
func (p *Provider) Documents(gateway, rules string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Secret
metadata: {namespace: tender, name: corp}
stringData: {client-secret: %q}
---
apiVersion: tender.dev/v1
kind: IdentityProvider
metadata: {name: corp}
spec:
  issuer: %s
  client: {id: %q, secretRef: {namespace: tender, name: corp}, gatewayURL: %q, scopes: [email, groups]}
  rules: [%s]
`, p.server.ClientSecret+"\n", p.Issuer(), p.server.ClientID, gateway, rules)
}
