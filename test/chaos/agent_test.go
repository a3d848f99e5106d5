package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	// pulled is the cluster that an agent serves, as agentUser.
	pulled    = "b"
	agentUser = "chaos-agent"
)

// agentSeat is a seat for the agent.
type agentSeat struct {
	sync.Mutex
	*sandbox.Agent
	// processes are all that were ever started.
	processes []*sandbox.Server
}

// join registers the cluster in pull mode, and starts its agent.
func (c *crew) join(ctx context.Context, tender sandbox.Tender, server *sandbox.Cluster) error {
	token, err := c.Run(ctx, "", "cluster", "add", server.Name, "--pull", "--print-token", "--label", "env=test")
	if err != nil {
		return err
	}
	access, err := server.User(agentUser)
	if err != nil {
		return err
	}
	if c.agent.Agent, err = sandbox.NewAgent(tender, c.gateway.member.HTTP, token, access, "--retry-base=200ms", "--ping-interval=1500ms"); err != nil {
		return err
	}
	return c.agent.fill(ctx)
}

func (a *agentSeat) fill(ctx context.Context) error {
	err := a.Start(ctx)
	if err == nil {
		a.processes = append(a.processes, a.Server)
	}
	return err
}

func (a *agentSeat) harm(ctx context.Context, random *rand.Rand) fault {
	refill := func() error { return a.fill(ctx) }
	cut := func(mode sandbox.Mode) func() (func() error, error) {
		return func() (func() error, error) {
			a.Link.Set(mode)
			return func() error { a.Link.Set(sandbox.Pass); return nil }, nil
		}
	}
	kill := fault{kind: "kill", strike: func() (func() error, error) { a.Kill(); return refill, nil }}
	f := pick(random, []fault{
		kill, kill,
		{kind: "terminate", strike: func() (func() error, error) { return refill, a.Stop() }},
		{kind: "freeze", strike: func() (func() error, error) { return a.Thaw, a.Freeze() }},
		{kind: "disconnect", strike: cut(sandbox.Refuse)},
		{kind: "silence", strike: cut(sandbox.Hang)},
		{kind: "stall", strike: cut(sandbox.Stall)},
		{kind: "delay", strike: func() (func() error, error) {
			a.Link.SetDelay(300 * time.Millisecond)
			return func() error { a.Link.SetDelay(0); return nil }, nil
		}},
	})
	f.target, f.lock = "the agent", a
	return f.unlessEnded(func() *sandbox.Server { return a.Server })
}

// unlessEnded has the fault fail the run if its process has ended by itself.
func (f fault) unlessEnded(process func() *sandbox.Server) fault {
	strike := f.strike
	f.strike = func() (func() error, error) {
		if process().Exited() {
			return nil, fmt.Errorf("%s has ended by itself", f.target)
		}
		return strike()
	}
	return f
}
