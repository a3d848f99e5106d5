package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tenderfleet/tender/pkg/api"
)

const requestTimeout = 30 * time.Second

// unservedKinds lists Sveltos's kinds that have objects on which nothing would act any more.
func unservedKinds(ctx context.Context, kubeconfig string) (unserved []UnservedKind, err error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.Timeout, config.QPS, config.WarningHandler = requestTimeout, -1, rest.NoWarnings{}
	kinds, err := sveltosKinds(ctx, config)
	if err != nil {
		return nil, err
	}
	if _, has := kinds[api.KindClusterProfile]; !has {
		return nil, fmt.Errorf("%s does not know the kind ClusterProfile, so it is not Sveltos's", config.Host)
	}
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	for kind, resource := range kinds {
		if kind.Group() == resource.Group || isBookkeeping(kind) {
			continue
		}
		all, err := objects.Resource(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		found := UnservedKind{Kind: string(kind) + "." + resource.Group}
		for _, object := range all.Items {
			found.Objects = append(found.Objects, api.KeyOf(&object).Path())
		}
		if found.Objects != nil {
			unserved = append(unserved, found)
		}
	}
	slices.SortFunc(unserved, func(a, b UnservedKind) int { return strings.Compare(a.Kind, b.Kind) })
	return unserved, nil
}

// sveltosKinds has each kind in the first version that serves it, in the server's order of preference.
func sveltosKinds(ctx context.Context, config *rest.Config) (map[api.Kind]schema.GroupVersionResource, error) {
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	var groups metav1.APIGroupList
	if err := server.RESTClient().Get().AbsPath("/apis").Do(ctx).Into(&groups); err != nil {
		return nil, err
	}
	kinds := map[api.Kind]schema.GroupVersionResource{}
	for _, group := range groups.Groups {
		if !strings.HasSuffix("."+group.Name, ".projectsveltos.io") {
			continue
		}
		for _, version := range group.Versions {
			var served metav1.APIResourceList
			err = errors.Join(err, server.RESTClient().Get().AbsPath("/apis", version.GroupVersion).Do(ctx).Into(&served))
			for _, resource := range served.APIResources {
				if _, known := kinds[api.Kind(resource.Kind)]; !known && !strings.Contains(resource.Name, "/") {
					kinds[api.Kind(resource.Kind)] = schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: resource.Name}
				}
			}
		}
	}
	return kinds, err
}

// isBookkeeping is true for the kinds that Sveltos keeps for its own work, and that ask for nothing.
func isBookkeeping(kind api.Kind) bool {
	return strings.HasSuffix(string(kind), "Report") || slices.Contains([]api.Kind{
		"ConfigurationBundle", "ConfigurationGroup", "DebuggingConfiguration", "Reloader", "ResourceSummary", "SveltosLicense",
	}, kind)
}
