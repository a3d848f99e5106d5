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
	helmchart "helm.sh/helm/v3/pkg/chart"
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

func releaseNames() (names []string) {
	for i := range releaseCount {
		names = append(names, fmt.Sprint("service-", i+1))
	}
	return names
}

// helmChart is an entry of a profile's helmCharts.
func helmChart(repository string, chart sandbox.ChartMetadata, namespace, release, values string) string {
	return fmt.Sprintf("{repositoryURL: %q, repositoryName: bench, chartName: %s, chartVersion: %s, releaseNamespace: %s, releaseName: %s, values: %q}",
		repository, chart.Name, chart.Version, namespace, release, values)
}

func helmProfile(name string, entries ...string) string {
	return profile(name, everywhere, "helmCharts: ["+strings.Join(entries, ", ")+"]")
}

// releasesWorkload splits the releases into lists. Lists run side by side, and each one in order, in all contenders.
func (b *bench) releasesWorkload(name string, chart sandbox.Chart, repository string, listCount int) workload {
	lists := slices.Collect(slices.Chunk(releaseNames(), releaseCount/listCount))
	limit := 1.15
	if listCount == 1 {
		limit = 1.25
	}
	w := workload{
		name: name, configMaps: releaseCount,
		documents: func(namespace string) (documents []string) {
			for _, list := range lists {
				var entries []string
				for _, release := range list {
					entries = append(entries, helmChart(repository, chart.Metadata, namespace, release, ""))
				}
				documents = append(documents, helmProfile(list[0], entries...))
			}
			return documents
		},
		baselines: []baseline{{"Helm's SDK", limit, func(_ context.Context, cluster *sandbox.Cluster, namespace string) (job, error) {
			helm, err := newBareHelm(cluster, namespace, chart)
			return func(context.Context) error { return helm.installAll(lists) }, err
		}}},
		figures: func(c comparison) []figure {
			return []figure{
				{"Requests, which must be fewer than the SDK's", float64(median(c.tender).requests), float64(median(c.bare[0]).requests - 1)},
				{"Peak memory in MiB, with children", float64(c.peakMiB()), 250},
			}
		},
	}
	if listCount == 1 {
		// One command for each API server is four at a time.
		w.baselines = append(w.baselines, baseline{"helm", 1, func(ctx context.Context, cluster *sandbox.Cluster, namespace string) (job, error) {
			return b.helmInstalls(ctx, cluster, namespace, chart, lists[0]...)
		}})
	}
	return w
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

func newBareHelm(cluster *sandbox.Cluster, namespace string, chart sandbox.Chart) (*bareHelm, error) {
	config, err := restConfigOf(cluster, namespace)
	if err != nil {
		return nil, err
	}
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

// begin gives an action what it needs. Helm edits the chart, so each has its own.
func (h *bareHelm) begin() (*action.Configuration, *helmchart.Chart, error) {
	config := &action.Configuration{Capabilities: h.capabilities}
	if err := config.Init(h, h.namespace, "secret", func(string, ...any) {}); err != nil {
		return nil, nil, err
	}
	chart, err := loader.LoadArchive(bytes.NewReader(h.archive))
	return config, chart, err
}

func (h *bareHelm) install(release string) error {
	config, chart, err := h.begin()
	if err != nil {
		return err
	}
	install := action.NewInstall(config)
	install.ReleaseName, install.Namespace, install.DisableOpenAPIValidation = release, h.namespace, true
	_, err = install.Run(chart, nil)
	return err
}

func (h *bareHelm) upgrade(release string, values map[string]any) error {
	config, chart, err := h.begin()
	if err != nil {
		return err
	}
	upgrade := action.NewUpgrade(config)
	upgrade.Namespace, upgrade.DisableOpenAPIValidation = h.namespace, true
	_, err = upgrade.Run(release, chart, values)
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
