package client

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// SignIn takes the steps of a sign-in at a gateway, which need no token.
type SignIn struct{ remote *remote }

// NewSignIn asks nothing yet.
func NewSignIn(o connect.Options) (SignIn, error) {
	o.Bearer = ""
	r, err := newRemote(o)
	return SignIn{r}, err
}

// Providers names those at which people sign in.
func (s SignIn) Providers(ctx context.Context) (contract.SignInProviders, error) {
	return step[contract.SignInProviders](ctx, s.remote, http.MethodGet, "providers", nil)
}

// Start says where to send the browser.
func (s SignIn) Start(ctx context.Context, request contract.SignInStart) (contract.SignInStarted, error) {
	return step[contract.SignInStarted](ctx, s.remote, http.MethodPost, "start", wire.Canonical(request))
}

// Finish trades a code or an identity token for a session.
func (s SignIn) Finish(ctx context.Context, request contract.SignInFinish) (contract.SignedIn, error) {
	return step[contract.SignedIn](ctx, s.remote, http.MethodPost, "finish", wire.Canonical(request))
}

// End ends the session of a token. One that has ended already is no error.
func (s SignIn) End(ctx context.Context, token string) error {
	holder := *s.remote
	holder.token = token
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	got, err := holder.post(ctx, "signin/out", "", event.ApplicationJSON, nil)
	var failure contract.Failure
	if err != nil || json.Unmarshal(got.body, &failure) == nil && (got.status == http.StatusOK || failure.Reason == contract.Unauthorized) {
		return err
	}
	return holder.failure(got)
}

// stepTimeout leaves the gateway time to wait for the provider and the planner, and to say which of them is missing.
const stepTimeout = verdictTimeout + time.Minute

func step[Answer any](ctx context.Context, r *remote, method, name string, body []byte) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	got, err := r.send(ctx, method, "signin/"+name, "", event.ApplicationJSON, body)
	if err == nil && (got.status != http.StatusOK || json.Unmarshal(got.body, &answer) != nil) {
		err = r.failure(got)
	}
	return answer, err
}
