package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// asker is who has put a question. The zero value is the platform's admin or viewer, and sees the whole fleet.
type asker struct {
	// sender is set if the answer depends on it.
	sender contract.Sender
	tenant api.Tenant
}

// serveAsked answers a question, and also the tenants' if they may ask it.
func serveAsked[Query, Answer any](ctx context.Context, s *server, public contract.Question[Query, Answer], answer func(context.Context, asker, Query) (Answer, error)) error {
	question, b := public.Describe(), s.replica.bus
	err := bus.Serve(ctx, b, question.Subject, func(ctx context.Context, query Query) (Answer, error) { return answer(ctx, asker{}, query) })
	if !question.Allows(api.RoleTenant) {
		return err
	}
	return errors.Join(err, bus.Serve(ctx, b, question.TenantSubject("*"), func(ctx context.Context, query Query) (none Answer, err error) {
		who, err := s.tenantAsker(ctx, question.TenantSender(bus.AskedOn(ctx)))
		if err != nil {
			return none, err
		}
		return answer(ctx, who, query)
	}))
}

// tenantAsker goes by what the store holds now, so a token that is given to another tenant sees no more of the first.
func (s *server) tenantAsker(ctx context.Context, sender contract.Sender) (asker, error) {
	stored, err := s.keyring.Stored(ctx)
	if err != nil {
		s.replica.log.Debug("cannot read the tokens", "error", err)
		return asker{}, bus.ErrBehind
	}
	token := stored.Items[sender]
	if token.Role != api.RoleTenant || token.Tenant.IsZero() {
		return asker{}, fmt.Errorf("there is no tenant's token %s", sender)
	}
	return asker{sender, token.Tenant}, token.CheckExpiry(time.Now())
}
