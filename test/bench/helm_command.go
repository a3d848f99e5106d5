package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tenderfleet/tender/test/sandbox"
	"github.com/tenderfleet/tender/test/sandbox/tools"
)

// helmInstalls runs helm install for one release after another, with no flags. The chart is on disk already, and
// helm's caches last from run to run.
func (b *bench) helmInstalls(ctx context.Context, cluster *sandbox.Cluster, namespace string, chart sandbox.Chart, releases ...string) (job, error) {
	helm, err := b.box.Tools.Path(ctx, tools.Helm)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := kubeconfigOf(cluster, namespace)
	if err != nil {
		return nil, err
	}
	archive, err := chart.Archive()
	if err != nil {
		return nil, err
	}
	home := filepath.Join(b.dir, "helm-"+cluster.Name)
	kubeconfigPath, chartPath := filepath.Join(home, "kubeconfig"), filepath.Join(home, "chart.tgz")
	err = errors.Join(os.MkdirAll(home, 0o700), os.WriteFile(kubeconfigPath, kubeconfig, 0o600), os.WriteFile(chartPath, archive, 0o600))
	return func(ctx context.Context) error {
		for _, release := range releases {
			cmd := exec.CommandContext(ctx, helm, "install", release, chartPath, "--namespace", namespace)
			cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + kubeconfigPath}
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("helm install %s: %w\n%s", release, err, out)
			}
		}
		return nil
	}, err
}
