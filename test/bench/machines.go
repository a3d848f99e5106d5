package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/test/sandbox"
)

const machinesName = "machines"

var machinesFleet = flag.String("machines-fleet", "2000x50", "the clusters and profiles of the workload machines")

const (
	// lease is the longest that the loss of a status replica may keep an answer waiting.
	lease = 4 * time.Second
	// afterKill is how long answers are watched: past the takeover of the dead replica's leases.
	afterKill = 2 * lease
)

// machine is one service in a process of its own.
type machine struct {
	*sandbox.Server

	service    string
	connection sandbox.Connection
}

// reportMachines shows how much of the fleet each process holds and reads, when there are several of a service.
func (b *bench) reportMachines(ctx context.Context, out io.Writer, _ int) error {
	s, err := parseShape(*machinesFleet)
	if err != nil {
		return err
	}
	for _, services := range [][]string{
		{"planner", "status", "deployer"},
		{"planner", "status", "status", "status", "deployer", "deployer", "deployer", "deployer"},
	} {
		fmt.Fprintln(os.Stderr, "Measuring:", machinesName, services)
		if err := b.measureMachines(ctx, out, s, services); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) measureMachines(ctx context.Context, out io.Writer, s shape, services []string) error {
	simulator, err := b.buildSimulator(ctx)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(b.dir, "machines-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cluster, err := sandbox.StartNATS(ctx, dir)
	if err != nil {
		return err
	}
	defer cluster.Close()
	env := []string{"TENDER_NATS=" + cluster.URL(), "TENDER_NATS_TOKEN=" + cluster.Token}
	var machines, replicas []machine
	for _, service := range services {
		m, err := startMachine(ctx, cluster, sandbox.Tender{Binary: simulator, Dir: dir, Env: env}, service)
		if m.Server != nil {
			defer m.Kill()
		}
		if err != nil {
			return err
		}
		machines = append(machines, m)
		if service == "status" {
			replicas = append(replicas, m)
		}
	}
	f := &simulatedFleet{shape: s, cli: sandbox.Tender{Binary: b.binary, Dir: dir, Env: env}}
	if f.conn, err = connect.Dial(connect.Options{URL: cluster.URL(), Token: cluster.Token}); err != nil {
		return err
	}
	defer f.conn.Close()
	if f.client, err = client.New(f.conn); err != nil {
		return err
	}
	if err := f.register(ctx); err != nil {
		return err
	}
	if err := f.deploy(ctx); err != nil {
		return err
	}
	if err := printMachines(ctx, out, s, cluster, machines); err != nil || len(replicas) == 1 {
		return err
	}
	replicas[0].Kill()
	gap, err := f.longestGap(ctx)
	if err == nil {
		fmt.Fprintf(out, "Longest gap in answers after a status replica is killed: %.2f s %s\n", gap.Seconds(), verdict(gap.Seconds(), lease.Seconds()))
	}
	return err
}

// startMachine knows the process's connection as the one that NATS did not have before.
func startMachine(ctx context.Context, cluster *sandbox.NATS, simulator sandbox.Tender, service string) (m machine, err error) {
	before, err := cluster.Traffic(ctx)
	if err != nil {
		return m, err
	}
	m.service = service
	if m.Server, err = simulator.Serve(ctx, "run", service); err != nil {
		return m, err
	}
	after, err := cluster.Traffic(ctx)
	if err != nil {
		return m, err
	}
	for connection := range after {
		if _, known := before[connection]; !known {
			m.connection = connection
			return m, nil
		}
	}
	return m, fmt.Errorf("NATS shows no connection of the %s", service)
}

func printMachines(ctx context.Context, out io.Writer, s shape, cluster *sandbox.NATS, machines []machine) error {
	traffic, err := cluster.Traffic(ctx)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\n%s ON THREE NATS NODES\tMEMORY\tPROCESSOR\tMESSAGES READ\tREAD\n", s)
	for _, m := range machines {
		read, connected := traffic[m.connection]
		if !connected {
			return fmt.Errorf("a %s has lost its connection, and with it the count of its messages", m.service)
		}
		fmt.Fprintf(table, "%s\t%d MiB\t%.1f s\t%d\t%.1f MiB\n", m.service, peakMiB(m.PID()), cpuTime(m.PID()).Seconds(), read.Messages, float64(read.Bytes)/(1<<20))
	}
	return table.Flush()
}

// longestGap asks again and again, and fails on any answer that is not of the whole fleet.
func (f *simulatedFleet) longestGap(ctx context.Context) (longest time.Duration, err error) {
	for end := time.Now().Add(afterKill); err == nil && time.Now().Before(end); {
		var gap time.Duration
		gap, err = timed(func() error { return f.wantUnits(ctx, f.clusters*f.profiles) })
		longest = max(longest, gap)
	}
	return longest, err
}
