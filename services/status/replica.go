package status

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/status/internal/division"
)

// handoverLimit is how long a replica that stops goes on giving its parts, while the others load them.
const handoverLimit = 10 * time.Second

// replica is this run of the service among the others. It holds its share of the division that is in use and, while the
// replicas change to another division, its share of that too.
type replica struct {
	bus        *bus.Bus
	log        *slog.Logger
	id         division.Replica
	alertDelay time.Duration
	// dashboard is the address that messages link to.
	dashboard string
	pace      tenantPace
	// ctx is the life of the shares and the teams, and tasks has their goroutines.
	ctx   context.Context
	tasks *errgroup.Group

	mu            sync.Mutex
	peers         division.Peers
	current, next *holding
	leaving       bool
	// team is nil while some replica of the current division is missing.
	team *team
	// changed is closed at the next step.
	changed chan struct{}
}

// team is a division whose replicas all answer. Its context ends once that may be so no more.
type team struct {
	ctx         context.Context
	end         context.CancelFunc
	own         *holding
	connections string
}

func newReplica(ctx context.Context, tasks *errgroup.Group, b *bus.Bus, log *slog.Logger) *replica {
	return &replica{ctx: ctx, tasks: tasks, bus: b, log: log, id: division.Replica(rand.Text()[:12]), peers: division.Peers{}, changed: make(chan struct{})}
}

// run keeps in touch with the other replicas for the replica's life.
func (r *replica) run() error {
	ctx, conn := r.ctx, r.bus.Conn()
	hellos, err := conn.Subscribe(wire.HelloSubject, func(raw *nats.Msg) {
		if hello, err := wire.Decode[division.Hello](raw.Data); err == nil && hello.Replica != r.id {
			r.step(func() bool { return r.peers.Hear(*hello, time.Now()) })
		}
	})
	if err != nil {
		return err
	}
	defer func() {
		_ = hellos.Unsubscribe()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.say(division.Hello{Replica: r.id, Gone: true})
	}()
	// While this replica is cut off or frozen, the silence of the others says nothing of them.
	var listeningSince, lastTick time.Time
	for ticks := time.Tick(division.HelloInterval); ; {
		now := time.Now()
		if !conn.IsConnected() || now.Sub(lastTick) > 3*division.HelloInterval {
			listeningSince = now
		}
		lastTick = now
		r.step(func() bool {
			r.peers.Expire(listeningSince, now)
			return true
		})
		select {
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// step makes a change under the lock, and acts on it. If the change returns true, the others get a hello at once.
func (r *replica) step(change func() (tell bool)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return
	}
	tell := change()
	r.peers.Hear(r.hello(), time.Now())
	r.followWanted()
	r.updateTeam()
	if tell {
		r.say(r.hello())
	}
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *replica) hello() division.Hello {
	hello := division.Hello{Replica: r.id, Leaving: r.leaving, Reconnects: r.bus.Conn().Stats().Reconnects}
	for _, h := range []*holding{r.current, r.next} {
		if h != nil && h.ready {
			hello.Holds = append(hello.Holds, h.division)
		}
	}
	return hello
}

func (r *replica) say(hello division.Hello) {
	if conn := r.bus.Conn(); conn.IsConnected() {
		_ = conn.Publish(wire.HelloSubject, wire.Canonical(hello)) // The next one follows soon.
	}
}

// followWanted loads the share of the wanted division. The current share stays until every replica has loaded, so that
// a join delays no answer, and a replica that was only slow finds the old division whole.
func (r *replica) followWanted() {
	wanted := r.peers.Wanted()
	if r.next != nil && r.next.division != wanted {
		r.next.drop()
		r.next = nil
	}
	switch {
	case r.leaving, r.current != nil && r.current.division == wanted:
	case r.next == nil:
		r.next = r.load(wanted)
	case r.peers.Ready(wanted):
		if r.current != nil {
			r.current.drop()
			r.log.Info("the status replicas have divided the fleet anew", "replicas", len(wanted.Replicas()))
		}
		r.current, r.next = r.next, nil
	}
}

// load starts to fold a share, and tells the others once it is assessed, so that a new division delays no answer.
func (r *replica) load(d division.Division) *holding {
	h := newHolding(r.ctx, r.bus, r.log, d, d.Share(r.id))
	h.fleet.AlertDelay = r.alertDelay
	r.tasks.Go(func() error {
		return h.run(func() {
			r.step(func() bool {
				h.ready = true
				return true
			})
		})
	})
	return h
}

// forget takes a replica for dead until its next hello.
func (r *replica) forget(id division.Replica) {
	r.step(func() bool { return r.peers.Hear(division.Hello{Replica: id, Gone: true}, time.Now()) })
}

func (r *replica) updateTeam() {
	if r.current == nil {
		return
	}
	ready, connections := r.peers.Ready(r.current.division), r.peers.Connections(r.current.division)
	if r.team != nil && (!ready || r.team.own != r.current || r.team.connections != connections) {
		r.team.end()
		r.team = nil
	}
	if r.team == nil && ready {
		r.team = &team{own: r.current, connections: connections}
		r.team.ctx, r.team.end = context.WithCancel(r.ctx)
	}
}

// await reports whether the condition, which runs under the lock, came to hold before ctx ended.
func (r *replica) await(ctx context.Context, condition func() bool) bool {
	for {
		r.mu.Lock()
		holds, changed := condition(), r.changed
		r.mu.Unlock()
		if holds {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// awaitTeam returns nil if ctx ends first.
func (r *replica) awaitTeam(ctx context.Context) (found *team) {
	r.await(ctx, func() bool {
		found = r.team
		return found != nil
	})
	return found
}

// shareOf returns nil unless this replica has loaded its share of the division.
func (r *replica) shareOf(d division.Division) *holding {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range []*holding{r.current, r.next} {
		if h != nil && h.ready && h.division == d {
			return h
		}
	}
	return nil
}

// leave returns once the other replicas, if there are any, can answer without this one.
func (r *replica) leave() {
	r.step(func() bool {
		r.leaving = true
		return true
	})
	ctx, cancel := context.WithTimeout(r.ctx, handoverLimit)
	defer cancel()
	r.await(ctx, func() bool {
		wanted := r.peers.Wanted()
		return wanted == "" || r.peers.Ready(wanted) || r.team == nil || !r.bus.Conn().IsConnected()
	})
}

// within returns a context that also ends with another.
func within(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(other, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
