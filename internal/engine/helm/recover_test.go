package helm

import (
	"io"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	helmkube "helm.sh/helm/v3/pkg/kube"
	kubefake "helm.sh/helm/v3/pkg/kube/fake"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"

	"github.com/tenderfleet/tender/internal/engine/fault"
)

type panickingCluster struct{ kubeClient }

func (panickingCluster) Update(_, _ helmkube.ResourceList, _ bool) (*helmkube.Result, error) {
	panic("hunter2")
}

type panickingRecords struct{ driver.Driver }

func (panickingRecords) Update(string, *release.Release) error { panic("hunter2") }

func TestAPanicOnHelmsGoroutineFailsTheAction(t *testing.T) {
	quiet := &kubefake.PrintingKubeClient{Out: io.Discard}
	for name, c := range map[string]struct {
		cluster kubeClient
		records driver.Driver
	}{
		"in the cluster": {panickingCluster{quiet}, driver.NewMemory()},
		"in the records": {quiet, panickingRecords{driver.NewMemory()}},
	} {
		s := &session{}
		config := &action.Configuration{
			KubeClient: guardedCluster{c.cluster, s}, Releases: storage.Init(guardedRecords{c.records, s}),
			Capabilities: chartutil.DefaultCapabilities, Log: t.Logf,
		}
		if err := config.Releases.Create(&release.Release{Name: "web", Version: 1, Info: &release.Info{Status: release.StatusDeployed}}); err != nil {
			t.Fatal(err)
		}
		_, err := action.NewUpgrade(config).Run("web", &chart.Chart{Metadata: &chart.Metadata{Name: "web"}}, nil)
		if err = s.explain(err); !fault.IsPanic(err) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
