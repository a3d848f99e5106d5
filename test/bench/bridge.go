package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/test/fixture"
	"github.com/tenderfleet/tender/test/sandbox"
	"github.com/tenderfleet/tender/test/sandbox/tools"
)

const (
	// bridgeName is the namespace on the targets and Tender's user there, and what -only calls these measurements.
	bridgeName = "bridge"
	// bridgeUser is the bridge's own, on the management cluster.
	bridgeUser = "bridge-management"
)

// bridged is a fleet that is driven with kubectl. Its first cluster is also the management cluster.
type bridged struct {
	*bench
	management *sandbox.Cluster
}

// reportBridge counts what the graph costs the management cluster, and times an edit on its way to a target.
func (b *bench) reportBridge(ctx context.Context, out io.Writer, runs int) error {
	f := bridged{b, b.box.Clusters[0]}
	tender := sandbox.Tender{Binary: b.binary, Dir: filepath.Join(b.box.Dir, bridgeName)}
	kubeconfig, err := f.prepare(ctx, tender.Dir)
	if err != nil {
		return err
	}
	server, err := tender.Up(ctx, "--kubeconfig", kubeconfig, "--probe-interval=1s")
	if err != nil {
		return err
	}
	defer server.Kill()
	if _, err := f.kubectl(ctx, nil, "wait", "--for=condition=Ready", "sveltoscluster", "--all", "--timeout=1m"); err != nil {
		return err
	}
	if err := f.deployGraph(ctx); err != nil {
		return err
	}
	deployed := time.Now()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(idleTime):
	}
	requests, err := f.management.Audit.By(bridgeUser)
	if err != nil {
		return err
	}
	var bare, edits []sample
	for run := range runs {
		direct, through, err := f.timeEdit(ctx, fmt.Sprint("edit-", run))
		if err != nil {
			return err
		}
		bare, edits = append(bare, sample{elapsed: direct}), append(edits, sample{elapsed: through})
	}
	milliseconds := func(samples []sample) float64 { return float64(median(samples).elapsed.Microseconds()) / 1000 }
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\nTHE BRIDGE, WITH %d CLUSTERS\tFIGURE\nms for a bare write\t%.1f\n", len(b.box.Clusters), milliseconds(bare))
	for _, each := range []figure{
		{"ms from kubectl's write to Tender's on a target", milliseconds(edits), float64(int(10*milliseconds(bare)) + 200)},
		{"requests to the management cluster, from the start to the end of the graph", float64(len(requests)), 1000},
		{fmt.Sprintf("writes to it in %s after that", idleTime), float64(len(requests.Since(deployed).Writes())), 0},
	} {
		fmt.Fprintf(table, "%s\t%.0f %s\n", each.name, each.value, verdict(each.value, each.limit))
	}
	return table.Flush()
}

func (f bridged) kubectl(ctx context.Context, documents []string, args ...string) (string, error) {
	path, err := f.box.Tools.Path(ctx, tools.Kubectl)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env, cmd.Stdin = []string{"HOME=" + f.box.Dir, "KUBECONFIG=" + f.management.AdminKubeconfig}, strings.NewReader("---\n"+strings.Join(documents, "\n---\n"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w\n%s", args[0], err, out)
	}
	return string(out), err
}

func kubeconfigOf(cluster *sandbox.Cluster, user string) ([]byte, error) {
	access, err := cluster.User(user)
	if err != nil {
		return nil, err
	}
	return access.Kubeconfig()
}

// prepare installs the CRDs and registers the clusters. It returns the path of the bridge's kubeconfig.
func (f bridged) prepare(ctx context.Context, dir string) (string, error) {
	var documents []string
	for _, cluster := range f.box.Clusters {
		kubeconfig, err := kubeconfigOf(cluster, bridgeName)
		if err != nil {
			return "", err
		}
		documents = append(documents,
			fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s-sveltos-kubeconfig}, stringData: {kubeconfig: %q}}", cluster.Name, kubeconfig),
			fmt.Sprintf("{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: %s, labels: {env: bench}}}", cluster.Name))
	}
	for _, args := range [][]string{{"apply", "--server-side", "-f", "deploy/crds"}, {"wait", "--for=condition=Established", "crd", "--all"}, {"apply", "-f", "-"}} {
		if _, err := f.kubectl(ctx, documents, args...); err != nil {
			return "", err
		}
	}
	own, err := kubeconfigOf(f.management, bridgeUser)
	if err == nil {
		err = os.Mkdir(dir, 0o700)
	}
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "kubeconfig")
	return path, os.WriteFile(path, own, 0o600)
}

func (f bridged) deployGraph(ctx context.Context) error {
	if _, err := f.kubectl(ctx, graphWorkload().documents(bridgeName), "apply", "-f", "-"); err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		counts, err := f.kubectl(ctx, nil, "get", "clusterprofiles", "-o", "jsonpath={.items[*].status.clusters.provisioned}")
		return strings.Count(counts, fmt.Sprint(len(f.box.Clusters))) == len(fixture.DeepGraph()), err
	})
}

// timeEdit times a bare write's round trip, and then the way of the same write through the bridge. That starts when
// kubectl's request reaches the management cluster, since kubectl's own start is not Tender's.
func (f bridged) timeEdit(ctx context.Context, content string) (direct, through time.Duration, err error) {
	const name = "root-1"
	target, began := f.box.Clusters[1], time.Now()
	if _, err := target.Client.CoreV1().ConfigMaps(bridgeName).Patch(ctx, "bare", types.ApplyPatchType,
		[]byte(configMap(bridgeName, "bare", content)), metav1.PatchOptions{FieldManager: "bench"}); err != nil {
		return 0, 0, err
	}
	direct = time.Since(began)
	user, err := kubeconfigOf(f.management, content)
	path := filepath.Join(f.box.Dir, bridgeName, content)
	if err == nil {
		err = os.WriteFile(path, user, 0o600)
	}
	if err == nil {
		_, err = f.kubectl(ctx, []string{configMap("default", name, configMap(bridgeName, name, content))}, "apply", "--kubeconfig", path, "-f", "-")
	}
	if err != nil {
		return 0, 0, err
	}
	err = poll(ctx, func() (bool, error) {
		asked, err := f.management.Audit.By(content)
		asked = asked.Writes()
		if err != nil || len(asked) == 0 {
			return false, err
		}
		writes, err := target.Audit.By(bridgeName)
		writes = writes.Since(asked[0].Received).Writes().Succeeded()
		at := slices.Index(writes.Names(), name)
		if at >= 0 {
			through = writes[at].Received.Sub(asked[0].Received)
		}
		return at >= 0, err
	})
	return direct, through, err
}
