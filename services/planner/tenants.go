package planner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// serveShared answers a question for the platform and for tenants. The answer gets the asker's tenant, which is zero for the platform.
func serveShared[Query, Answer any](ctx context.Context, l *leader, question contract.Question[Query, Answer],
	answer func(context.Context, api.Tenant, Query) (Answer, error),
) error {
	described := question.Describe()
	forPlatform := func(ctx context.Context, query Query) (Answer, error) { return answer(ctx, api.Tenant{}, query) }
	forTenant := func(ctx context.Context, query Query) (Answer, error) {
		tenant, err := between(ctx, l, func() (api.Tenant, error) { return l.tenantOf(described.TenantSender(bus.AskedOn(ctx))) })
		if err != nil {
			return *new(Answer), err
		}
		return answer(ctx, tenant, query)
	}
	return errors.Join(bus.Serve(ctx, l.bus, described.Subject, forPlatform), bus.Serve(ctx, l.bus, described.TenantSubject("*"), forTenant))
}

// tenantOf runs on the leader's goroutine. It never returns the zero tenant without an error.
func (l *leader) tenantOf(sender contract.Sender) (api.Tenant, error) {
	token := l.core.TokenOf(sender)
	if token == nil || token.Role != api.RoleTenant || token.Tenant.IsZero() {
		return api.Tenant{}, fmt.Errorf("there is no tenant's token %s", sender)
	}
	return token.Tenant, token.CheckExpiry(time.Now())
}

// ownerOf is zero for the platform's token, and for nil.
func ownerOf(token *api.TokenSpec) api.Tenant {
	if token == nil {
		return api.Tenant{}
	}
	return token.Tenant
}

// planTurns bounds the plans that each tenant has under way, so that none takes the planner from the others.
type planTurns struct {
	mu       sync.Mutex
	byTenant map[api.Tenant]*semaphore.Weighted
}

// take waits for a turn. The platform needs none.
func (t *planTurns) take(ctx context.Context, tenant api.Tenant) (release func(), err error) {
	if tenant.IsZero() {
		return func() {}, nil
	}
	t.mu.Lock()
	if t.byTenant == nil {
		t.byTenant = map[api.Tenant]*semaphore.Weighted{}
	}
	turns := t.byTenant[tenant]
	if turns == nil {
		turns = semaphore.NewWeighted(limits.OpenReviews)
		t.byTenant[tenant] = turns
	}
	t.mu.Unlock()
	if turns.Acquire(ctx, 1) != nil {
		return nil, fmt.Errorf("the plan is not made after %s, with the wait for the tenant's other plans", contract.PreviewTime)
	}
	return func() { turns.Release(1) }, nil
}

// hideOthers takes out of a tenant's plan what is said of others' objects. Its steps are the tenant's own already.
func (r *previewer) hideOthers(answer *contract.Preview) {
	if r.tenant.IsZero() || r.after == nil {
		return
	}
	ofAnother := func(key api.Key) bool { return tenancy.Owner(r.after, key) != r.tenant }
	answer.Unchecked = slices.DeleteFunc(answer.Unchecked, func(p contract.Problem) bool { return ofAnother(p.Object) })
	answer.Promotions = slices.DeleteFunc(answer.Promotions, func(p contract.PromotionPreview) bool {
		return ofAnother(api.Key{Kind: api.KindClusterPromotion, Name: p.Promotion})
	})
	if r.commit != nil {
		answer.Files = slices.DeleteFunc(answer.Files, func(file string) bool { return !r.commit.isInAFolder(file) })
		answer.Results = slices.DeleteFunc(answer.Results, func(result contract.Result) bool {
			return ofAnother(result.Object) && tenancy.Owner(r.commit.stored, result.Object) != r.tenant
		})
	}
}
