package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	pullName      = "pull mode"
	idleAgentName = "idle agent"
	// farAway is the round trip between the hub and a distant cluster.
	farAway = 100 * time.Millisecond
)

// way is how a hub reaches its clusters.
type way struct {
	pull      bool
	roundTrip time.Duration
}

func (w way) String() string {
	mode := "push"
	if w.pull {
		mode = "pull"
	}
	return fmt.Sprintf("%s, with %d ms added", mode, w.roundTrip.Milliseconds())
}

// estate is a hub, with the agents and links on its way to the clusters.
type estate struct {
	running
	agents []*sandbox.Agent
	links  []*sandbox.SlowLink
}

func (e *estate) close() {
	e.Kill()
	for _, agent := range e.agents {
		agent.Close()
	}
	for _, link := range e.links {
		link.Close()
	}
}

// withEstate calls use once each cluster has answered. They are reached as the user of that name.
func (b *bench) withEstate(ctx context.Context, name string, by way, clusters []*sandbox.Cluster, use func(*estate) error) error {
	hub, err := b.startTender(ctx, name, nil)
	if err != nil {
		return err
	}
	e := &estate{running: hub}
	defer e.close()
	for _, cluster := range clusters {
		access, err := cluster.User(name)
		if err != nil {
			return err
		}
		add := e.addPushed
		if by.pull {
			add = e.addPulled
		}
		if err := add(ctx, access, by.roundTrip); err != nil {
			return err
		}
	}
	if err := poll(ctx, func() (bool, error) {
		listed, err := e.Command(ctx, "get", "clusters").Output()
		return strings.Count(string(listed), "Healthy") == len(clusters), err
	}); err != nil {
		return fmt.Errorf("wait for the clusters to answer: %w", err)
	}
	return use(e)
}

// distant returns an address that leads to another with some latency.
func (e *estate) distant(address string, roundTrip time.Duration) (string, error) {
	if roundTrip == 0 {
		return address, nil
	}
	link, err := sandbox.NewSlowLink(address, roundTrip)
	if err != nil {
		return "", err
	}
	e.links = append(e.links, link)
	return link.Address(), nil
}

func (e *estate) addPushed(ctx context.Context, access sandbox.Access, roundTrip time.Duration) (err error) {
	if access.Address, err = e.distant(access.Address, roundTrip); err != nil {
		return err
	}
	kubeconfig, err := access.Kubeconfig()
	if err != nil {
		return err
	}
	return command(ctx, e.Tender, strings.Join(registration(access.Context, "bench", kubeconfig), "\n---\n"), "apply", "-f", "-")
}

func (e *estate) addPulled(ctx context.Context, access sandbox.Access, roundTrip time.Duration) error {
	token, err := e.Command(ctx, "cluster", "add", access.Context, "--pull", "--print-token", "--label", "env=bench").Output()
	if err != nil {
		return fmt.Errorf("make a join token: %w", err)
	}
	gateway, err := e.distant(strings.TrimPrefix(e.HTTP, "http://"), roundTrip)
	if err != nil {
		return err
	}
	// Each run has a hub of its own, and the same names for the clusters.
	agent, err := sandbox.NewAgent(e.Tender, gateway, string(token), access, "--lease-scope", e.Dir)
	if err != nil {
		return err
	}
	e.agents = append(e.agents, agent)
	return agent.Start(ctx)
}

func (b *bench) runTenderBy(by way) contender {
	return func(ctx context.Context, w workload, name string) (began time.Time, cost sample, err error) {
		err = b.withEstate(ctx, name, by, b.planes(w), func(e *estate) (err error) {
			began, cost, err = b.deploy(ctx, e.running, w.documents(name))
			return err
		})
		return began, cost, err
	}
}

// reportPull times the graph in both modes, near and far. They take turns, after one run to warm the API servers.
func (b *bench) reportPull(ctx context.Context, out io.Writer, runs int) error {
	w, samples := graphWorkload(), map[way][]sample{}
	ways := []way{{false, 0}, {true, 0}, {false, farAway}, {true, farAway}}
	if _, err := b.trial(ctx, w, b.runTenderBy(ways[0])); err != nil {
		return err
	}
	for _, by := range slices.Repeat(ways, runs) {
		cost, err := b.trial(ctx, w, b.runTenderBy(by))
		if err != nil {
			return fmt.Errorf("%s: %w", by, err)
		}
		samples[by] = append(samples[by], cost)
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\n%s\tTO LAST WRITE\tRANGE\tREQUESTS\tWRITES\tTO RETURN\tAGAINST PUSH\n", w.name)
	for _, by := range ways {
		own := median(samples[by])
		fmt.Fprintf(table, "  %s\t%s\t%.3f s\t", by, columns(samples[by]), own.ended.Seconds())
		if by.pull {
			ratio, limit := own.elapsed.Seconds()/median(samples[way{false, by.roundTrip}]).elapsed.Seconds(), 1.5
			if by.roundTrip > 0 {
				limit = 1
			}
			fmt.Fprintf(table, "%.2f %s", ratio, verdict(ratio, limit))
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

// reportIdleAgent leaves an agent alone for a minute, after it has deployed the graph. It does so once.
func (b *bench) reportIdleAgent(ctx context.Context, out io.Writer, _ int) error {
	name, err := b.newTrial(ctx)
	if err != nil {
		return err
	}
	return b.withEstate(ctx, name, way{pull: true}, b.box.Clusters[:1], func(e *estate) error {
		if _, _, err := b.deploy(ctx, e.running, graphWorkload().documents(name)); err != nil {
			return err
		}
		time.Sleep(idleAfter)
		agent := e.agents[0]
		before := agent.Link.Passed()
		if err := clock.Sleep(ctx, time.Minute); err != nil {
			return err
		}
		passed := agent.Link.Passed() - before
		if agent.Exited() || passed == 0 || agent.Link.Accepted() != 1 {
			return fmt.Errorf("the agent has not stayed connected:\n%s", agent.Log())
		}
		return printFigures(out, "AN IDLE AGENT",
			figure{fmt.Sprintf("resident MiB, of which %d are pages of the binary", statusMiB(agent.PID(), "RssFile")), float64(statusMiB(agent.PID(), "VmRSS") + childrenMiB(agent.PID())), 100},
			figure{"KB on its link in a minute, both ways", float64(passed) / 1000, 10})
	})
}
