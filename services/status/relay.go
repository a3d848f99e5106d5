package status

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/commitstatus"
	"github.com/tenderfleet/tender/services/status/internal/listen"
	"github.com/tenderfleet/tender/services/status/internal/notify/alerts"
	"github.com/tenderfleet/tender/services/status/internal/notify/delivery"
)

// relayLease is held by the one replica that talks to sinks, to Git hosts and to users' NATS servers.
const relayLease = "relay"

// upkeepInterval is how often an Alertmanager is told its alerts again. Prometheus does that as often.
const upkeepInterval = time.Minute

// relays are the sinks and notifications, the FleetSyncs that report their commits, and the listeners' Secret, as of one change.
type relays struct {
	change   api.ChangeNumber
	sinks    []delivery.Target
	commits  []commitstatus.Target
	listener *corev1.Secret
}

func (h relays) none() bool { return len(h.sinks)+len(h.commits) == 0 && h.listener == nil }

// nextRelays waits for a change after the given one. Every share has all the stored objects.
func nextRelays(ctx context.Context, r *replica, after api.ChangeNumber) (next relays, err error) {
	for found := false; !found && ctx.Err() == nil; {
		r.mu.Lock()
		h := r.current
		r.mu.Unlock()
		next, found = h.nextRelays(ctx, after)
	}
	return next, ctx.Err()
}

// nextRelays finds nothing if the share is dropped first.
func (h *holding) nextRelays(ctx context.Context, after api.ChangeNumber) (next relays, found bool) {
	ctx, cancel := within(ctx, h.held)
	defer cancel()
	found = h.await(ctx, func() bool {
		stored := &h.fleet.Desired.Catalog
		if stored.Number() <= after {
			return false
		}
		next = relays{change: stored.Number(), listener: catalog.Lookup[*corev1.Secret](stored, api.ListenerSecret())}
		next.sinks = delivery.Targets(stored)
		for _, entry := range stored.All(api.KindFleetSync) {
			if sync := entry.Object.(*api.FleetSync); sync.Spec.CommitStatus != nil {
				next.commits = append(next.commits, commitstatus.TargetOf(stored, sync))
			}
		}
		return true
	})
	return next, found
}

var errNoRelays = errors.New("there is nothing to relay")

// relay competes for the lease only while there is something to relay, so that any other fleet renews no lease.
func relay(ctx context.Context, r *replica) error {
	lead := func(ctx context.Context, permit func(context.Context) error) error { return leadRelays(ctx, r, permit) }
	var seen api.ChangeNumber
	for {
		wanted, err := nextRelays(ctx, r, seen)
		if err != nil {
			return err
		}
		seen = wanted.change
		if wanted.none() {
			continue
		}
		if err := roster.Lead(ctx, r.bus, r.log, relayLease, func() {}, lead); !errors.Is(err, errNoRelays) {
			return err
		}
	}
}

// leadRelays keeps one task for each sink, notification and FleetSync, and one for the listeners, and starts a task anew when its objects change.
func leadRelays(ctx context.Context, r *replica, permit func(context.Context) error) error {
	deliverer := delivery.Deliverer{
		Bus: r.bus, Log: r.log, Permit: permit, Dashboard: r.dashboard, Upkeep: upkeepInterval,
		Ongoing: func(ctx context.Context) (alerts.Ongoing, error) { return askOngoing(ctx, r) },
	}
	s := &server{replica: r}
	progress := func(ctx context.Context, tenant api.Tenant, query contract.ProgressQuery) (contract.Progress, error) {
		return s.progress(ctx, asker{tenant: tenant}, query)
	}
	reporter := commitstatus.Reporter{Bus: r.bus, Log: r.log, Permit: permit, Progress: progress}
	running := tasks{}
	defer running.stopAll()
	var seen api.ChangeNumber
	for {
		wanted, err := nextRelays(ctx, r, seen)
		if err != nil {
			return err
		}
		seen = wanted.change
		kept := map[api.Key]bool{}
		for _, target := range wanted.sinks {
			key := api.Key{Kind: api.KindWebhookSink, Name: target.Name}
			kept[key] = true
			running.ensure(ctx, key, target.Version(), func(ctx context.Context) { deliverer.Deliver(ctx, target) })
		}
		for _, target := range wanted.commits {
			kept[api.KeyOf(target.Sync)] = true
			running.ensure(ctx, api.KeyOf(target.Sync), target.Version(), func(ctx context.Context) { reporter.Report(ctx, target) })
		}
		if secret := wanted.listener; secret != nil {
			kept[api.KeyOf(secret)] = true
			running.ensure(ctx, api.KeyOf(secret), secret.ResourceVersion, func(ctx context.Context) { listen.Run(ctx, r.bus, r.log, secret, permit) })
		}
		for key := range running {
			if kept[key] {
				continue
			}
			running.stop(key)
			if key.Kind == api.KindWebhookSink {
				deliverer.Forget(ctx, key.Name)
			}
			if key.Kind == api.KindFleetSync {
				reporter.Forget(ctx, key)
			}
		}
		if wanted.none() {
			return errNoRelays
		}
	}
}

// tasks are goroutines, each for one version of an object.
type tasks map[api.Key]*task

type task struct {
	version string
	cancel  context.CancelFunc
	done    sync.WaitGroup
}

func (t tasks) ensure(ctx context.Context, key api.Key, version string, run func(context.Context)) {
	if old := t[key]; old != nil && old.version == version {
		return
	}
	t.stop(key)
	ctx, cancel := context.WithCancel(ctx)
	t[key] = &task{version: version, cancel: cancel}
	t[key].done.Go(func() { run(ctx) })
}

func (t tasks) stop(key api.Key) {
	if old := t[key]; old != nil {
		old.cancel()
		old.done.Wait()
		delete(t, key)
	}
}

func (t tasks) stopAll() {
	for _, each := range t {
		each.cancel()
	}
	for key := range t {
		t.stop(key)
	}
}
