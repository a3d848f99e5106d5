package main

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/test/sandbox"
)

const releaseCount = 25

//go:embed chart
var chartFiles embed.FS

// releasesWorkload splits the releases into lists. Lists run side by side, and each one in order, in both contenders.
func releasesWorkload(name string, chart sandbox.Chart, repository string, listCount int) workload {
	var releases []string
	for i := range releaseCount {
		releases = append(releases, fmt.Sprint("service-", i+1))
	}
	lists := slices.Collect(slices.Chunk(releases, releaseCount/listCount))
	return workload{
		name: name, baseline: "Helm's SDK", limit: 2, configMaps: releaseCount,
		documents: func(namespace string) (documents []string) {
			for _, list := range lists {
				var entries []string
				for _, release := range list {
					entries = append(entries, fmt.Sprintf("{repositoryURL: %q, repositoryName: bench, chartName: %s, chartVersion: %s, releaseNamespace: %s, releaseName: %s}",
						repository, chart.Metadata.Name, chart.Metadata.Version, namespace, release))
				}
				documents = append(documents, profile(list[0], everywhere, "helmCharts: ["+strings.Join(entries, ", ")+"]"))
			}
			return documents
		},
		prepare: func(config *rest.Config, namespace string) (func(context.Context) error, error) {
			helm, err := newBareHelm(config, namespace, chart)
			return func(context.Context) error { return helm.installAll(lists) }, err
		},
	}
}

// bareHelm is Helm's SDK at its fastest: the chart in memory, discovery and capabilities read beforehand, no rate
// limit, no OpenAPI validation and no namespace to create.
type bareHelm struct {
	config       *rest.Config
	namespace    string
	archive      []byte
	discovery    discovery.CachedDiscoveryInterface
	mapper       meta.RESTMapper
	capabilities *chartutil.Capabilities
}

func newBareHelm(config *rest.Config, namespace string, chart sandbox.Chart) (*bareHelm, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	h := &bareHelm{config: config, namespace: namespace, discovery: memory.NewMemCacheClient(client), capabilities: chartutil.DefaultCapabilities.Copy()}
	groups, err := restmapper.GetAPIGroupResources(h.discovery)
	if err != nil {
		return nil, err
	}
	h.mapper = restmapper.NewDiscoveryRESTMapper(groups)
	if h.capabilities.APIVersions, err = action.GetVersionSet(h.discovery); err != nil {
		return nil, err
	}
	h.archive, err = chart.Archive()
	return h, err
}

func (h *bareHelm) installAll(lists [][]string) error {
	var group errgroup.Group
	for _, list := range lists {
		group.Go(func() error {
			for _, release := range list {
				if err := h.install(release); err != nil {
					return fmt.Errorf("install %s: %w", release, err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (h *bareHelm) install(release string) error {
	chart, err := loader.LoadArchive(bytes.NewReader(h.archive))
	if err != nil {
		return err
	}
	var config action.Configuration
	if err := config.Init(h, h.namespace, "secret", func(string, ...any) {}); err != nil {
		return err
	}
	config.Capabilities = h.capabilities
	install := action.NewInstall(&config)
	install.ReleaseName, install.Namespace, install.DisableOpenAPIValidation = release, h.namespace, true
	_, err = install.Run(chart, nil)
	return err
}

func (h *bareHelm) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(h.config), nil }

func (h *bareHelm) ToRESTMapper() (meta.RESTMapper, error) { return h.mapper, nil }

func (h *bareHelm) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return h.discovery, nil
}

// ToRawKubeConfigLoader is asked for the namespace alone.
func (h *bareHelm) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: h.namespace}})
}
