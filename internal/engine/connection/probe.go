package connection

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/engine/check"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/state"
)

// shortestPause spaces out the probes that unanswered requests ask for.
const shortestPause = 500 * time.Millisecond

// Prober probes one cluster: at the interval, sooner after a request that got no answer, and whenever it is asked to.
// It is safe for concurrent use. Whoever needs both locks takes the state's first.
type Prober struct {
	settings    *Settings
	state       *state.Cluster
	client      *kube.Client
	credentials *credentials
	log         *slog.Logger
	timer       timer

	mu sync.Mutex
	// unusable is what is wrong with the kubeconfig.
	unusable error
	// known is the last probe's answer. It is zero if there was none.
	known kube.ServerInfo
	// last is when a probe last ended, and nextFull when the next that asks for the version too is due.
	last, nextFull time.Time
	underWay       bool
	// readiness is nil once the cluster has been ready.
	readiness check.ClusterChecks
	// liveness is made when the cluster first has such checks.
	liveness *liveness
	// awaited is the next probe to end, if somebody waits for it.
	awaited *Probe
}

// Probe is a probe that somebody waits for.
type Probe struct {
	ended    chan struct{}
	answered bool
}

// Wait reports whether the cluster has answered. By then the state has the answer.
func (p *Probe) Wait(ctx context.Context) (answered bool, err error) {
	select {
	case <-p.ended:
		return p.answered, ctx.Err()
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// Probe starts a probe, unless one is under way.
func (p *Prober) Probe() *Probe {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.underWay {
		p.start()
	}
	if p.awaited == nil {
		p.awaited = &Probe{ended: make(chan struct{})}
	}
	return p.awaited
}

func (p *Prober) start() {
	p.underWay = true
	p.timer.set(time.Now(), p.run)
}

// reset forgets the last answer, which another kubeconfig has given.
func (p *Prober) reset(unusable error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unusable, p.known = unusable, kube.ServerInfo{}
}

func (p *Prober) adopt(need schedule.ProbeNeed) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if need.Version {
		p.nextFull = time.Time{}
	}
	// With an unusable kubeconfig the probe fails at once, and takes in the plan's failure threshold.
	if need.Fresh || need.Needed && !p.underWay || p.unusable != nil {
		p.start()
	}
}

// probeSoon follows a request that got no answer.
func (p *Prober) probeSoon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	soon := p.last.Add(shortestPause)
	if p.known.Version != "" && !p.underWay && soon.Before(p.nextFull) {
		p.nextFull = soon
		p.timer.set(soon, p.run)
	}
}

// run makes one probe, and sets the timer for the next. ctx ends if another probe replaces this one.
func (p *Prober) run(ctx context.Context) {
	p.mu.Lock()
	p.underWay = p.underWay || ctx.Err() == nil
	known, err, readiness := p.known, p.unusable, p.readiness
	if !time.Now().Before(p.nextFull) {
		known = kube.ServerInfo{}
	}
	p.mu.Unlock()

	var found kube.ServerInfo
	if err == nil {
		found, err = p.ask(ctx, known)
	}
	unready := false
	if err == nil && readiness != nil {
		err = runChecks(ctx, readiness, p.client)
		unready = err != nil
	}

	cluster := p.state.LockAsleep()
	defer p.state.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() != nil || cluster.Plan.Gone {
		return
	}
	if err != nil {
		p.failed(cluster, err, unready)
	} else {
		p.answered(cluster, found, found != known)
	}
	p.last, p.underWay = cluster.Now, false
	if p.unusable == nil {
		p.timer.set(p.nextFull, p.run)
	}
	if p.awaited != nil {
		p.state.Flush()
		p.awaited.answered = err == nil
		close(p.awaited.ended)
		p.awaited = nil
	}
}

// ask spares the request for the version if the cluster turns out to be the known one. It does not blame the cluster for
// the time that the worker spends without its lease.
func (p *Prober) ask(ctx context.Context, known kube.ServerInfo) (found kube.ServerInfo, err error) {
	for {
		if err := p.settings.Lease.Permit(ctx); err != nil {
			return found, err
		}
		found, err = known, nil
		if known.Identity != "" {
			found.Identity, err = p.client.Identify(ctx)
		}
		if err == nil && (known.Identity == "" || found != known) {
			found, err = p.client.Probe(ctx)
		}
		if err == nil || p.settings.Lease.Fresh() {
			return found, err
		}
	}
}

func (p *Prober) answered(cluster *schedule.Cluster, found kube.ServerInfo, full bool) {
	answer := schedule.Answer{Version: found.Version, Identity: found.Identity, Expiry: p.client.Lifetime().Expiry}
	if cluster.Connection.IsRebuilt(answer) {
		p.log.Info("the cluster has been rebuilt, and gets everything again")
		p.state.Awaken()
		p.client.ForgetKinds()
	}
	if !cluster.Connection.Reachable() {
		p.log.Info("the cluster answers", "version", found.Version)
	}
	answer.HasLiveness = p.liveness.resume(!cluster.Connection.Verified)
	if cluster.Connection.Answered(answer) {
		p.state.Wake()
	}
	p.known, p.readiness = found, nil
	if full {
		p.nextFull = cluster.Now.Add(p.settings.ProbeInterval)
	}
	p.credentials.scheduleRenewal(cluster)
}

func (p *Prober) failed(cluster *schedule.Cluster, err error, unready bool) {
	switch {
	case !cluster.Connection.Reachable() && cluster.Connection.Failures > 0:
	case unready:
		p.log.Warn("the cluster is not ready", "error", err)
	default:
		p.log.Warn("the cluster cannot be reached", "error", err)
	}
	if cluster.Connection.Failed(schedule.Failure{Message: err.Error(), Unusable: p.unusable != nil, Unready: unready, Expiry: p.client.Lifetime().Expiry}) {
		p.state.Wake()
	}
	if unready {
		p.credentials.scheduleRenewal(cluster) // The token may expire before the cluster is ready.
	}
	p.known = kube.ServerInfo{}
	p.nextFull = cluster.Now.Add(min(p.settings.ProbeInterval, p.settings.Backoff(cluster.Connection.Failures)))
}
