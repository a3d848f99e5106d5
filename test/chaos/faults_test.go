package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

// seat is a place for one process, which is started again whenever a fault ends it. One fault at a time has it.
type seat struct {
	sync.Mutex
	name, service, shard string
	member               *sandbox.Member
}

// crew is the processes of a run.
type crew struct {
	*sandbox.Fleet
	// seats end with the workers, and include the gateway.
	seats   []*seat
	gateway *seat
	agent   agentSeat
	// store is held by the one fault that NATS has at a time.
	store sync.Mutex
	// shards has the shard key of each process that ever was, by its user.
	shards sync.Map
}

func newCrew(ctx context.Context, fleet *sandbox.Fleet) (*crew, error) {
	gateway := &seat{name: "the gateway", service: "gateway"}
	c := &crew{Fleet: fleet, gateway: gateway, seats: []*seat{
		gateway,
		{name: "planner 1", service: "planner"}, {name: "planner 2", service: "planner"},
		{name: "status 1", service: "status"}, {name: "status 2", service: "status"}, {name: "the sharder", service: "sharder"},
		{name: "worker 1", service: "deployer"}, {name: "worker 2", service: "deployer"}, {name: "the edge worker", service: "deployer", shard: edgeShard},
	}}
	for _, s := range c.seats {
		if err := c.fill(ctx, s); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// fill tries again as a supervisor would: a service does not start while all of NATS is down.
func (c *crew) fill(ctx context.Context, s *seat) error {
	return persist(ctx, func() (err error) {
		flags := []string{"--shard-key=" + s.shard, "--retry-base=200ms", "--collect-interval=1s"}
		if s == c.gateway {
			flags = append(flags, "--http=127.0.0.1:0")
		}
		if s.member, err = c.Start(ctx, s.service, flags...); err != nil {
			return err
		}
		c.shards.Store(s.member.User, s.shard)
		if s == c.gateway && c.agent.Agent != nil {
			c.agent.Follow(s.member.HTTP)
		}
		return nil
	})
}

// persist returns the last error once the patience is used up.
func persist(ctx context.Context, try func() error) error {
	for limit := time.Now().Add(*patience); ; time.Sleep(250 * time.Millisecond) {
		if err := try(); err == nil || ctx.Err() != nil || time.Now().After(limit) {
			return err
		}
	}
}

// fault is one thing that goes wrong. Its lock is held from before it strikes until it is mended.
type fault struct {
	kind, target string
	lock         sync.Locker
	lasts        time.Duration
	strike       func() (mend func() error, err error)
}

func (f fault) String() string { return fmt.Sprintf("%s %s for %s", f.kind, f.target, f.lasts) }

// choose picks a fault that is brief, or else outlasts a lease.
func (c *crew) choose(ctx context.Context, random *rand.Rand) (f fault) {
	long := 6 * time.Second
	switch dice := random.IntN(26); {
	case dice == 0:
		long = 15 * time.Second // It also outlasts every timeout on a request to NATS.
		f = c.killNodes(ctx, "all of NATS", c.NATS.Nodes...)
	case dice < 4:
		node := pick(random, c.NATS.Nodes)
		f = c.killNodes(ctx, node.Name, node)
	case dice < 12:
		f = c.harm(ctx, random, pick(random, c.seats))
	case dice >= 20:
		f = c.agent.harm(ctx, random)
	default:
		f = c.harm(ctx, random, pick(random, c.seats[len(c.seats)-3:]))
	}
	f.lasts = pick(random, []time.Duration{0, long}) + time.Duration(random.IntN(1500))*time.Millisecond
	return f
}

func (c *crew) killNodes(ctx context.Context, target string, nodes ...*sandbox.NATSNode) fault {
	return fault{kind: "kill", target: target, lock: &c.store, strike: func() (func() error, error) {
		for _, node := range nodes {
			node.Kill()
		}
		return func() (err error) {
			for _, node := range nodes {
				err = errors.Join(err, node.Start(ctx))
			}
			return errors.Join(err, c.NATS.Await(ctx))
		}, nil
	}}
}

func (c *crew) harm(ctx context.Context, random *rand.Rand, s *seat) fault {
	refill := func() error { return c.fill(ctx, s) }
	cut := func(mode sandbox.Mode) func() (func() error, error) {
		return func() (func() error, error) {
			s.member.SetRoute(mode)
			return func() error { s.member.SetRoute(sandbox.Pass); return nil }, nil
		}
	}
	kill := fault{kind: "kill", strike: func() (func() error, error) { s.member.Kill(); return refill, nil }}
	f := pick(random, []fault{
		kill, kill,
		{kind: "terminate", strike: func() (func() error, error) { return refill, s.member.Stop() }},
		{kind: "freeze", strike: func() (func() error, error) { return s.member.Thaw, s.member.Freeze() }},
		{kind: "disconnect", strike: cut(sandbox.Refuse)},
		{kind: "silence", strike: cut(sandbox.Hang)},
	})
	f.target, f.lock = s.name, s
	return f.unlessEnded(func() *sandbox.Server { return s.member.Server })
}
