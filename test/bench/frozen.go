package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	frozenName  = "a frozen site"
	frozenCount = 240
	// frozenLimit is how many times as long a healthy cluster's chart may take as beside one frozen cluster.
	frozenLimit = 2
)

// freeze is one way in which a site's freezing meets a healthy cluster's chart.
type freeze struct {
	name string
	// midway freezes the site once its rollout has written something, and not before it.
	midway bool
	// together sends both charts in one change. Otherwise the healthy cluster's follows once the site's is under way and frozen.
	together bool
}

// frozenSite is the benchmark of clusters that have answered their probes, and then accept connections and never answer.
type frozenSite struct {
	*bench
	chart      sandbox.ChartMetadata
	repository string
}

func (b *bench) frozenSection(chart sandbox.Chart, repository string) section {
	return section{frozenName, true, frozenSite{b, chart.Metadata, repository}.report}
}

func (f frozenSite) report(ctx context.Context, out io.Writer, runs int) error {
	fmt.Fprintln(os.Stderr, "Measuring:", frozenName)
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nA HEALTHY CLUSTER'S CHART\tFROZEN\tTO LAST WRITE\tRANGE\tREQUESTS\tWRITES\tPEAK\tRATIO")
	for _, how := range []freeze{
		{name: "The site freezes before its rollout"},
		{name: "The same, with both charts in one change", together: true},
		{name: "The site freezes in mid-rollout", midway: true},
	} {
		samples := map[int][]sample{}
		for round := range runs + 1 {
			for _, size := range []int{1, frozenCount} {
				cost, err := f.measure(ctx, how, size)
				if err != nil {
					return err
				}
				if round > 0 {
					samples[size] = append(samples[size], cost)
				}
			}
		}
		one, many := median(samples[1]), median(samples[frozenCount])
		ratio := many.elapsed.Seconds() / one.elapsed.Seconds()
		fmt.Fprintf(table, "%s\t1\t%s\t%d MiB\t\n", how.name, columns(samples[1]), one.peakMiB)
		fmt.Fprintf(table, "\t%d\t%s\t%d MiB\t%.2f %s\n", frozenCount, columns(samples[frozenCount]), many.peakMiB, ratio, verdict(ratio, frozenLimit))
	}
	return table.Flush()
}

// measure times the healthy cluster's chart. The site's clusters all lead to another API server, through one proxy.
func (f frozenSite) measure(ctx context.Context, how freeze, size int) (cost sample, err error) {
	name, err := f.newTrial(ctx)
	if err != nil {
		return cost, err
	}
	healthy, behind, siteUser := f.box.Clusters[0], f.box.Clusters[1], name+"-site"
	proxy, err := sandbox.NewProxy(behind.Address)
	if err != nil {
		return cost, err
	}
	defer proxy.Close()
	tender, err := f.startTender(ctx, name, []*sandbox.Cluster{healthy})
	if err != nil {
		return cost, err
	}
	defer tender.Kill()
	apply := func(documents ...string) error {
		return command(ctx, tender.Tender, strings.Join(documents, "\n---\n"), "apply", "-f", "-")
	}
	clusters, err := siteClusters(behind, siteUser, proxy.Address(), size)
	if err != nil {
		return cost, err
	}
	if _, _, err := f.deploy(ctx, tender, clusters); err != nil {
		return cost, err
	}
	f.awaitCalm()

	release := "addon"
	if how.midway {
		// These installs reach the one API server, so each needs a name of its own.
		release = `"{{ .Cluster.metadata.name }}"`
	}
	toSite := profile("site", "clusterSelector: {matchLabels: {env: site}}", "helmCharts: ["+helmChart(f.repository, f.chart, name, release, "")+"]")
	timed := []string{helmProfile("web", helmChart(f.repository, f.chart, name, "web", ""))}
	if !how.midway {
		proxy.Set(sandbox.Hang)
	}
	if how.together {
		timed = append(timed, toSite)
	} else if err := apply(toSite); err != nil {
		return cost, err
	}
	if how.midway {
		if err := awaitRelease(ctx, behind, name); err != nil {
			return cost, err
		}
		proxy.Set(sandbox.Hang)
	} else if !how.together {
		if err := awaitDropped(ctx, proxy); err != nil {
			return cost, err
		}
	}
	began := time.Now()
	if err := apply(timed...); err != nil {
		return cost, err
	}
	if err := command(ctx, tender.Tender, "", "wait", "-l", "env=bench"); err != nil {
		return cost, err
	}
	cost.peakMiB = peakMiB(tender.PID())
	_, err = f.audit(name, began, &cost)
	return cost, err
}

// siteClusters are the documents of clusters that each have a connection of their own to the address.
func siteClusters(behind *sandbox.Cluster, user, address string, size int) (documents []string, err error) {
	access, err := behind.User(user)
	if err != nil {
		return nil, err
	}
	access.Address = address
	kubeconfig, err := access.Kubeconfig()
	for n := range size {
		documents = append(documents, registration(registeredName(n), "site", kubeconfig)...)
	}
	return documents, err
}

// awaitDropped looks often, so that the worker has not yet found out about the site when it returns.
func awaitDropped(ctx context.Context, proxy *sandbox.Proxy) error {
	return wait.PollUntilContextTimeout(ctx, time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return proxy.Dropped() > 0, nil })
}

func awaitRelease(ctx context.Context, cluster *sandbox.Cluster, namespace string) error {
	return poll(ctx, func() (bool, error) {
		found, err := cluster.Client.CoreV1().Secrets(namespace).List(ctx, metav1.ListOptions{LabelSelector: "owner=helm", Limit: 1})
		return err == nil && len(found.Items) > 0, err
	})
}
