package actor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// calmProbes spaces out the probes that failing requests ask for.
const calmProbes = 500 * time.Millisecond

// link is the state of the connection to the cluster.
type link struct {
	// verified says that this process has reached the cluster with the kubeconfig in force, and knows which it is.
	verified bool
	// unusable is what is wrong with the kubeconfig.
	unusable error
	// stopProbe is set while a probe is under way.
	stopProbe         context.CancelFunc
	probed, nextProbe time.Time
	lastSeen          time.Time
	failures          int
	reconnected       time.Time
	renewing          bool
	nextRenewal       time.Time
	renewalFailures   int
}

// relink switches to the plan's kubeconfig, and has it probed at once.
func (a *Actor) relink() {
	if a.stopProbe != nil {
		a.stopProbe()
	}
	a.link = link{renewing: a.renewing, lastSeen: a.lastSeen, failures: a.report.Connection.Failures, reconnected: a.reconnected}
	a.unusable = a.client.Use(a.kubeconfig, a.AllowExec)
	if a.plan.Access.Problem != "" {
		a.unusable = errors.New(a.plan.Access.Problem)
	}
}

// doubtConnection has the cluster probed soon.
func (a *Actor) doubtConnection() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if soon := a.probed.Add(calmProbes); a.verified && soon.Before(a.nextProbe) {
		a.nextProbe = soon
		a.poke()
	}
}

// probeCall is a wish for a probe.
type probeCall struct {
	// over is closed at the end of the probe, once failed is set.
	over   chan struct{}
	failed bool
	// forWork says that some unit waits for it, and holdsWork that none starts until then.
	forWork, holdsWork bool
}

// probeNow is callProbe under the lock. A probe that is under way will do.
func (a *Actor) probeNow() *probeCall {
	call := a.joinProbe()
	call.forWork = true
	return call
}

func (a *Actor) joinProbe() *probeCall {
	if a.called == nil {
		a.called, a.nextProbe = &probeCall{over: make(chan struct{})}, time.Time{}
		a.nudge()
	}
	return a.called
}

// confirmIdentity has new work wait for a probe. The cluster may have been rebuilt since the last, and so lack all that
// the record says it has, prerequisites too.
func (a *Actor) confirmIdentity() {
	if a.verified && slices.ContainsFunc(a.plan.Jobs, func(job wire.Job) bool { return job.Generation > a.report.Plan }) {
		a.probeNow().holdsWork = true
	}
}

// endProbeCall also has every unit looked at again, since some may have been passed over.
func (a *Actor) endProbeCall() {
	call := a.called
	if call == nil {
		return
	}
	call.failed, a.called = !a.verified, nil
	close(call.over)
	if call.forWork {
		a.sight()
	}
}

// Probe returns once the cluster has been probed, and any rebuild is on record. One that does not answer is left alone.
func (a *Actor) Probe(ctx context.Context) error {
	a.mu.Lock()
	if !a.verified {
		a.mu.Unlock()
		return nil
	}
	call := a.joinProbe()
	a.mu.Unlock()
	select {
	case <-call.over:
	case <-ctx.Done():
		return ctx.Err()
	}
	a.mu.Lock()
	stored := a.stored
	a.mu.Unlock()
	if stored == nil {
		return nil
	}
	return stored.Wait(ctx)
}

// mayStart reports whether the cluster has answered since the worker's last jam, and else has it probed.
func (a *Actor) mayStart() bool {
	answered := a.client.Pulse.AnsweredSince(a.jams.last.Load().at)
	if !answered {
		a.probeNow()
	}
	return answered
}

func (a *Actor) tendLink(ctx context.Context, al *alarm) {
	if a.unusable != nil {
		// No probe can help, so the cluster is down at once.
		a.failures = max(a.failures, a.plan.Access.FailureThreshold)
		a.settleGrants(false)
		a.lost(a.unusable)
		a.endProbeCall()
		return
	}
	if a.stopProbe == nil && al.due(a.nextProbe) {
		probing, stop := context.WithCancel(ctx)
		a.stopProbe = stop
		a.background.Go(func() {
			defer stop()
			seen, err := a.probe(probing)
			a.mu.Lock()
			defer a.mu.Unlock()
			if probing.Err() == nil && a.plan != nil {
				a.concludeProbe(seen, err, time.Now())
			}
		})
	}
	a.tendToken(ctx, al)
}

// probe does not blame the cluster for the time that the worker spends without its lease.
func (a *Actor) probe(ctx context.Context) (kube.ServerInfo, error) {
	for {
		if err := a.lease.Permit(ctx); err != nil {
			return kube.ServerInfo{}, err
		}
		if seen, err := a.client.Probe(ctx); err == nil || a.lease.Fresh() {
			return seen, err
		}
	}
}

func (a *Actor) concludeProbe(seen kube.ServerInfo, err error, now time.Time) {
	verified, connection, epoch, granted := a.verified, a.report.Connection, a.epoch, len(a.granted)
	defer func() {
		a.nudge()
		if a.verified != verified || a.report.Connection != connection || a.epoch != epoch || granted > 0 {
			a.poke()
		}
	}()
	defer a.endProbeCall()
	a.stopProbe, a.probed = nil, now
	a.settleGrants(err == nil)
	if err != nil {
		a.failures++
		a.nextProbe = now.Add(min(a.ProbeInterval, clock.Backoff(a.failures, a.RetryBase)))
		a.lost(err)
		return
	}
	a.jams.noteProbe(a.client.Pulse.Latency())
	a.liftDoubts()
	last := a.report.Connection
	if last.Identity != "" && seen.Identity != "" && last.Identity != seen.Identity {
		if a.awaken() != nil {
			return // The actor meets the same error, and ends.
		}
		a.startOver()
	}
	if !last.Reachable {
		a.reconnected = now
		a.log.Info("the cluster answers", "version", seen.Version)
	}
	a.verified, a.failures, a.lastSeen, a.nextProbe, a.stale = true, 0, now, now.Add(a.ProbeInterval), true
	next := wire.Connection{
		Kubeconfig: a.plan.Access.Kubeconfig, Reachable: true, Version: seen.Version, Identity: cmp.Or(seen.Identity, last.Identity),
		LastSeen: last.LastSeen, Expiry: a.client.Lifetime().Expiry,
	}
	if next.Kubeconfig == last.Kubeconfig && a.plan.Access.Renewal != nil {
		next.RenewalFailure = last.RenewalFailure
	}
	if next != last {
		next.LastSeen = now.UTC()
	}
	a.report.Connection = next
}

// lost ends the work under way. Once the cluster counts as down, further failures cause no more reports.
func (a *Actor) lost(cause error) {
	c := &a.report.Connection
	if c.Reachable || c.Failures == 0 {
		a.log.Warn("the cluster cannot be reached", "error", cause)
	}
	if a.unusable != nil || c.Reachable || c.Failures < a.plan.Access.FailureThreshold || c.Kubeconfig != a.plan.Access.Kubeconfig {
		c.Kubeconfig, c.Reachable, c.Failures, c.Message = a.plan.Access.Kubeconfig, false, a.failures, shorten(cause.Error())
		c.Expiry = a.client.Lifetime().Expiry
		if !a.lastSeen.IsZero() {
			c.LastSeen = a.lastSeen.UTC()
		}
	}
	a.verified, a.stale = false, true
	for _, r := range a.runs {
		r.cancel()
	}
}

// startOver has a rebuilt cluster get everything again. The lists of objects stay: a restored cluster may hold some.
func (a *Actor) startOver() {
	a.log.Info("the cluster has been rebuilt, and gets everything again")
	a.client.ForgetKinds()
	a.setDiverged(nil)
	for _, r := range a.runs {
		r.cancel()
	}
	for profile, units := range a.outcomes {
		for id := range units {
			a.amend(ledger.Key{Profile: profile, Unit: id}, func(o *wire.Outcome) {
				o.Inputs, o.State, o.Message, o.Applied, o.Release = wire.Inputs{}, api.StatePending, "", "", nil
				o.Health, o.Changed = nil, ""
				for i := range o.Objects {
					o.Objects[i].Fields, o.Objects[i].Hash, o.Objects[i].Mounted = "", "", ""
				}
			})
		}
	}
}
