// Package connection keeps a cluster's clients usable: it switches kubeconfigs, probes the cluster, and renews its token.
package connection

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/engine/tenant"
)

// Settings are what all the connections of a worker share.
type Settings struct {
	ProbeInterval time.Duration
	// Backoff gives the wait after some failures in a row.
	Backoff func(failures int) time.Duration
	// AllowExec lists the commands that kubeconfigs may run.
	AllowExec []string
	// ReadOnly and Transport are those of kube.Client.
	ReadOnly  bool
	Transport http.RoundTripper
	Lease     Lease
	Renewer   Renewer
}

// Lease is the worker's right to send requests to its clusters.
type Lease interface {
	Fresh() bool
	// Permit returns nil once the lease is fresh.
	Permit(context.Context) error
}

// Connection is the way to one cluster and, for its Local units, to the management cluster.
type Connection struct {
	*Prober

	own         *kube.Client
	settings    *Settings
	credentials *credentials
	// management is made when it is first needed, since most clusters have no Local unit.
	management       *kube.Client
	usableManagement atomic.Pointer[kube.Client]
}

// New returns a connection that has no kubeconfig yet. What its probes find goes into the cluster's state.
func New(settings *Settings, cluster *state.Cluster, meter kube.Meter, log *slog.Logger) *Connection {
	prober := &Prober{settings: settings, state: cluster, log: log}
	client := kube.New(settings.Lease.Permit, prober.probeSoon)
	client.ReadOnly, client.Transport, client.Meter = settings.ReadOnly, settings.Transport, meter
	renewing := &credentials{settings: settings, state: cluster, client: client, log: log}
	prober.client, prober.credentials = client, renewing
	return &Connection{own: client, Prober: prober, settings: settings, credentials: renewing}
}

// Adopt does what a new plan asks of the connection. The caller holds the state's lock. checks may be nil.
func (c *Connection) Adopt(cluster *schedule.Cluster, adoption schedule.Adoption, kubeconfigs Kubeconfigs, checks *Checks) {
	if adoption.Reconnect {
		unusable := c.own.Use(kubeconfigs.Own, c.settings.AllowExec)
		if problem := cluster.Plan.Access.Problem; problem != "" {
			unusable = errors.New(problem)
		}
		c.reset(unusable)
		c.credentials.use(kubeconfigs.Own)
	}
	if adoption.ReconnectManagement {
		c.useManagement(kubeconfigs.Management)
	}
	if adoption.Recheck {
		c.useChecks(checks, cluster.Connection.WasReady())
	}
	c.adopt(adoption.Probe)
	c.credentials.scheduleRenewal(cluster)
}

// Kubeconfigs are those that a plan names. Either may be nil.
type Kubeconfigs struct{ Own, Management []byte }

func (c *Connection) useManagement(kubeconfig []byte) {
	if c.management == nil && kubeconfig != nil {
		c.management = kube.New(c.settings.Lease.Permit, func() {})
		c.management.ReadOnly, c.management.Meter = c.settings.ReadOnly, c.own.Meter
	}
	if c.management != nil && c.management.Use(kubeconfig, c.settings.AllowExec) == nil {
		c.usableManagement.Store(c.management)
	} else {
		c.usableManagement.Store(nil)
	}
}

// HasManagement reports whether there is a way to the management cluster.
func (c *Connection) HasManagement() bool { return c.usableManagement.Load() != nil }

// ClientFor is the only way to a client, so every caller has to say for whom it works. For the management cluster it may be nil.
func (c *Connection) ClientFor(actor tenant.Actor) *kube.Client {
	if actor.Local {
		return actor.Through(c.usableManagement.Load())
	}
	return actor.Through(c.own)
}

// Unanswered counts the requests to the cluster itself that got no answer, whoever they were for.
func (c *Connection) Unanswered() int64 { return c.own.Unanswered() }

// Activity tells whether the cluster answers.
func (c *Connection) Activity() *kube.Activity { return &c.own.Activity }

// Close returns once no probe or renewal is under way.
func (c *Connection) Close() {
	c.timer.close()
	if c.liveness != nil {
		c.liveness.timer.close()
	}
	c.credentials.timer.close()
	c.own.Close()
	if c.management != nil {
		c.management.Close()
	}
}
