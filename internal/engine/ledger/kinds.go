package ledger

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// The waves in which a unit's objects are deleted.
const (
	customWave = iota
	ordinaryWave
	containerWave
)

func waveOf(object wire.OwnedObject) int {
	switch {
	case IsContainer(object):
		return containerWave
	case IsCustom(object.ObjectID):
		return customWave
	}
	return ordinaryWave
}

// IsContainer reports whether deleting the object would delete others: it is a Namespace or a CRD.
func IsContainer(object wire.OwnedObject) bool { return object.IsNamespace() || object.Defines != "" }

// Contains reports whether deleting a recorded object would delete another object with it.
func Contains(object wire.OwnedObject, id api.ObjectID) bool {
	return object.IsNamespace() && id.Namespace == object.Name || object.Defines != "" && object.Defines == kindOf(id).String()
}

func kindOf(id api.ObjectID) schema.GroupKind {
	return schema.GroupKind{Group: id.Group, Kind: id.Kind}
}

// builtInGroups are the API groups with a dot in their name that the API server itself serves. Others under k8s.io, such
// as that of the Gateway API, come from CRDs.
var builtInGroups = []string{
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "certificates.k8s.io", "coordination.k8s.io",
	"discovery.k8s.io", "events.k8s.io", "flowcontrol.apiserver.k8s.io", "networking.k8s.io", "node.k8s.io",
	"rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io", "storage.k8s.io",
}

// IsCustom reports whether the object is a custom resource.
func IsCustom(id api.ObjectID) bool {
	return strings.Contains(id.Group, ".") && !slices.Contains(builtInGroups, id.Group) && !id.IsRelease()
}

// RunsOnce reports whether the object is a Job or a Pod, which runs again only if it is made again.
func RunsOnce(id api.ObjectID) bool {
	return kindOf(id) == schema.GroupKind{Group: "batch", Kind: "Job"} || kindOf(id) == schema.GroupKind{Kind: "Pod"}
}

// neededByWorkloads returns a test for workloads, their rights, the Services of their webhooks, and their volumes.
func neededByWorkloads(steps []Step) func(api.ObjectID) bool {
	mounted := map[api.ObjectID]bool{}
	for _, v := range steps {
		for _, id := range v.Mounts {
			mounted[id] = true
		}
	}
	return func(id api.ObjectID) bool {
		switch id.Group {
		case "apps", "batch", "rbac.authorization.k8s.io":
			return true
		case "":
			return mounted[id] || slices.Contains([]string{"Pod", "ReplicationController", "ServiceAccount", "Service", "PersistentVolumeClaim"}, id.Kind)
		}
		return false
	}
}
