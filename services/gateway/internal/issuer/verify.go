package issuer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/signin"
	"github.com/tenderfleet/tender/pkg/api"
)

var algorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA}

// Identity is what a verified token says.
type Identity struct {
	Claims  signin.Claims
	Expires time.Time
	nonce   string
}

// Takers returns the providers that take identity tokens of this token's issuer and audience, by their names. It verifies nothing.
func Takers(ctx context.Context, stored map[string]api.IdentityProviderSpec, token string) (takers []Provider, err error) {
	if len(token) > limits.IdentityTokenBytes {
		return nil, Refusal(fmt.Sprintf("the identity token is over the limit of %d bytes", limits.IdentityTokenBytes))
	}
	reader := &oidc.Config{SupportedSigningAlgs: algorithms, SkipIssuerCheck: true, SkipClientIDCheck: true, SkipExpiryCheck: true, InsecureSkipSignatureCheck: true}
	claimed, err := oidc.NewVerifier("", nil, reader).Verify(ctx, token)
	if err != nil {
		return nil, Refusal("the identity token cannot be read as a JSON Web Token that is signed with a private key")
	}
	refusal := fmt.Sprintf("no identity provider takes identity tokens from the issuer %.200q", claimed.Issuer)
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		switch spec := stored[name]; {
		case spec.Issuer != claimed.Issuer || spec.Audience == "":
		case slices.Contains(claimed.Audience, spec.Audience):
			takers = append(takers, Provider{name, spec})
		default:
			refusal = fmt.Sprintf("the identity token is for the audience %.200q, and the identity provider %s takes %q", claimed.Audience, name, spec.Audience)
		}
	}
	if takers == nil {
		return nil, Refusal(refusal)
	}
	return takers, nil
}

// Verify checks an identity token that a job has presented.
func (is *Issuers) Verify(ctx context.Context, p Provider, token string) (Identity, error) {
	d, err := is.discover(ctx, p)
	if err != nil {
		return Identity{}, err
	}
	return is.verify(ctx, p, d, p.Audience, token)
}

func (is *Issuers) verify(ctx context.Context, p Provider, d *discovered, audience, token string) (Identity, error) {
	keys := &watchedKeys{RemoteKeySet: d.keys}
	verified, err := oidc.NewVerifier(p.Issuer, keys, &oidc.Config{ClientID: audience, SupportedSigningAlgs: algorithms, Now: is.now}).Verify(ctx, token)
	expired, hasExpired := errors.AsType[*oidc.TokenExpiredError](err)
	switch {
	// go-oidc wraps an error only if it could not fetch the keys.
	case errors.Unwrap(keys.failure) != nil:
		return Identity{}, is.down(p, keys.failure)
	case keys.failure != nil:
		return Identity{}, Refusal("the identity token is not signed by a key that the identity provider " + p.Name + " publishes")
	case hasExpired:
		return Identity{}, Expired(expired.Expiry)
	case err != nil:
		return Identity{}, Refusal(fmt.Sprintf("the identity token is not valid: %.400s", err))
	}
	identity := Identity{Expires: verified.Expiry, nonce: verified.Nonce}
	return identity, verified.Claims(&identity.Claims)
}

// Expired is the refusal of an identity token that has ended.
func Expired(at time.Time) Refusal {
	return Refusal("the identity token has expired, at " + at.UTC().Format(time.RFC3339))
}

// watchedKeys keeps the error of one verification, of which go-oidc's verifier passes on only the text.
type watchedKeys struct {
	*oidc.RemoteKeySet
	failure error
}

func (k *watchedKeys) VerifySignature(ctx context.Context, token string) (payload []byte, err error) {
	payload, k.failure = k.RemoteKeySet.VerifySignature(ctx, token)
	return payload, k.failure
}
