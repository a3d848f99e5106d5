package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	// upkeepName is the namespace and the user of these measurements, and what -only calls them.
	upkeepName = "upkeep"
	// idleTime spans many polls of the sources and probes of the clusters, both once a second.
	idleTime = 10 * time.Second
)

// figure is a measurement that needs no baseline, since its limit is absolute.
type figure struct {
	name         string
	value, limit float64
}

// upkeep is a fleet in drift mode, with a source of each kind.
type upkeep struct {
	*bench
	tender   sandbox.Tender
	registry *sandbox.Registry
	git      *sandbox.Git
	charts   *sandbox.Repository
	// checks counts the searches for the signatures of the OCI chart.
	checks *atomic.Int64
}

// reportUpkeep counts what a deployed fleet downloads and writes, and times its answers to changes on a cluster.
func (b *bench) reportUpkeep(ctx context.Context, out io.Writer, chart sandbox.Chart, runs int) (err error) {
	u := upkeep{bench: b, tender: sandbox.Tender{Binary: b.binary, Dir: filepath.Join(b.box.Dir, upkeepName)}, registry: sandbox.NewRegistry(), checks: new(atomic.Int64)}
	if err := os.Mkdir(u.tender.Dir, 0o700); err != nil {
		return err
	}
	if u.git, err = sandbox.NewGit(u.tender.Dir); err != nil {
		return err
	}
	if u.charts, err = sandbox.NewRepository("127.0.0.1:0", chart); err != nil {
		return err
	}
	defer u.charts.Close()
	registry, git := httptest.NewServer(http.HandlerFunc(u.serveRegistry)), httptest.NewServer(u.git)
	defer registry.Close()
	defer git.Close()
	server, err := u.tender.Up(ctx, "--probe-interval=1s")
	if err != nil {
		return err
	}
	defer server.Kill()
	if err := u.deploy(ctx, chart, "oci://"+registry.Listener.Addr().String(), git.URL+sandbox.GitPath); err != nil {
		return err
	}
	writes, errIdle := u.idleWrites(ctx)
	repair, errRepair := slowest(runs, func(run int) (time.Duration, error) { return u.repair(ctx, run) })
	start, errStart := slowest(runs, func(run int) (time.Duration, error) { return u.startOfDependent(ctx, run) })
	if err := errors.Join(errIdle, errRepair, errStart); err != nil {
		return err
	}
	return printFigures(out, fmt.Sprintf("UPKEEP OF %d CLUSTERS", len(b.box.Clusters)), []figure{
		{"downloads of an HTTP chart", float64(u.charts.Requests(chart.Metadata.Name + "-" + chart.Metadata.Version + ".tgz")), 1},
		{"downloads of an OCI chart and of its signature", float64(u.registry.Downloads()), 2},
		{"checks of that signature", float64(u.checks.Load()), 1},
		{"downloads of a polled Git repository", float64(u.git.Downloads()), 1},
		{fmt.Sprintf("writes in %s of drift mode with no drift", idleTime), float64(writes), 0},
		{"seconds from drift to its repair, at worst", repair.Seconds(), 2},
		{"seconds from health to a dependent's write, at worst", start.Seconds(), 1},
	}...)
}

func (u upkeep) serveRegistry(w http.ResponseWriter, request *http.Request) {
	if request.UserAgent() == "tender" && strings.Contains(request.URL.Path, "/referrers/") {
		u.checks.Add(1)
	}
	u.registry.ServeHTTP(w, request)
}

func (u upkeep) apply(ctx context.Context, documents []string, flags ...string) error {
	return command(ctx, u.tender, strings.Join(documents, "\n---\n"), append([]string{"apply", "-f", "-"}, flags...)...)
}

func (u upkeep) deploy(ctx context.Context, chart sandbox.Chart, registry, git string) error {
	_, err := u.git.Commit(map[string]string{"a.json": configMap(upkeepName, "from-git", "text")})
	if err = errors.Join(err, u.registry.PushChart("charts", chart)); err != nil {
		return err
	}
	cosign, err := sandbox.NewCosign(ctx, u.box.Tools, u.tender.Dir)
	if err != nil {
		return err
	}
	if err := cosign.Sign(ctx, strings.TrimPrefix(registry, "oci://")+"/charts/"+chart.Metadata.Name+":"+chart.Metadata.Version, sandbox.CosignBundle); err != nil {
		return err
	}
	for _, cluster := range u.box.Clusters {
		if err := addCluster(ctx, u.tender, cluster, upkeepName); err != nil {
			return err
		}
	}
	entry := func(name, url, more string) string {
		return fmt.Sprintf("{repositoryURL: %q, chartName: %s, chartVersion: %s, releaseNamespace: %s, releaseName: %s, registryCredentialsConfig: {plainHTTP: true}, %s}",
			url, chart.Metadata.Name, chart.Metadata.Version, upkeepName, name, more)
	}
	return u.apply(ctx, []string{
		fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {cosign.pub: %q}}", cosign.PublicKey),
		fmt.Sprintf("{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: git}, spec: {url: %q, interval: 1s}}", git),
		profile("watched", everywhere, "syncMode: ContinuousWithDriftDetection", "policyRefs: [{kind: GitRepository, name: git}]",
			"helmCharts: ["+entry("http", u.charts.URL(), "")+", "+entry("oci", registry+"/charts", "signatureVerification: {provider: PublicKey, secretRef: {name: key}}")+"]"),
	}, "--wait")
}

func (u upkeep) idleWrites(ctx context.Context) (writes int, err error) {
	began := time.Now()
	select {
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-time.After(idleTime):
	}
	for _, cluster := range u.box.Clusters {
		requests, err := cluster.Audit.By(upkeepName)
		if err != nil {
			return 0, err
		}
		writes += len(requests.Since(began).Writes())
	}
	return writes, nil
}

func (u upkeep) repair(ctx context.Context, run int) (time.Duration, error) {
	return u.answer(ctx, u.box.Clusters[run%len(u.box.Clusters)], "from-git", "from-git")
}

func (u upkeep) startOfDependent(ctx context.Context, run int) (time.Duration, error) {
	cluster, first, second := u.box.Clusters[0], fmt.Sprint("first-", run), fmt.Sprint("second-", run)
	labelled := strings.Replace(configMap(upkeepName, first, "text"), `"metadata": {`, `"metadata": {"labels": {"checked": "`+first+`"}, `, 1)
	if err := u.apply(ctx, []string{
		configMap("default", first, labelled), configMap("default", second, configMap(upkeepName, second, "text")),
		profile(first, "policyRefs: [{kind: ConfigMap, name: "+first+"}]", "validateHealths: [{name: edited, featureID: Resources, version: v1, kind: ConfigMap, "+
			"labelFilters: [{key: checked, operation: Equal, value: "+first+`}], evaluateCEL: [{name: edited, rule: 'resource.data.content == "edited"'}]}]`),
		profile(second, "policyRefs: [{kind: ConfigMap, name: "+second+"}]", "dependsOn: ["+first+"]",
			"clusterRefs: [{kind: SveltosCluster, namespace: default, name: "+cluster.Name+"}]"),
	}); err != nil {
		return 0, err
	}
	if err := poll(ctx, func() (bool, error) {
		out, err := u.tender.Command(ctx, "get", "units", first+"-sveltos-"+cluster.Name).Output()
		return strings.Contains(string(out), "Failed"), err
	}); err != nil {
		return 0, fmt.Errorf("wait for the check to watch: %w", err)
	}
	return u.answer(ctx, cluster, first, second)
}

// answer edits one ConfigMap, and times until Tender's write of another, or the same, reaches the API server.
func (u upkeep) answer(ctx context.Context, cluster *sandbox.Cluster, edited, written string) (elapsed time.Duration, err error) {
	began := time.Now()
	if _, err := cluster.Client.CoreV1().ConfigMaps(upkeepName).Patch(ctx, edited, types.MergePatchType, []byte(`{"data": {"content": "edited"}}`), metav1.PatchOptions{}); err != nil {
		return 0, err
	}
	err = poll(ctx, func() (bool, error) {
		requests, err := cluster.Audit.By(upkeepName)
		writes := requests.Since(began).Writes().Succeeded()
		at := slices.Index(writes.Names(), written)
		if at >= 0 {
			elapsed = writes[at].Received.Sub(began)
		}
		return at >= 0, err
	})
	if err != nil {
		return 0, fmt.Errorf("wait for a write of %s: %w", written, err)
	}
	return elapsed, nil
}

func poll(ctx context.Context, done func() (bool, error)) error {
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done() })
}

func slowest(runs int, measure func(run int) (time.Duration, error)) (worst time.Duration, err error) {
	for run := range runs {
		elapsed, err := measure(run)
		if err != nil {
			return 0, err
		}
		worst = max(worst, elapsed)
	}
	return worst, nil
}
