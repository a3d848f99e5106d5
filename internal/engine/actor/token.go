package actor

import (
	"context"
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

const renewalTimeout = 30 * time.Second

// renewalTime is when the interval has passed, or sooner if the cluster issued a shorter token than that.
func renewalTime(access wire.Access, life kube.Lifetime) time.Time {
	last := access.RenewedAt
	if last.IsZero() {
		last = life.Issued
	}
	at := last.Add(access.Renewal.RenewTokenRequestInterval.Duration)
	if latest := life.Expiry.Add(-life.Expiry.Sub(life.Issued) / 4); !life.Expiry.IsZero() && latest.Before(at) {
		return latest
	}
	return at
}

// tendToken renews the token also while the cluster is paused, or the pause would lock Tender out.
func (a *Actor) tendToken(ctx context.Context, al *alarm) {
	access := a.plan.Access
	if access.Renewal == nil || !a.verified || a.renewing || !al.due(a.nextRenewal) || !al.due(renewalTime(access, a.client.Lifetime())) {
		return
	}
	a.renewing = true
	kubeconfig := a.kubeconfig
	a.background.Go(func() {
		err := a.renew(ctx, kubeconfig, access)
		a.mu.Lock()
		defer a.mu.Unlock()
		defer a.poke()
		a.renewing = false
		if ctx.Err() != nil || a.plan == nil || a.plan.Access.Kubeconfig != access.Kubeconfig {
			return
		}
		if err == nil {
			// The plan with the new kubeconfig is on its way.
			a.nextRenewal, a.report.Connection.RenewalFailure = time.Now().Add(renewalTimeout), ""
			return
		}
		a.renewalFailures++
		if a.renewalFailures == 1 {
			a.log.Warn("the cluster's token cannot be renewed", "error", err)
			a.report.Connection.RenewalFailure = shorten(err.Error())
		}
		a.nextRenewal = time.Now().Add(clock.Backoff(a.renewalFailures, a.RetryBase))
	})
}

// renew hands the new kubeconfig to the planner, which alone writes the Secret.
func (a *Actor) renew(ctx context.Context, kubeconfig []byte, access wire.Access) error {
	ctx, cancel := context.WithTimeout(telemetry.WithTrace(ctx), renewalTimeout)
	defer cancel()
	renewed, err := a.client.Renew(ctx, kubeconfig, *access.Renewal)
	if err != nil {
		return err
	}
	renewal := wire.Renewal{Cluster: a.key, Replaces: access.Kubeconfig, Kubeconfig: renewed}
	event := bus.Compose(ctx, a.bus, wire.EventSubject(contract.TypeRenew), contract.TypeRenew, renewal)
	verdict, err := bus.Await[contract.Verdict](ctx, a.bus, event.VerdictSubject(), func() error { return store.InboxOf(a.bus).Submit(ctx, event) })
	switch {
	case err != nil:
		return errors.New("no planner has stored the new token")
	case len(verdict.Problems) > 0:
		return errors.New(verdict.Problems[0].Message)
	}
	return nil
}
