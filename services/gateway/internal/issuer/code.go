package issuer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// CallbackPath is followed by a provider's name. With a path for each, one provider cannot pass another's code off as its own.
const CallbackPath = "/signin/callback/"

// Begin returns the address of the provider's page, and the verifier without which its code cannot be redeemed.
func (is *Issuers) Begin(ctx context.Context, p Provider, state string) (page, verifier string, err error) {
	d, err := is.discover(ctx, p)
	if err != nil {
		return "", "", err
	}
	if d.endpoint.AuthURL == "" {
		return "", "", fmt.Errorf("the identity provider %s has no page to sign in at", p.Name)
	}
	verifier = oauth2.GenerateVerifier()
	return clientOf(p, d, "").AuthCodeURL(state, oauth2.S256ChallengeOption(verifier), oidc.Nonce(nonceOf(verifier))), verifier, nil
}

// Code is what a browser has brought back, with the secrets that redeem it.
type Code struct{ Code, Verifier, ClientSecret string }

// Redeem trades a code for the person's claims.
func (is *Issuers) Redeem(ctx context.Context, p Provider, code Code) (Identity, error) {
	d, err := is.discover(ctx, p)
	if err != nil {
		return Identity{}, err
	}
	tokens, err := clientOf(p, d, code.ClientSecret).Exchange(oidc.ClientContext(ctx, d.client), code.Code, oauth2.VerifierOption(code.Verifier))
	if refusal, answered := errors.AsType[*oauth2.RetrieveError](err); answered {
		// The rest of the answer may quote the client's secret.
		status := refusal.Response.StatusCode
		switch {
		case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || refusal.ErrorCode == "":
			err = fmt.Errorf("its token endpoint answers %d", status)
		case refusal.ErrorCode == "invalid_client":
			return Identity{}, fmt.Errorf("the identity provider %s does not take Tender's client id or secret", p.Name)
		default:
			return Identity{}, Refusal(fmt.Sprintf("the identity provider %s does not take the code (%.40q); sign in again", p.Name, refusal.ErrorCode))
		}
	}
	if err != nil {
		return Identity{}, is.down(p, err)
	}
	token, _ := tokens.Extra("id_token").(string)
	if token == "" {
		return Identity{}, fmt.Errorf("the identity provider %s has sent no ID token", p.Name)
	}
	identity, err := is.verify(ctx, p, d, p.Client.ID, token)
	if err == nil && identity.nonce != nonceOf(code.Verifier) {
		return Identity{}, Refusal("the code belongs to another sign-in; sign in again")
	}
	return identity, err
}

// nonceOf ties the ID token to the verifier, even at a provider that ignores PKCE.
func nonceOf(verifier string) string { return oauth2.S256ChallengeFromVerifier("nonce " + verifier) }

func clientOf(p Provider, d *discovered, secret string) *oauth2.Config {
	scopes := p.Client.Scopes
	if len(scopes) == 0 {
		scopes = []string{"email", "profile"}
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	return &oauth2.Config{
		ClientID: p.Client.ID, ClientSecret: secret, Endpoint: d.endpoint, Scopes: scopes,
		RedirectURL: strings.TrimRight(p.Client.GatewayURL, "/") + CallbackPath + p.Name,
	}
}
