package management

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/pkg/api"
)

// Role is what the bridge does with the objects of a kind.
type Role int

// The roles.
const (
	// Carried objects go into Tender, each of them.
	Carried Role = iota + 1
	// Reported objects are written by the bridge.
	Reported
)

// Kind is a custom resource that is watched whenever its CRD exists.
type Kind struct {
	Name     api.Kind
	Resource schema.GroupVersionResource
	Role     Role
}

// Kinds is the table of all that is watched whole. Any other object is read only while something refers to it.
func Kinds() []Kind {
	config := schema.GroupVersion{Group: "config.projectsveltos.io", Version: "v1beta1"}.WithResource
	lib := schema.GroupVersion{Group: "lib.projectsveltos.io", Version: "v1beta1"}.WithResource
	return []Kind{
		{api.KindClusterProfile, config("clusterprofiles"), Carried},
		{api.KindProfile, config("profiles"), Carried},
		{api.KindCluster, lib("sveltosclusters"), Carried},
		{api.KindCAPICluster, schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: "v1beta2", Resource: "clusters"}, Carried},
		{api.KindClusterGroup, schema.GroupVersionResource{Group: "fleet.cattle.io", Version: "v1alpha1", Resource: "clustergroups"}, Carried},
		{api.KindEventSource, lib("eventsources"), Carried},
		{api.KindEventTrigger, lib("eventtriggers"), Carried},
		{api.KindClusterSummary, config("clustersummaries"), Reported},
		{api.KindClusterConfiguration, config("clusterconfigurations"), Reported},
		{api.KindClusterReport, config("clusterreports"), Reported},
	}
}

// versions lists those that can be read, the best first, for a kind that has more than Resource's.
func (k Kind) versions() []string {
	if k.Name == api.KindCAPICluster {
		return []string{k.Resource.Version, "v1beta1"}
	}
	return nil
}

// KindNamed returns the zero Kind for one that is not in the table.
func KindNamed(name api.Kind) Kind {
	kinds := Kinds()
	if i := slices.IndexFunc(kinds, func(k Kind) bool { return k.Name == name }); i >= 0 {
		return kinds[i]
	}
	return Kind{}
}

// Secrets is the resource of that name.
func Secrets() schema.GroupVersionResource {
	return schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
}

func configMaps() schema.GroupVersionResource {
	return Secrets().GroupVersion().WithResource("configmaps")
}

// Namespaces is the resource of that name.
func Namespaces() schema.GroupVersionResource {
	return Secrets().GroupVersion().WithResource("namespaces")
}

func definitions() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
}

// IsCluster is true for both kinds of cluster.
func IsCluster(kind api.Kind) bool { return kind == api.KindCluster || kind == api.KindCAPICluster }
