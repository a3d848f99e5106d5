package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/signin"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/gateway/internal/issuer"
)

// How long a session lasts, unless its provider says otherwise.
const (
	personLifetime = 8 * time.Hour
	jobLifetime    = time.Hour
)

// admitted is somebody whose token is verified, and whom a rule names.
type admitted struct {
	who      api.SignIn
	rule     api.SignInRule
	provider issuer.Provider
	// tokenExpires is the end of the provider's token.
	tokenExpires time.Time
}

func admit(p issuer.Provider, identity issuer.Identity, wantedRule string) (admitted, error) {
	who, rule, err := signin.Admit(p.Name, &p.IdentityProviderSpec, identity.Claims, wantedRule)
	if err != nil {
		return admitted{}, refuse(contract.Forbidden, "%v", err)
	}
	return admitted{who, rule, p, identity.Expires}, nil
}

// admitJob tries the providers that take an identity token, in the order of their names.
func (g *gateway) admitJob(ctx context.Context, token, wantedRule string) (job admitted, err error) {
	stored, err := g.keyring.Stored(ctx)
	if err != nil {
		return job, err
	}
	takers, err := issuer.Takers(ctx, stored.Providers, token)
	for _, p := range takers {
		var identity issuer.Identity
		if identity, err = g.issuers.Verify(ctx, p, token); err != nil {
			break
		}
		if job, err = admit(p, identity, wantedRule); err == nil {
			break
		}
	}
	return job, asFailure(err)
}

// asFailure blames the caller only for what a provider has refused. Any other error says that the caller may try again.
func asFailure(err error) error {
	if errors.As(err, new(issuer.Refusal)) {
		return refuse(contract.Unauthorized, "%v", err)
	}
	return err
}

// holderOf is Identify that also takes an identity token. That becomes the secret of a session which ends with it, so only
// its first request, to any gateway, needs the provider.
func (g *gateway) holderOf(ctx context.Context, secret string) (auth.Holder, error) {
	holder, err := g.keyring.Identify(ctx, secret)
	if errors.Is(err, auth.ErrUnknown) && signin.IsIdentityToken(secret) {
		job, refusal := g.admitJob(ctx, secret, "")
		if refusal == nil {
			refusal = g.openSession(ctx, job, signin.SessionName(secret), secret, job.bearerEnd())
		}
		if refusal != nil {
			return auth.Holder{}, refusal
		}
		holder, err = g.keyring.Identify(ctx, secret)
	}
	switch {
	case err == nil:
		return holder, nil
	case !auth.IsRefusal(err):
		return holder, fmt.Errorf("the token cannot be checked now: %w", err)
	case signin.IsSessionName(connect.NameIn(secret)):
		return holder, refuse(contract.Unauthorized, "the session has ended; sign in again, with `tender login` or in the dashboard")
	case signin.IsIdentityToken(secret) && holder.Expires != nil:
		err = issuer.Expired(holder.Expires.Time)
	}
	return holder, refuse(contract.Unauthorized, "%v", err)
}

// bearerEnd is the token's own end, unless that is further off than any session's.
func (a admitted) bearerEnd() time.Time {
	if latest := time.Now().Add(limits.SessionHours * time.Hour); a.tokenExpires.After(latest) {
		return latest
	}
	return a.tokenExpires
}

// openSession returns once every gateway takes the secret.
func (g *gateway) openSession(ctx context.Context, a admitted, name contract.Sender, secret string, expires time.Time) error {
	signer := auth.Holder{TokenSpec: api.TokenSpec{SignIn: a.who, EventsPerSecond: limits.SignInsPerSecond}}
	if allowed, _ := g.signIns.take(signer, 1, time.Now()); allowed == 0 {
		return refuse(contract.TooFrequent, "%s may sign in %d times a second", a.who.Person(), limits.SignInsPerSecond)
	}
	verdict, err := client.Send(ctx, g.client, wire.TypeSignIn, wire.SignIn{SignIn: a.who, Session: name, SHA256: auth.Digest(secret), Expires: expires}, nil)
	switch {
	case err != nil:
		return fmt.Errorf("the session cannot be stored now: %w", err)
	case verdict.Refusal != "":
		return errors.New(verdict.Receipt().Message)
	}
	return nil
}

// signOut ends the caller's session. It leaves a Token alone, which others may share.
func (g *gateway) signOut(w http.ResponseWriter, r *http.Request, holder auth.Holder) error {
	if !holder.IsSession() {
		return refuse(contract.Invalid, "this is a token, and no session; an admin ends it with `tender token revoke`")
	}
	verdict, err := client.Send(r.Context(), g.client, wire.TypeSignOut, wire.SignOut{Session: holder.Name}, nil)
	if err == nil && verdict.Refusal != "" {
		err = errors.New(verdict.Receipt().Message)
	}
	if err != nil {
		return fmt.Errorf("the session may not have ended: %w", err)
	}
	respond(w, http.StatusOK, struct{}{})
	return nil
}

// isGatewaysOwn is true of the events that name a person. The planner could not tell the root token's from the gateway's.
func isGatewaysOwn(t contract.Type) bool { return t == wire.TypeSignIn || t == wire.TypeSignOut }
