package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	registeredCount = 1000
	// writersAtOnce is the deployer's default --concurrency.
	writersAtOnce = 64
	// idleAfter is how long Tender is left alone before its memory is read.
	idleAfter = 2 * time.Second
)

func registeredName(n int) string { return fmt.Sprint("site-", n) }

// registration is a cluster with the label env, and its Secret.
func registration(name, env string, kubeconfig []byte) []string {
	return []string{
		fmt.Sprintf("{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: %s, labels: {env: %s}}}", name, env),
		fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s-sveltos-kubeconfig}, data: {kubeconfig: %s}}", name, base64.StdEncoding.EncodeToString(kubeconfig)),
	}
}

// registeredSection deals the clusters out over the API servers. Each has its own certificate and its own connection,
// which is open when the clock starts, in both contenders.
func (b *bench) registeredSection() section {
	w := workload{name: "1000 registered clusters", configMaps: registeredCount / clusterCount, after: checkSites, baselines: []baseline{{name: "client-go", limit: 1.5}}}
	return comparing(w, func(ctx context.Context, w workload, runs int) (comparison, error) {
		result := comparison{workload: w, bare: make([][]sample, 1)}
		var idleMiB []float64
		for round := range runs + 1 {
			bare, err := b.trial(ctx, w, b.writeSites)
			if err != nil {
				return result, err
			}
			tender, err := b.trial(ctx, w, func(ctx context.Context, _ workload, name string) (began time.Time, cost sample, err error) {
				began, cost, grown, err := b.deploySites(ctx, name)
				idleMiB = append(idleMiB, float64(grown)/registeredCount)
				return began, cost, err
			})
			if err != nil {
				return result, err
			}
			if round > 0 {
				result.bare[0], result.tender = append(result.bare[0], bare), append(result.tender, tender)
			}
		}
		result.found = []figure{{"MiB for each idle cluster", slices.Sorted(slices.Values(idleMiB[1:]))[runs/2], 0.5}}
		return result, nil
	})
}

func (b *bench) writeSites(ctx context.Context, _ workload, name string) (began time.Time, cost sample, err error) {
	clients := make([]*kubernetes.Clientset, registeredCount)
	defer func() {
		for _, client := range clients {
			if client != nil {
				utilnet.CloseIdleConnectionsFor(client.RESTClient().(*rest.RESTClient).Client.Transport)
			}
		}
	}()
	if err := eachSite(func(n int) (err error) {
		clients[n], err = connectedClient(b.box.Clusters[n%clusterCount], name)
		return err
	}); err != nil {
		return began, cost, err
	}
	return b.timeJobs(ctx, []job{func(ctx context.Context) error {
		return eachSite(func(n int) error { return applyConfigMap(ctx, clients[n], name, registeredName(n), registeredName(n)) })
	}})
}

func eachSite(do func(n int) error) error {
	var group errgroup.Group
	group.SetLimit(writersAtOnce)
	for n := range registeredCount {
		group.Go(func() error { return do(n) })
	}
	return group.Wait()
}

// deploySites also says by how much the idle Tender's resident memory exceeds what it had with no cluster.
func (b *bench) deploySites(ctx context.Context, name string) (began time.Time, cost sample, grownMiB int, err error) {
	var clusters []string
	for n := range registeredCount {
		kubeconfig, err := kubeconfigOf(b.box.Clusters[n%clusterCount], name)
		if err != nil {
			return began, cost, 0, err
		}
		clusters = append(clusters, registration(registeredName(n), "bench", kubeconfig)...)
	}
	tender, err := b.startTender(ctx, name, nil)
	if err != nil {
		return began, cost, 0, err
	}
	defer tender.Kill()
	empty := statusMiB(tender.PID(), "VmRSS")
	if _, _, err := b.deploy(ctx, tender, clusters); err != nil {
		return began, cost, 0, err
	}
	if err := b.awaitProbes(ctx, name); err != nil {
		return began, cost, 0, err
	}
	const site = "{{ .Cluster.metadata.name }}"
	began, cost, err = b.deploy(ctx, tender, []string{
		profile("site", everywhere, "policyRefs: [{kind: ConfigMap, name: site}]"),
		fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: site, annotations: {projectsveltos.io/template: ok}}, data: {content: %q}}", configMap(name, site, site)),
	})
	if err != nil {
		return began, cost, 0, err
	}
	if open := sockets(tender.PID()); open < registeredCount {
		return began, cost, 0, fmt.Errorf("%d clusters have only %d connections", registeredCount, open)
	}
	time.Sleep(idleAfter)
	return began, cost, statusMiB(tender.PID(), "VmRSS") - empty, nil
}

// awaitProbes waits until each cluster's first probe has had its last answer.
func (b *bench) awaitProbes(ctx context.Context, user string) error {
	return poll(ctx, func() (bool, error) {
		probes := 0
		for _, cluster := range b.box.Clusters {
			requests, err := cluster.Audit.By(user)
			if err != nil {
				return false, err
			}
			probes += len(requests.On("namespaces"))
		}
		return probes >= registeredCount, nil
	})
}

// checkSites checks that each ConfigMap has what the template gives for its cluster.
func checkSites(ctx context.Context, cluster *sandbox.Cluster, namespace string) error {
	made, err := cluster.Client.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, each := range made.Items {
		if each.Data["content"] != each.Name {
			return fmt.Errorf("the ConfigMap %s holds %q", each.Name, each.Data["content"])
		}
	}
	return nil
}

func sockets(pid int) (count int) {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if target, _ := os.Readlink(dir + file.Name()); strings.HasPrefix(target, "socket:") {
			count++
		}
	}
	return count
}
