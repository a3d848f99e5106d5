package connection

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenderfleet/tender/internal/engine/check"
	"github.com/tenderfleet/tender/internal/engine/kube"
)

// checksTimeout bounds one round of a cluster's checks.
const checksTimeout = 30 * time.Second

// Checks are those of a SveltosCluster. Clusters with the same checks share them.
type Checks struct{ Readiness, Liveness check.ClusterChecks }

// useChecks replaces the cluster's checks, which may be nil. They run with the next probe.
func (p *Prober) useChecks(checks *Checks, wasReady bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if checks == nil {
		checks = &Checks{}
	}
	p.readiness = nil
	if !wasReady {
		p.readiness = checks.Readiness
	}
	if p.liveness == nil && checks.Liveness != nil {
		p.liveness = &liveness{prober: p}
	}
	if l := p.liveness; l != nil {
		l.timer.stop()
		l.checks, l.begun = checks.Liveness, false
	}
}

func runChecks(ctx context.Context, checks check.ClusterChecks, client *kube.Client) error {
	limited, cancel := context.WithTimeout(ctx, checksTimeout)
	defer cancel()
	err := checks.Run(limited, client)
	if err != nil && limited.Err() != nil && !errors.Is(err, check.ErrNotRun) {
		return fmt.Errorf("no result within %s: %w", checksTimeout, err)
	}
	return err
}

// liveness runs a cluster's livenessChecks at the interval of the probes. It has a timer of its own, since each plan asks
// for a probe and waits for it: a slow check would hold deployments up, and a few plans would make a cluster Down.
type liveness struct {
	prober *Prober
	timer  timer
	// The prober's lock guards these two.
	checks check.ClusterChecks
	begun  bool
}

// resume follows a probe that has succeeded, and reports whether there are checks. It begins a round at once if they are
// new, or if the cluster has just been reached. l may be nil.
func (l *liveness) resume(reconnected bool) (hasChecks bool) {
	if l == nil || l.checks == nil {
		return false
	}
	if reconnected || !l.begun {
		l.begun = true
		l.schedule(time.Now(), l.checks)
	}
	return true
}

func (l *liveness) schedule(at time.Time, checks check.ClusterChecks) {
	l.timer.set(at, func(ctx context.Context) { l.run(ctx, checks) })
}

// run makes one round, and schedules the next while the cluster answers.
func (l *liveness) run(ctx context.Context, checks check.ClusterChecks) {
	p := l.prober
	failure := runChecks(ctx, checks, p.client)
	// What goes wrong in the worker says nothing of the cluster.
	hasVerdict := failure == nil || p.settings.Lease.Fresh() && !errors.Is(failure, check.ErrNotRun)

	cluster := p.state.LockAsleep()
	defer p.state.Unlock()
	if ctx.Err() != nil || cluster.Plan.Gone || !cluster.Connection.Verified {
		return
	}
	if failure != nil && (!hasVerdict || cluster.Connection.Failures == 0) {
		p.log.Warn("a liveness check does not pass", "error", failure)
	}
	if hasVerdict && cluster.Connection.Checked(failure) {
		p.state.Wake()
	}
	l.schedule(cluster.Now.Add(p.settings.ProbeInterval), checks)
}
