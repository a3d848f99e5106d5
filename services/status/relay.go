package status

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/listen"
	"github.com/tenderfleet/tender/services/status/internal/webhook"
)

// relayLease is held by the one replica that talks to sinks and to users' NATS servers.
const relayLease = "relay"

// relays are those parties, as of one change.
type relays struct {
	change   api.ChangeNumber
	sinks    []webhook.Target
	listener *corev1.Secret
}

func (r relays) none() bool { return len(r.sinks) == 0 && r.listener == nil }

// nextRelays waits for a change after the given one. It returns false if ctx ends first.
func (r *replica) nextRelays(ctx context.Context, after api.ChangeNumber) (next relays, ok bool) {
	ok = r.await(ctx, func() bool {
		if r.fleet.Stored() <= after {
			return false
		}
		next = relays{change: r.fleet.Stored(), sinks: r.fleet.Sinks(), listener: r.fleet.ListenerSecret()}
		return true
	})
	return next, ok && ctx.Err() == nil
}

var errNoRelays = errors.New("there is no sink and no listener")

// relay stands for the lease only while there is work, so that a fleet without any renews none.
func (r *replica) relay(ctx context.Context) error {
	for seen := api.ChangeNumber(0); ; {
		wanted, ok := r.nextRelays(ctx, seen)
		if !ok {
			return ctx.Err()
		}
		seen = wanted.change
		if wanted.none() {
			continue
		}
		if err := roster.Lead(ctx, r.bus, r.log, relayLease, func() {}, r.leadRelays); !errors.Is(err, errNoRelays) {
			return err
		}
	}
}

// leadRelays keeps one task for each sink and one for the listeners, and starts it anew when its objects change.
func (r *replica) leadRelays(ctx context.Context, permit func(context.Context) error) error {
	courier := webhook.Courier{Bus: r.bus, Log: r.log, Permit: permit}
	running := tasks{}
	defer running.stopAll()
	for seen := api.ChangeNumber(0); ; {
		wanted, ok := r.nextRelays(ctx, seen)
		if !ok {
			return ctx.Err()
		}
		kept := map[api.Key]bool{}
		for _, target := range wanted.sinks {
			kept[api.KeyOf(target.Sink)] = true
			running.ensure(ctx, api.KeyOf(target.Sink), target.Version(), func(ctx context.Context) { courier.Deliver(ctx, target) })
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
				courier.Forget(ctx, key.Name)
			}
		}
		seen = wanted.change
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
