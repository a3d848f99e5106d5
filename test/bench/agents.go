package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	agentsName = "many agents"
	// noiseBytes of the agents' content cannot be compressed. That is more than all else that one gets after a restart.
	noiseBytes = 16 << 10
)

var agentCount = flag.Int("agents", 2000, "how many agents the workload 'many agents' has")

// reportAgents joins simulated agents to a real hub, deploys to them, and kills the hub. It does so once.
func (b *bench) reportAgents(ctx context.Context, out io.Writer, _ int) (err error) {
	hub := running{Tender: sandbox.Tender{Binary: b.binary}}
	if hub.Dir, err = os.MkdirTemp(b.dir, "hub-"); err != nil {
		return err
	}
	if hub.Server, err = hub.Up(ctx); err != nil {
		return err
	}
	defer func() { hub.Kill() }()
	empty := statusMiB(hub.PID(), "VmRSS")
	agents, err := joinAgents(ctx, hub)
	defer stopAgents(agents)
	if err != nil {
		return err
	}
	noise := make([]byte, noiseBytes)
	rand.Read(noise)
	if err := deployToAgents(ctx, hub, addon("noise", base64.StdEncoding.EncodeToString(noise), everywhere)); err != nil {
		return err
	}
	if served := servedNoise(agents); served != len(agents) {
		return fmt.Errorf("the first rollout was counted as content for only %d agents", served)
	}
	time.Sleep(idleAfter)
	if open := sockets(hub.PID()); open < len(agents) {
		return fmt.Errorf("%d agents have only %d connections", len(agents), open)
	}
	grown := statusMiB(hub.PID(), "VmRSS") - empty

	hub.Kill()
	for _, a := range agents {
		a.mark()
	}
	killed := time.Now()
	next, err := hub.Up(ctx, "--http", strings.TrimPrefix(hub.HTTP, "http://"))
	if err != nil {
		return err
	}
	hub.Server = next
	if err := awaitSessions(ctx, agents); err != nil {
		return err
	}
	back := time.Since(killed)
	// Once this is deployed, each agent has had all that its plan needs.
	if err := deployToAgents(ctx, hub, addon("small", "text", everywhere)); err != nil {
		return err
	}
	return printFigures(out, fmt.Sprint(len(agents), " SIMULATED AGENTS"),
		figure{"MiB of the hub's for each", float64(grown) / float64(len(agents)), 0.3},
		figure{"seconds from the hub's kill until the last is back", back.Seconds(), 60},
		figure{"agents that were sent their content again", float64(servedNoise(agents)), 0})
}

// joinAgents returns once each has a session. After an error, some may be nil.
func joinAgents(ctx context.Context, hub running) ([]*simulatedAgent, error) {
	conn, err := connect.Dial(connect.Options{Home: hub.Home()})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	admin, err := client.New(conn)
	if err != nil {
		return nil, err
	}
	agents := make([]*simulatedAgent, *agentCount)
	var group errgroup.Group
	group.SetLimit(writersAtOnce)
	for n := range agents {
		group.Go(func() error {
			cluster := simulatedKey(n)
			token := agentkey.NewToken(cluster)
			verdict, err := admin.Do(ctx, client.NewRequest(contract.TypeClusterRegister, contract.Registration{
				Name: cluster.Name, Labels: map[string]string{"env": "bench"}, PullMode: true, Join: &contract.JoinToken{SHA256: token.Sum(), Seconds: 3600},
			}), client.NoConsent)
			if err != nil {
				return err
			}
			if verdict.Refusal != "" {
				return fmt.Errorf("register %s: %v", cluster, verdict.Problems)
			}
			agents[n], err = startSimulatedAgent(ctx, hub.HTTP, token)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return agents, err
	}
	return agents, awaitSessions(ctx, agents)
}

func stopAgents(agents []*simulatedAgent) {
	var group errgroup.Group
	for _, a := range agents {
		if a != nil {
			group.Go(func() error { a.stop(); return nil })
		}
	}
	_ = group.Wait() // None fails.
}

func awaitSessions(ctx context.Context, agents []*simulatedAgent) error {
	away := slices.Clone(agents)
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 5*time.Minute, true, func(context.Context) (bool, error) {
		away = slices.DeleteFunc(away, func(a *simulatedAgent) bool { return a.welcomed.Load() })
		return len(away) == 0, nil
	})
	if err != nil {
		return fmt.Errorf("%d agents have no session: %w", len(away), err)
	}
	return nil
}

func deployToAgents(ctx context.Context, hub running, documents string) error {
	return command(ctx, hub.Tender, documents, "apply", "-f", "-", "--wait", "--timeout=5m")
}

// servedNoise counts the agents that have received enough since their mark for the noise to be among it.
func servedNoise(agents []*simulatedAgent) (count int) {
	for _, a := range agents {
		if a.received() >= noiseBytes {
			count++
		}
	}
	return count
}
