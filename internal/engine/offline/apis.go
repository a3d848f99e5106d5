package offline

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/tenderfleet/tender/internal/engine/kube"
)

// apis has the kinds that a cluster serves, each with whether it has namespaces. One with no Kind only names a group's version.
type apis map[schema.GroupVersionKind]bool

// clusterScoped lists Kubernetes's own kinds that have no namespace, which their Go types do not tell.
var clusterScoped = strings.Fields(`APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle
	ComponentStatus CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IPAddress IngressClass MutatingAdmissionPolicy
	MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume PodSecurityPolicy PriorityClass
	PriorityLevelConfiguration ResourcePoolStatusRequest ResourceSlice RuntimeClass SelfSubjectAccessReview SelfSubjectReview
	SelfSubjectRulesReview ServiceCIDR StorageClass StorageVersion StorageVersionMigration SubjectAccessReview TokenReview
	ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass`)

// noResources are the kinds in client-go's scheme that are subresources, or that the API server keeps to itself.
var noResources = []string{"Eviction", "PodStatusResult", "RangeAllocation", "Scale", "TokenRequest"}

// subresourceKinds are in a chart's .Capabilities.APIVersions too, under the group of their resource.
var subresourceKinds = map[string][]string{
	"":     strings.Fields("Eviction NodeProxyOptions PodAttachOptions PodExecOptions PodPortForwardOptions PodProxyOptions Scale ServiceProxyOptions TokenRequest"),
	"apps": {"Scale"},
}

const (
	// firstOptInBeta is the minor version from which a new beta API is off unless it is asked for.
	firstOptInBeta = 24
	// podSecurityRemoved is the minor version that dropped PodSecurityPolicy, which client-go no longer knows.
	podSecurityRemoved = 25
)

// builtInAPIs are those that an API server of a version serves by default.
func builtInAPIs(v *version.Version) apis {
	served, minor := apis{}, int(v.Minor())
	served.add(schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"})
	served.add(schema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"})
	for group, kinds := range subresourceKinds {
		for _, kind := range kinds {
			served.add(schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind})
		}
	}
	if minor < podSecurityRemoved {
		served.add(schema.GroupVersionKind{Group: "policy", Version: "v1beta1", Kind: "PodSecurityPolicy"})
	}
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		object, isObject := reflect.New(goType).Interface().(metav1.Object)
		if isObject && !slices.Contains(noResources, kind.Kind) && isServed(object, kind.Version, minor) {
			served.add(kind)
		}
	}
	return served
}

func isServed(object metav1.Object, apiVersion string, minor int) bool {
	introduced := 0
	if known, ok := object.(interface{ APILifecycleIntroduced() (major, minor int) }); ok {
		_, introduced = known.APILifecycleIntroduced()
	}
	if introduced > minor || strings.Contains(apiVersion, "alpha") {
		return false
	}
	if !strings.Contains(apiVersion, "beta") {
		return true
	}
	known, ok := object.(interface{ APILifecycleRemoved() (major, minor int) })
	if !ok {
		return false
	}
	_, removed := known.APILifecycleRemoved()
	return introduced < firstOptInBeta && minor < removed
}

func (a apis) add(kind schema.GroupVersionKind) {
	a[kind] = !slices.Contains(clusterScoped, kind.Kind)
}

// parseAPI reads GROUP/VERSION or GROUP/VERSION/KIND, as Helm's --api-versions does.
func parseAPI(text string) (schema.GroupVersionKind, error) {
	groupVersion, kind := text, ""
	if at := strings.LastIndex(text, "/"); at >= 0 && text[at+1:] != strings.ToLower(text[at+1:]) {
		groupVersion, kind = text[:at], text[at+1:]
	}
	parsed, err := schema.ParseGroupVersion(groupVersion)
	if err != nil || !strings.HasPrefix(parsed.Version, "v") || strings.Contains(parsed.Version, ".") {
		return schema.GroupVersionKind{}, fmt.Errorf("%q is neither GROUP/VERSION nor GROUP/VERSION/KIND, such as monitoring.coreos.com/v1/ServiceMonitor", text)
	}
	return parsed.WithKind(kind), nil
}

// definedBy returns the kinds that the CRDs among some objects define.
func definedBy(objects []*kube.Object) apis {
	defined := apis{}
	for _, o := range objects {
		if id := kube.IDOf(o); id.Group != "apiextensions.k8s.io" || id.Kind != "CustomResourceDefinition" {
			continue
		}
		group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
		scope, _, _ := unstructured.NestedString(o.Object, "spec", "scope")
		listed, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "versions")
		versions, _ := listed.([]any)
		for _, each := range versions {
			fields, _ := each.(map[string]any)
			if name, _ := fields["name"].(string); name != "" && fields["served"] == true {
				defined[schema.GroupVersionKind{Group: group, Version: name, Kind: kind}] = scope != "Cluster"
			}
		}
	}
	return defined
}
