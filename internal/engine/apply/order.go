package apply

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/pkg/api"
)

// inWritingOrder keeps the order of Place, but for the objects that would hold up what they need themselves.
// Place cannot move those: its order is part of a unit's digest.
func inWritingOrder(items []*Item) []*Item {
	var ordered, webhooks, terminating []*Item
	afterBuiltIn := 0
	for _, item := range items {
		switch id := kube.IDOf(item.Wanted); {
		case item.Live != nil && item.Live.GetDeletionTimestamp() != nil && !IsContainer(item.Wanted):
			// The controller that lifts its finalizer may be among the others.
			terminating = append(terminating, item)
		case item.Live == nil && id.Group == "admissionregistration.k8s.io" && callsOneOf(item.Wanted, items):
			// It would refuse the objects that make up its own server.
			webhooks = append(webhooks, item)
		default:
			ordered = append(ordered, item)
			if !isOutsideKubernetes(item.Wanted) {
				afterBuiltIn = len(ordered)
			}
		}
	}
	return append(slices.Insert(ordered, afterBuiltIn, webhooks...), terminating...)
}

// callsOneOf reports whether a configuration of webhooks names a Service that is among the items.
func callsOneOf(configuration *kube.Object, items []*Item) bool {
	webhooks, _ := configuration.Object["webhooks"].([]any)
	return slices.ContainsFunc(webhooks, func(webhook any) bool {
		fields, _ := webhook.(map[string]any)
		service := api.ObjectID{Kind: "Service"}
		service.Namespace, _, _ = unstructured.NestedString(fields, "clientConfig", "service", "namespace")
		service.Name, _, _ = unstructured.NestedString(fields, "clientConfig", "service", "name")
		return slices.ContainsFunc(items, func(item *Item) bool { return kube.IDOf(item.Wanted) == service })
	})
}

// isOutsideKubernetes reports whether an object's API group is not one of Kubernetes's own.
func isOutsideKubernetes(o *kube.Object) bool {
	group := o.GroupVersionKind().Group
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}
