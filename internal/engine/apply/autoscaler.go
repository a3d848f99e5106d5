package apply

import (
	"context"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var autoscalerKind = autoscalingv1.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler")

// Replicas is an object's spec.replicas as it is written, or "".
func Replicas(o *kube.Object) string {
	switch replicas := descend(o.Object, []string{"spec", "replicas"}).(type) {
	case int64, float64:
		return string(wire.Canonical(replicas))
	}
	return ""
}

// RecordedReplicas is what the record keeps of a written item. It is "none" for a workload that names no number, since
// "" would say that nothing is known.
func RecordedReplicas(item *Item) string {
	if Replicas(item.Wanted) == "" && item.Live != nil && Replicas(item.Live) != "" {
		return "none"
	}
	return Replicas(item.Wanted)
}

// yieldsReplicas reports whether the write keeps the number of replicas that an autoscaler has set. It does while the
// autoscaler exists, unless this change removes it. Not every kind of autoscaler can be found. So if none is, the live
// number is kept until the wanted number changes.
func (w *Writer) yieldsReplicas(ctx context.Context, item *Item) (bool, error) {
	wanted := Replicas(item.Wanted)
	if wanted == "" || !autoscaled(item.Live) {
		return false, nil
	}
	if w.Permissions.Repair || wanted == Replicas(item.Live) {
		return true, nil
	}
	// With no record of what was wanted before, scaling a workload down would be the worse mistake.
	before := w.recorded(kube.IDOf(item.Wanted)).Replicas
	unchanged := before == wanted || before == "" && !w.dropsAutoscaler()
	if unchanged && !w.dropsAutoscaler() {
		return true, nil
	}
	autoscalers, err := w.autoscalersOf(ctx, kube.IDOf(item.Wanted))
	if err != nil {
		return false, redact.Errorf("look for its autoscaler: %w", err)
	}
	if len(autoscalers) == 0 {
		return unchanged, nil
	}
	return slices.ContainsFunc(autoscalers, func(autoscaler kube.Object) bool { return !w.leaves(&autoscaler) }), nil
}

// MayReclaim reports whether an item that is as it was last written may need its replicas back from an autoscaler.
func (w *Writer) MayReclaim(item *Item) bool {
	return Replicas(item.Wanted) != "" && Replicas(item.Wanted) != Replicas(item.Live) && w.dropsAutoscaler() && autoscaled(item.Live)
}

// autoscaled tells an autoscaler from a person: both use the scale subresource, but a person through kubectl or k9s.
func autoscaled(live *kube.Object) bool {
	for _, entry := range live.GetManagedFields() {
		byHand := strings.HasPrefix(entry.Manager, "kubectl") || entry.Manager == "k9s"
		if entry.Subresource == "scale" && !byHand {
			return true
		}
	}
	return false
}

func (w *Writer) recorded(id api.ObjectID) wire.OwnedObject {
	i := slices.IndexFunc(w.Record, func(object wire.OwnedObject) bool { return object.ObjectID == id })
	if i < 0 {
		return wire.OwnedObject{}
	}
	return w.Record[i]
}

// dropsAutoscaler counts KEDA's ScaledObject too, which owns a HorizontalPodAutoscaler.
func (w *Writer) dropsAutoscaler() bool {
	return slices.ContainsFunc(w.Record, func(object wire.OwnedObject) bool {
		return object.Stale && (object.Kind == autoscalerKind.Kind || object.Kind == "ScaledObject")
	})
}

// leaves reports whether an autoscaler is being deleted, or is about to be pruned, by itself or with its owner.
func (w *Writer) leaves(autoscaler *kube.Object) bool {
	ownerLeaves := slices.ContainsFunc(autoscaler.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		group := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
		return w.recorded(api.ObjectID{Group: group, Kind: owner.Kind, Namespace: autoscaler.GetNamespace(), Name: owner.Name}).Stale
	})
	return autoscaler.GetDeletionTimestamp() != nil || ownerLeaves || w.recorded(kube.IDOf(autoscaler)).Stale && keepMark(autoscaler) == ""
}

func (w *Writer) autoscalersOf(ctx context.Context, target api.ObjectID) ([]kube.Object, error) {
	if target.Namespace == "" {
		return nil, nil
	}
	resource, err := w.Cluster.AnyResource(ctx, autoscalerKind)
	if err != nil {
		return nil, err
	}
	list, err := w.Cluster.In(resource, target.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(autoscaler kube.Object) bool {
		ref, _, _ := unstructured.NestedStringMap(autoscaler.Object, "spec", "scaleTargetRef")
		return ref["kind"] != target.Kind || ref["name"] != target.Name
	}), nil
}
