package outbound

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// warning is a Kubernetes Event that has yet to be created.
type warning struct {
	about           corev1.ObjectReference
	generation      int64
	reason, message string
}

func warn(about *unstructured.Unstructured, reason, message string) warning {
	return warning{
		about: corev1.ObjectReference{
			APIVersion: about.GetAPIVersion(), Kind: about.GetKind(), Namespace: about.GetNamespace(), Name: about.GetName(), UID: about.GetUID(),
		},
		generation: about.GetGeneration(), reason: reason, message: message,
	}
}

// warnings lists the refusals, which need an Event since not every object has a status to show them.
func (w *world) warnings() (warnings []warning) {
	for _, refusal := range w.refusals {
		if refusal.Object != nil && refusal.Object.GetUID() != "" {
			warnings = append(warnings, warn(refusal.Object.Unstructured, reasonRefused, refusal.Message()))
		}
	}
	return warnings
}

// failure is the warning that goes with a status, and whether that status reports a failure.
func failure(about *unstructured.Unstructured, status fields) (warning, bool) {
	ready := readyOf(status)
	failures := []string{string(api.StateFailed), string(api.StateConflict), api.ReasonRenderFailed, string(api.RunHalted), string(api.RunRolledBack)}
	failed := slices.Contains(failures, ready.Reason) || status["failureMessage"] != nil
	return warn(about, ready.Reason, ready.Message), failed && ready.Reason != reasonRefused
}

// announce names the Event after its content, so that the next leader does not repeat it.
func (r *Reporter) announce(ctx context.Context, w warning) error {
	identity := fmt.Append(nil, w.about.UID, w.generation, w.reason, w.message)
	return createEvent(ctx, r.Cluster, identity, corev1.Event{InvolvedObject: w.about, Type: corev1.EventTypeWarning, Reason: w.reason, Message: w.message})
}

// createEvent completes an Event, and creates it unless one with the same identity exists.
func createEvent(ctx context.Context, cluster *management.Cluster, identity []byte, event corev1.Event) error {
	ctx, cancel := context.WithTimeout(ctx, management.RequestTimeout)
	defer cancel()
	now := metav1.Now()
	event.APIVersion, event.Kind = "v1", "Event"
	event.Name = management.Manager + "." + string(wire.Sum(identity)[:20])
	event.Message = strings.ToValidUTF8(event.Message[:min(len(event.Message), wire.LongestEventMessage)], "")
	event.Source.Component = management.Manager
	event.Count, event.FirstTimestamp, event.LastTimestamp = 1, now, now
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&event)
	if err == nil {
		events := cluster.Objects.Resource(corev1.SchemeGroupVersion.WithResource("events")).Namespace(cmp.Or(event.InvolvedObject.Namespace, metav1.NamespaceDefault))
		_, err = events.Create(ctx, &unstructured.Unstructured{Object: object}, metav1.CreateOptions{})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return fmt.Errorf("create an Event: %w", err)
	}
	return nil
}
