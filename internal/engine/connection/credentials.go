package connection

import (
	"context"
	"log/slog"
	"time"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// renewalTimeout bounds one renewal, and then the wait for the plan that brings the new kubeconfig.
const renewalTimeout = 30 * time.Second

// Renewer stores a cluster's kubeconfig with a new token.
type Renewer interface {
	Renew(ctx context.Context, renewal wire.Renewal) error
}

// credentials renews a cluster's token. It does so during a pause too, or the pause would lock Tender out.
// The state's lock guards it.
type credentials struct {
	settings *Settings
	state    *state.Cluster
	client   *kube.Client
	log      *slog.Logger
	timer    timer

	kubeconfig []byte
	underWay   bool
	failures   int
	notBefore  time.Time
}

func (c *credentials) use(kubeconfig []byte) {
	c.kubeconfig, c.failures, c.notBefore = kubeconfig, 0, time.Time{}
}

// scheduleRenewal sets the timer for the next renewal, if one is wanted.
func (c *credentials) scheduleRenewal(cluster *schedule.Cluster) {
	access := cluster.Plan.Access
	switch {
	case c.underWay:
	case access.Renewal == nil || !cluster.Connection.Answers():
		c.timer.stop()
	default:
		at := renewalTime(access, c.client.Lifetime())
		if at.Before(c.notBefore) {
			at = c.notBefore
		}
		c.timer.set(at, c.run)
	}
}

// renewalTime is when the interval has passed, or sooner if the cluster has issued a token that ends before that.
func renewalTime(access wire.Access, life kube.Lifetime) time.Time {
	last := access.RenewedAt
	if last.IsZero() {
		last = life.Issued
	}
	at := last.Add(access.Renewal.RenewTokenRequestInterval.Duration)
	lastQuarter := life.Expiry.Add(-life.Expiry.Sub(life.Issued) / 4)
	if !life.Expiry.IsZero() && lastQuarter.Before(at) {
		return lastQuarter
	}
	return at
}

func (c *credentials) run(ctx context.Context) {
	cluster := c.state.LockAsleep()
	key, access, kubeconfig := cluster.Key, cluster.Plan.Access, c.kubeconfig
	due := ctx.Err() == nil && cluster.Connection.Verified && access.Renewal != nil
	c.underWay = c.underWay || due
	c.state.Unlock()
	if !due {
		return
	}

	err := c.renew(ctx, key, access, kubeconfig)

	cluster = c.state.LockAsleep()
	defer c.state.Unlock()
	c.underWay = false
	if ctx.Err() != nil || cluster.Plan.Gone {
		return
	}
	if cluster.Plan.Access.Kubeconfig == access.Kubeconfig {
		c.conclude(cluster, err)
	}
	c.scheduleRenewal(cluster)
}

// renew hands the new kubeconfig to the planner, which alone writes the Secret.
func (c *credentials) renew(ctx context.Context, cluster api.Key, access wire.Access, kubeconfig []byte) error {
	ctx, cancel := context.WithTimeout(telemetry.WithTrace(ctx), renewalTimeout)
	defer cancel()
	renewed, err := c.client.Renew(ctx, kubeconfig, *access.Renewal)
	if err != nil {
		return err
	}
	return c.settings.Renewer.Renew(ctx, wire.Renewal{Cluster: cluster, Replaces: access.Kubeconfig, Kubeconfig: renewed})
}

func (c *credentials) conclude(cluster *schedule.Cluster, err error) {
	defer c.state.Wake()
	if err == nil {
		c.notBefore = cluster.Now.Add(renewalTimeout)
		cluster.Connection.SetRenewalFailure("")
		return
	}
	c.failures++
	c.notBefore = cluster.Now.Add(c.settings.Backoff(c.failures))
	if c.failures == 1 {
		c.log.Warn("the cluster's token cannot be renewed", "error", err)
		cluster.Connection.SetRenewalFailure(err.Error())
	}
}
