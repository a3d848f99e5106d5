package gateway

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/signin"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/gateway/internal/issuer"
)

// Between the steps of a sign-in only the client keeps anything, so each step may reach another gateway. There is no cookie.

const (
	// redemptions bounds the codes that requests with no token can have a gateway redeem at one time.
	redemptions = 8
	// signInTimeout is for the body of such a request, and for its turn.
	signInTimeout = 10 * time.Second
	largestSignIn = limits.IdentityTokenBytes + 4<<10
)

// anonymous serves a step of a sign-in, which needs no token.
func anonymous[Request, Answer any](method string, serve func(context.Context, Request) (Answer, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(signInTimeout)) // Every ResponseWriter here supports it.
		}
		if r.Method != method {
			w.Header().Set("Allow", method)
			fail(w, refuse(contract.Malformed, "use %s here", method).withStatus(http.StatusMethodNotAllowed))
			return
		}
		var request Request
		var answer Answer
		err := readQuery(w, r, largestSignIn, &request)
		if err == nil {
			answer, err = serve(r.Context(), request)
		}
		if err != nil {
			fail(w, err)
			return
		}
		respond(w, http.StatusOK, answer)
	}
}

func (g *gateway) listProviders(ctx context.Context, _ struct{}) (contract.SignInProviders, error) {
	stored, err := g.keyring.Stored(ctx)
	answer := contract.SignInProviders{Items: []string{}}
	for _, name := range slices.Sorted(maps.Keys(stored.Providers)) {
		if stored.Providers[name].Client != nil {
			answer.Items = append(answer.Items, name)
		}
	}
	return answer, err
}

// providerWithClient finds a provider at which people sign in.
func (g *gateway) providerWithClient(ctx context.Context, name string) (issuer.Provider, error) {
	stored, err := g.keyring.Stored(ctx)
	spec := stored.Providers[name]
	if err == nil && spec.Client == nil {
		err = refuse(contract.Unknown, "there is no identity provider %.63q at which people sign in", name)
	}
	return issuer.Provider{Name: name, IdentityProviderSpec: spec}, err
}

func (g *gateway) startSignIn(ctx context.Context, request contract.SignInStart) (started contract.SignInStarted, err error) {
	if !isReturn(request.Return) {
		return started, refuse(contract.Malformed, "return must be dashboard, page or the number of a port")
	}
	p, err := g.providerWithClient(ctx, request.Provider)
	if err != nil {
		return started, err
	}
	started.State = strings.Join([]string{p.Name, request.Return, rand.Text()}, ".")
	started.URL, started.Verifier, err = g.issuers.Begin(ctx, p, started.State)
	return started, err
}

func isReturn(to string) bool {
	port, err := strconv.ParseUint(to, 10, 16)
	return to == contract.ReturnToDashboard || to == contract.ReturnToPage || err == nil && port > 0
}

// passCode sends the browser on to where its sign-in began, which checks the state. The code is of no use anywhere else.
func passCode(w http.ResponseWriter, r *http.Request) {
	query, header := r.URL.Query(), w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("X-Content-Type-Options", "nosniff")
	state := strings.Split(query.Get("state"), ".")
	if len(state) != 3 || state[0] != r.PathValue("provider") || !isReturn(state[1]) {
		http.Error(w, "This sign-in was not begun with this provider. Begin again, in the dashboard or with `tender login`.", http.StatusBadRequest)
		return
	}
	passed := url.Values{}
	for _, name := range []string{"state", "code", "error", "error_description"} {
		if query.Has(name) {
			passed.Set(name, query.Get(name))
		}
	}
	switch to := state[1]; to {
	case contract.ReturnToPage:
		fmt.Fprintf(w, "Paste this line into the `tender login` that you have started. Give it to nobody else: it signs them in as you.\n\n%s\n", passed.Encode())
		return
	case contract.ReturnToDashboard:
		// The address is relative, since a proxy may serve Tender under a path.
		header.Set("Location", "../../#/signed-in?"+passed.Encode())
	default:
		header.Set("Location", "http://127.0.0.1:"+to+"/?"+passed.Encode())
	}
	w.WriteHeader(http.StatusSeeOther)
}

func (g *gateway) finishSignIn(ctx context.Context, request contract.SignInFinish) (session contract.SignedIn, err error) {
	var a admitted
	lifetime := personLifetime
	switch {
	case request.IdentityToken != "" && request.Provider+request.Code+request.Verifier == "":
		lifetime = jobLifetime
		a, err = g.admitJob(ctx, request.IdentityToken, request.Rule)
	case request.IdentityToken == "" && request.Code != "" && request.Verifier != "":
		a, err = g.admitPerson(ctx, request)
	default:
		err = refuse(contract.Malformed, "give either provider, code and verifier, or identityToken")
	}
	if err != nil {
		return session, err
	}
	if set := a.provider.SessionLifetime; set != nil {
		lifetime = set.Duration
	}
	name := signin.SessionName(rand.Text())
	session = contract.SignedIn{
		Token: connect.NewSecret(string(name)), Person: a.who.Person(), Rule: a.rule.Name, Role: a.rule.Role, Tenant: a.rule.Tenant,
		Expires: time.Now().Add(lifetime).UTC().Truncate(time.Second),
	}
	return session, g.openSession(ctx, a, name, session.Token, session.Expires)
}

func (g *gateway) admitPerson(ctx context.Context, request contract.SignInFinish) (admitted, error) {
	p, err := g.providerWithClient(ctx, request.Provider)
	if err != nil {
		return admitted{}, err
	}
	select {
	case g.redemptions <- struct{}{}:
		defer func() { <-g.redemptions }()
	case <-time.After(signInTimeout):
		return admitted{}, refuse(contract.TooFrequent, "too many sign-ins wait; try again")
	}
	code := issuer.Code{Code: request.Code, Verifier: request.Verifier}
	if code.ClientSecret, err = g.clientSecret(ctx, p); err != nil {
		return admitted{}, err
	}
	identity, err := g.issuers.Redeem(ctx, p, code)
	if err != nil {
		return admitted{}, asFailure(err)
	}
	return admit(p, identity, request.Rule)
}

func (g *gateway) clientSecret(ctx context.Context, p issuer.Provider) (secret string, err error) {
	ref := p.Client.SecretRef
	if ref == nil {
		return "", nil
	}
	stored, err := client.Get[corev1.Secret](ctx, g.client, api.Key{Kind: api.KindSecret, Namespace: ref.Namespace, Name: ref.Name})
	if tenancy.SecretFor(api.Tenant{}, stored) != nil {
		secret = document.Word(stored.Data[api.ClientSecretKey])
	}
	if err == nil && secret == "" {
		err = fmt.Errorf("the Secret that the identity provider %s names is missing, or has no key %s", p.Name, api.ClientSecretKey)
	}
	return secret, err
}
