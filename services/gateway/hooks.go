package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/gateway/internal/push"
)

const (
	// hookTimeout is within the ten seconds that GitHub and GitLab wait for an answer.
	hookTimeout = 8 * time.Second
	// hookLookups bounds the questions that requests with no token can put to the status service at one time.
	hookLookups = 2
)

// postHook has a FleetSync's repository fetched. The body is only checked: what was pushed is read from the repository itself.
func (g *gateway) postHook(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(hookTimeout)) // Every ResponseWriter here supports it.
	ctx, cancel := context.WithTimeout(r.Context(), hookTimeout)
	defer cancel()
	repository, err := g.verifyHook(ctx, w, r)
	if err == nil {
		if _, err = bus.Ask[struct{}](ctx, g.bus, wire.PushSubject, wire.Push{Repository: repository}); err != nil {
			err = fmt.Errorf("no planner has taken the push: %w", err)
		}
	}
	if err != nil {
		fail(w, err)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

// verifyHook answers alike for a wrong signature and for a FleetSync that does not exist, so a stranger learns no names.
func (g *gateway) verifyHook(ctx context.Context, w http.ResponseWriter, r *http.Request) (repository api.Key, err error) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return api.Key{}, refuse(contract.Malformed, "use POST here").withStatus(http.StatusMethodNotAllowed)
	}
	repository, secret, err := g.findHook(ctx, api.Key{Kind: api.KindFleetSync, Namespace: r.PathValue("namespace"), Name: r.PathValue("name")})
	if err != nil {
		return api.Key{}, err
	}
	if secret == "" {
		secret = rand.Text()
	}
	err = push.Verify(r.Header, http.MaxBytesReader(w, r.Body, limits.PushBytes), secret, time.Now())
	if errors.Is(err, push.ErrNotSigned) {
		return api.Key{}, refuse(contract.Unauthorized, "%v, or no FleetSync of this name has a webhook's secret", err)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return api.Key{}, refuse(contract.TooLarge, "the request's body is over the limit of %d bytes", limits.PushBytes)
	}
	if err != nil {
		return api.Key{}, refuse(contract.Malformed, "the request's body cannot be read: %v", err)
	}
	return repository, nil
}

// findHook returns no secret if the FleetSync, its webhook or the Secret is missing.
func (g *gateway) findHook(ctx context.Context, key api.Key) (repository api.Key, secret string, err error) {
	select {
	case g.hookLookups <- struct{}{}:
		defer func() { <-g.hookLookups }()
	case <-ctx.Done():
		return api.Key{}, "", errors.New("too many webhooks wait")
	}
	sync, err := client.Get[api.FleetSync](ctx, g.client, key)
	if err != nil || sync == nil || sync.Spec.Webhook == nil {
		return api.Key{}, "", err
	}
	stored, err := client.Get[corev1.Secret](ctx, g.client, sync.Secret(sync.Spec.Webhook.SecretRef))
	if err != nil || tenancy.SecretFor(sync.Spec.Tenant, stored) == nil {
		return api.Key{}, "", err
	}
	return sync.Source(), document.Word(stored.Data[api.TokenKey]), nil
}
