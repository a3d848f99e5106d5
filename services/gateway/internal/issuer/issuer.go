// Package issuer talks to OpenID Connect providers: it finds their endpoints and keys, redeems codes and verifies tokens.
package issuer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/tenderfleet/tender/internal/signin"
	"github.com/tenderfleet/tender/pkg/api"
)

// keyLife bounds how long a key is trusted after its provider has withdrawn it. A new key is fetched when a token names it.
const keyLife = 10 * time.Minute

// Provider is a stored identity provider.
type Provider struct {
	Name string
	api.IdentityProviderSpec
}

// Refusal says what is wrong with a token or a code. Any other error of this package is the provider's fault, or that of its settings.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Issuers remembers what each issuer has published. It asks none before a token needs it, and is safe for concurrent use.
type Issuers struct {
	log *slog.Logger
	now func() time.Time

	discoveries singleflight.Group
	mu          sync.Mutex
	clients     map[address]*http.Client
	found       map[address]*discovered
}

type address struct{ issuer, ca string }

// discovered is what an issuer has published.
type discovered struct {
	at       time.Time
	client   *http.Client
	endpoint oauth2.Endpoint
	keys     *oidc.RemoteKeySet
}

// New returns Issuers that log why a provider is down.
func New(log *slog.Logger) *Issuers {
	return &Issuers{log: log, now: time.Now, clients: map[address]*http.Client{}, found: map[address]*discovered{}}
}

func (is *Issuers) discover(ctx context.Context, p Provider) (*discovered, error) {
	at := address{p.Issuer, p.CA}
	is.mu.Lock()
	maps.DeleteFunc(is.found, func(_ address, d *discovered) bool { return is.now().Sub(d.at) > keyLife })
	if is.clients[at] == nil {
		is.clients[at] = newClient(p.CA)
	}
	known, client := is.found[at], is.clients[at]
	is.mu.Unlock()
	if known != nil {
		return known, nil
	}
	shared, err, _ := is.discoveries.Do(p.Issuer+"\n"+p.CA, func() (any, error) {
		d, err := readDiscovery(context.WithoutCancel(ctx), client, p.Issuer)
		if err == nil {
			is.mu.Lock()
			defer is.mu.Unlock()
			d.at, is.found[at] = is.now(), d
		}
		return d, err
	})
	if mismatch, is := errors.AsType[*oidc.IssuerMismatchError](err); is {
		return nil, fmt.Errorf("the identity provider %s has the wrong issuer: it calls itself %.200q, and spec.issuer must be just that", p.Name, mismatch.Discovered)
	}
	if err != nil {
		return nil, is.down(p, err)
	}
	return shared.(*discovered), nil
}

func readDiscovery(ctx context.Context, client *http.Client, issuer string) (*discovered, error) {
	ctx = oidc.ClientContext(ctx, client)
	provider, err := oidc.NewProvider(ctx, issuer)
	if err != nil {
		return nil, err
	}
	var published oidc.ProviderConfig
	if err := provider.Claims(&published); err != nil {
		return nil, err
	}
	// A CI platform has no page to sign in at.
	if page, err := url.Parse(published.AuthURL); published.AuthURL != "" && (err != nil || !signin.IsProtected(page)) {
		return nil, errors.New("its authorization_endpoint does not begin with https://")
	}
	return &discovered{client: client, endpoint: provider.Endpoint(), keys: oidc.NewRemoteKeySet(ctx, published.JWKSURL)}, nil
}

// down keeps the cause for the log, since it may quote a server that the caller cannot reach.
func (is *Issuers) down(p Provider, cause error) error {
	is.log.Warn("an identity provider cannot be reached", "provider", p.Name, "error", fmt.Sprintf("%.500s", cause))
	return fmt.Errorf("the identity provider %s is down or cannot be reached, and the gateway's log says why; try again later", p.Name)
}
