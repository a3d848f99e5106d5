package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/test/sandbox"
)

type bench struct {
	box    *sandbox.Sandbox
	dir    string
	binary string
	trials int
	// env holds more variables for the Tender of runTender.
	env []string
	// scaled is what the workload scale has measured, if it has run.
	scaled size
}

// sample is what one run cost.
type sample struct {
	// elapsed ends with the answer to the last write, and ended when the client has returned.
	elapsed, ended   time.Duration
	requests, writes int
	// peakMiB is the resident memory of Tender and its children at its highest, or 0 where the system does not tell.
	peakMiB int
	// cpu is what tender up or a baseline in this process has used in the run, or 0 likewise. commandCPU is that of the
	// commands that were run, and serverCPU that of the API servers and etcd.
	cpu, commandCPU, serverCPU time.Duration
}

// timed runs work, of which the process pid does the client's part.
func (b *bench) timed(pid int, work func() error) (began time.Time, cost sample, err error) {
	used := func() (s sample) {
		s.serverCPU = b.serverCPU()
		var children syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &children)
		s.cpu, s.commandCPU = cpuTime(pid), time.Duration(children.Utime.Nano()+children.Stime.Nano())
		return s
	}
	b.awaitCalm()
	before, stopWatching := used(), watchChildren(pid)
	began = time.Now()
	err = work()
	ended, after := time.Since(began), used()
	return began, sample{
		ended: ended, peakMiB: statusMiB(pid, "VmHWM") + stopWatching(),
		cpu: after.cpu - before.cpu, commandCPU: after.commandCPU - before.commandCPU, serverCPU: after.serverCPU - before.serverCPU,
	}, err
}

func (b *bench) serverCPU() (used time.Duration) {
	for _, server := range b.box.PIDs() {
		used += cpuTime(server)
	}
	return used
}

// awaitCalm gives the servers a few seconds to finish what the last run has left them, such as the schemas of its CRDs.
func (b *bench) awaitCalm() {
	const look = 100 * time.Millisecond
	for range 50 {
		before := b.serverCPU()
		time.Sleep(look)
		if b.serverCPU()-before <= look/10 {
			return
		}
	}
}

// contender does a workload as the user of that name, in the namespace of that name, and says when it began.
type contender func(ctx context.Context, w workload, name string) (began time.Time, cost sample, err error)

// compare takes turns, so that a change in the machine's load meets all. A first round warms the API servers.
func (b *bench) compare(ctx context.Context, w workload, runs int) (comparison, error) {
	result := comparison{workload: w, bare: make([][]sample, len(w.baselines))}
	for round := range runs + 1 {
		for i, base := range w.baselines {
			if round == 0 && i > 0 {
				break
			}
			bare, err := b.trial(ctx, w, b.bare(base))
			if err != nil {
				return result, fmt.Errorf("%s: %w", base.name, err)
			}
			if round > 0 {
				result.bare[i] = append(result.bare[i], bare)
			}
		}
		tender, err := b.trial(ctx, w, b.runTender)
		if err != nil {
			return result, err
		}
		if round > 0 {
			result.tender = append(result.tender, tender)
		}
	}
	return result, nil
}

// planes are the API servers that a workload runs on.
func (b *bench) planes(w workload) []*sandbox.Cluster {
	if w.alone {
		return b.box.Clusters[:1]
	}
	return b.box.Clusters
}

// newTrial makes a namespace on each API server, and returns its name.
func (b *bench) newTrial(ctx context.Context) (string, error) {
	b.trials++
	name := fmt.Sprint("trial-", b.trials)
	for _, cluster := range b.box.Clusters {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if _, err := cluster.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
			return name, err
		}
	}
	return name, nil
}

func (b *bench) trial(ctx context.Context, w workload, run contender) (sample, error) {
	name, err := b.newTrial(ctx)
	if err != nil {
		return sample{}, err
	}
	began, cost, err := run(ctx, w, name)
	if err != nil {
		return cost, err
	}
	for _, cluster := range b.planes(w) {
		made, err := cluster.Client.CoreV1().ConfigMaps(name).List(ctx, metav1.ListOptions{})
		if err != nil {
			return cost, err
		}
		if len(made.Items) != w.configMaps {
			return cost, fmt.Errorf("%s has %d of %d ConfigMaps", cluster.Name, len(made.Items), w.configMaps)
		}
		if w.after != nil {
			if err := w.after(ctx, cluster, name); err != nil {
				return cost, err
			}
		}
	}
	_, err = b.audit(name, began, &cost)
	return cost, err
}

// audit completes a sample from the API servers' logs, and returns the user's requests in that run.
func (b *bench) audit(user string, began time.Time, cost *sample) (all sandbox.Requests, err error) {
	for _, cluster := range b.box.Clusters {
		requests, err := cluster.Audit.By(user)
		if err != nil {
			return nil, err
		}
		all = append(all, requests.Since(began).WithoutLeases()...)
	}
	writes := all.Writes()
	if len(writes) == 0 {
		return nil, fmt.Errorf("%s has written nothing", user)
	}
	last := slices.MaxFunc(writes, func(a, b sandbox.Request) int { return a.Answered.Compare(b.Answered) })
	cost.elapsed, cost.requests, cost.writes = last.Answered.Sub(began), len(all), len(writes)
	return all, nil
}

// bare runs a baseline on all the workload's API servers at once.
func (b *bench) bare(base baseline) contender {
	return func(ctx context.Context, w workload, name string) (began time.Time, cost sample, err error) {
		var jobs []job
		for _, cluster := range b.planes(w) {
			prepared, err := base.prepare(ctx, cluster, name)
			if err != nil {
				return began, cost, err
			}
			jobs = append(jobs, prepared)
		}
		return b.timeJobs(ctx, jobs)
	}
}

func (b *bench) timeJobs(ctx context.Context, jobs []job) (began time.Time, cost sample, err error) {
	return b.timed(os.Getpid(), func() error {
		group, ctx := errgroup.WithContext(ctx)
		for _, each := range jobs {
			group.Go(func() error { return each(ctx) })
		}
		return group.Wait()
	})
}

// running is a tender up and its CLI.
type running struct {
	sandbox.Tender
	*sandbox.Server
}

// startTender starts a Tender that has only the clusters, and reaches them as the user of that name.
func (b *bench) startTender(ctx context.Context, name string, clusters []*sandbox.Cluster) (r running, err error) {
	r.Tender = sandbox.Tender{Binary: b.binary, Dir: filepath.Join(b.box.Dir, name), Env: b.env}
	if err := os.Mkdir(r.Dir, 0o700); err != nil {
		return r, err
	}
	if r.Server, err = r.Up(ctx); err != nil {
		return r, err
	}
	for _, cluster := range clusters {
		if err := addCluster(ctx, r.Tender, cluster, name); err != nil {
			r.Kill()
			return r, err
		}
	}
	return r, nil
}

// deploy times tender apply --wait from the start of the CLI.
func (b *bench) deploy(ctx context.Context, r running, documents []string) (began time.Time, cost sample, err error) {
	input := strings.Join(documents, "\n---\n")
	return b.timed(r.PID(), func() error { return command(ctx, r.Tender, input, "apply", "-f", "-", "--wait", "--timeout=5m") })
}

func (b *bench) runTender(ctx context.Context, w workload, name string) (began time.Time, cost sample, err error) {
	if w.before != nil {
		if err := w.before(name); err != nil {
			return began, cost, err
		}
	}
	tender, err := b.startTender(ctx, name, b.planes(w))
	if err != nil {
		return began, cost, err
	}
	defer tender.Kill()
	return b.deploy(ctx, tender, w.documents(name))
}

func addCluster(ctx context.Context, tender sandbox.Tender, cluster *sandbox.Cluster, user string) error {
	kubeconfig, err := kubeconfigOf(cluster, user)
	if err != nil {
		return err
	}
	path := filepath.Join(tender.Dir, cluster.Name)
	if err := os.WriteFile(path, kubeconfig, 0o600); err != nil {
		return err
	}
	return command(ctx, tender, "", "cluster", "add", cluster.Name, "--kubeconfig", path, "--label", "env=bench")
}

func command(ctx context.Context, tender sandbox.Tender, input string, args ...string) error {
	cmd := tender.Command(ctx, args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("tender %s: %w\n%s", args[0], err, out)
	}
	return nil
}

// peakMiB reads /proc, because on Linux a child's rusage starts from its parent's size.
func peakMiB(pid int) int { return statusMiB(pid, "VmHWM") + childrenMiB(pid) }

func statusMiB(pid int, field string) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	found := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)
	if found == nil {
		return 0
	}
	kib, _ := strconv.Atoi(string(found[1]))
	return kib >> 10
}
