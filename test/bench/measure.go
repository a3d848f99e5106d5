package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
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
}

// sample is what one run cost.
type sample struct {
	elapsed          time.Duration
	requests, writes int
	// peakMiB is Tender's resident memory at its highest, or 0 where the system does not tell.
	peakMiB int
	// cpu is what Tender has used since its start, or 0 likewise.
	cpu time.Duration
}

// contender does a workload as the user of that name, in the namespace of that name, and says when it began.
type contender func(ctx context.Context, w workload, name string) (began time.Time, cost sample, err error)

// compare takes turns, so that a change in the machine's load meets both. A first round warms the API servers.
func (b *bench) compare(ctx context.Context, w workload, runs int) (comparison, error) {
	result := comparison{workload: w}
	for round := range runs + 1 {
		bare, err := b.trial(ctx, w, b.runBaseline)
		if err != nil {
			return result, fmt.Errorf("%s: %w", w.baseline, err)
		}
		tender, err := b.trial(ctx, w, b.runTender)
		if err != nil {
			return result, err
		}
		if round > 0 {
			result.bare, result.tender = append(result.bare, bare), append(result.tender, tender)
		}
	}
	return result, nil
}

func (b *bench) trial(ctx context.Context, w workload, run contender) (sample, error) {
	b.trials++
	name := fmt.Sprint("trial-", b.trials)
	for _, cluster := range b.box.Clusters {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if _, err := cluster.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
			return sample{}, err
		}
	}
	began, cost, err := run(ctx, w, name)
	if err != nil {
		return cost, err
	}
	for _, cluster := range b.box.Clusters {
		made, err := cluster.Client.CoreV1().ConfigMaps(name).List(ctx, metav1.ListOptions{})
		if err != nil {
			return cost, err
		}
		if len(made.Items) != w.configMaps {
			return cost, fmt.Errorf("%s has %d of %d ConfigMaps", cluster.Name, len(made.Items), w.configMaps)
		}
		requests, err := cluster.Audit.By(name)
		if err != nil {
			return cost, err
		}
		cost.requests += len(requests.Since(began))
		cost.writes += len(requests.Since(began).Writes())
	}
	return cost, nil
}

func (b *bench) runBaseline(ctx context.Context, w workload, name string) (began time.Time, cost sample, err error) {
	var work []func(context.Context) error
	for _, cluster := range b.box.Clusters {
		access, err := cluster.User(name)
		if err != nil {
			return began, cost, err
		}
		config, err := access.REST()
		if err != nil {
			return began, cost, err
		}
		prepared, err := w.prepare(config, name)
		if err != nil {
			return began, cost, err
		}
		work = append(work, prepared)
	}
	began = time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for _, each := range work {
		group.Go(func() error { return each(ctx) })
	}
	err = group.Wait()
	return began, sample{elapsed: time.Since(began)}, err
}

// runTender times tender apply --wait, from the start of the CLI to its exit, against a Tender that has only its clusters.
func (b *bench) runTender(ctx context.Context, w workload, name string) (began time.Time, cost sample, err error) {
	tender := sandbox.Tender{Binary: b.binary, Dir: filepath.Join(b.box.Dir, name), Env: b.env}
	if err := os.Mkdir(tender.Dir, 0o700); err != nil {
		return began, cost, err
	}
	server, err := tender.Up(ctx)
	if err != nil {
		return began, cost, err
	}
	defer server.Kill()
	for _, cluster := range b.box.Clusters {
		if err := addCluster(ctx, tender, cluster, name); err != nil {
			return began, cost, err
		}
	}
	input := strings.Join(w.documents(name), "\n---\n")
	began = time.Now()
	err = command(ctx, tender, input, "apply", "-f", "-", "--wait", "--timeout=5m")
	return began, sample{elapsed: time.Since(began), peakMiB: peakMiB(server.PID()), cpu: cpuTime(server.PID())}, err
}

func addCluster(ctx context.Context, tender sandbox.Tender, cluster *sandbox.Cluster, user string) error {
	access, err := cluster.User(user)
	if err != nil {
		return err
	}
	kubeconfig, err := access.Kubeconfig()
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
func peakMiB(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	found := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if found == nil {
		return 0
	}
	kib, _ := strconv.Atoi(string(found[1]))
	return kib >> 10
}
