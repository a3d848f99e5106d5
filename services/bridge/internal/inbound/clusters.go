package inbound

import (
	"encoding/base64"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// bridgeHome is the home of the objects that the bridge makes up itself.
const bridgeHome = "bridge"

// The fields in which a Cluster API Cluster names its parts.
const (
	infrastructureRef = "infrastructureRef"
	controlPlaneRef   = "controlPlaneRef"
)

// clusters yields the clusters that are to be stored.
func (w *world) clusters() iter.Seq2[api.Key, *management.Object] {
	return func(yield func(api.Key, *management.Object) bool) {
		for _, kind := range []api.Kind{api.KindCluster, api.KindCAPICluster} {
			for key, cluster := range w.lists[kind].Objects {
				wanted := w.scope.Has(cluster) && !cluster.Deleting() && w.hasControlPlane(key, cluster)
				if wanted && !yield(key, cluster) {
					return
				}
			}
		}
	}
}

// hasControlPlane reports whether a cluster has, or once had, a control plane.
func (w *world) hasControlPlane(key api.Key, cluster *management.Object) bool {
	if key.Kind != api.KindCAPICluster || w.stored.Origin(key) != nil {
		return true
	}
	initialised, _, _ := unstructured.NestedBool(cluster.Object, "status", "initialization", "controlPlaneInitialized")
	readyInV1beta1, _, _ := unstructured.NestedBool(cluster.Object, "status", "controlPlaneReady")
	conditions, _, _ := unstructured.NestedSlice(cluster.Object, "status", "conditions")
	return initialised || readyInV1beta1 || slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any)
		return condition["type"] == "ControlPlaneInitialized" && condition["status"] == "True"
	})
}

// clusterStep is the step that stores a cluster. It is taken once the cluster's Secret and Cluster API parts have been read.
func (w *world) clusterStep(key api.Key, cluster *management.Object, home management.Home) (step, bool) {
	s := putStep(key, cluster, home.ID)
	secret := w.found[management.RefTo(kubeconfigSecret(key, cluster.Text("spec", "kubeconfigName")))]
	complete := w.hasControlPlane(key, cluster) && (secret.Known || isPull(cluster) || w.stored.Origin(key) != nil)
	part := func(field string) *management.Object {
		ref, has := partOf(cluster, field)
		found := w.found[ref]
		complete = complete && (!has || found.Known)
		if found.Object != nil {
			s.origin.Content = wire.Sum([]byte(s.origin.Content + found.Object.Content))
		}
		return found.Object
	}
	s.infrastructure, s.controlPlane = part(infrastructureRef), part(controlPlaneRef)
	return s, complete
}

// isPull reports whether a cluster is in pull mode, so that no kubeconfig of it is imported.
func isPull(cluster *management.Object) bool {
	pull, _, _ := unstructured.NestedBool(cluster.Object, "spec", "pullMode")
	return pull
}

func partOf(cluster *management.Object, field string) (ref management.Ref, has bool) {
	ref = management.Ref{
		Kind:      schema.GroupVersionKind{Group: cluster.Text("spec", field, "apiGroup"), Kind: cluster.Text("spec", field, "kind")},
		Namespace: cluster.GetNamespace(), Name: cluster.Text("spec", field, "name"),
	}
	// In v1beta1 the reference has a version too.
	if apiVersion := cluster.Text("spec", field, "apiVersion"); apiVersion != "" {
		ref.Kind = schema.FromAPIVersionAndKind(apiVersion, ref.Kind.Kind)
	}
	return ref, ref.Name != ""
}

func kubeconfigSecret(key api.Key, named string) api.Key {
	if key.Kind == api.KindCAPICluster {
		named = key.Name + "-kubeconfig"
	}
	cluster := api.Cluster{Spec: api.ClusterSpec{KubeconfigName: named}}
	cluster.Namespace, cluster.Name = key.Namespace, key.Name
	return cluster.KubeconfigSecret()
}

// registration is the steps that make the management cluster a target. They never replace a cluster that somebody else
// has registered: its labels would go, and with them its add-ons.
func (w *world) registration() []step {
	key := api.ManagementCluster()
	list, entry := w.lists[key.Kind], w.stored.Entries[key]
	taken := list.Objects[key] != nil || w.stored.Foreign(key) || entry != nil && isFromCluster(entry)
	if !w.register || w.kubeconfig == nil || !list.Known || taken {
		return nil
	}
	invent := func(key api.Key, field string, value map[string]any) step {
		object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": key.Kind.APIVersion(), "kind": string(key.Kind), field: value}}
		object.SetNamespace(key.Namespace)
		object.SetName(key.Name)
		return putStep(key, management.NewObject(object), bridgeHome)
	}
	return []step{
		invent(key, "spec", map[string]any{}),
		invent(kubeconfigSecret(key, ""), "data", map[string]any{"kubeconfig": base64.StdEncoding.EncodeToString(w.kubeconfig)}),
	}
}
