package gateway

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/pkg/contract"
)

const bodyTimeout = 2 * time.Minute

// handler serves the holder of a token. If it returns an error, it has written nothing but headers.
type handler func(http.ResponseWriter, *http.Request, auth.Holder) error

// authenticated lets through only requests that have a valid token and one of the methods.
func (g *gateway) authenticated(serve handler, methods ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			// The server reads the rest of a body even after a refusal. Every ResponseWriter here supports a deadline.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
		}
		holder, err := g.identify(r)
		if f, is := errors.AsType[*failure](err); is && f.Reason == contract.Unauthorized {
			w.Header().Set("WWW-Authenticate", `Bearer realm="tender"`)
		}
		if err == nil && methods != nil && !slices.Contains(methods, r.Method) {
			w.Header().Set("Allow", strings.Join(methods, ", "))
			err = refuse(contract.Malformed, "use %s here", strings.Join(methods, " or ")).withStatus(http.StatusMethodNotAllowed)
		}
		if err == nil {
			err = serve(w, r, holder)
		}
		if err != nil {
			fail(w, err)
		}
	}
}

func (g *gateway) identify(r *http.Request) (auth.Holder, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return auth.Holder{}, refuse(contract.Unauthorized, "a token is needed, in the header Authorization: Bearer TOKEN")
	}
	return g.holderOf(r.Context(), strings.TrimSpace(secret))
}

func whoami(w http.ResponseWriter, _ *http.Request, holder auth.Holder) error {
	identity := contract.Identity{Name: holder.Name, Role: holder.Role, Tenant: holder.Tenant, Objects: holder.Objects, ClusterLabels: holder.ClusterLabels}
	identity.Expires = holder.Expires
	if holder.IsSession() {
		identity.Person = holder.SignIn.Person()
	}
	if !holder.Role.OnlyReads() {
		identity.EventsPerSecond = holder.Rate()
	}
	respond(w, http.StatusOK, identity)
	return nil
}
