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

const longestEventMessage = 1024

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
	ctx, cancel := context.WithTimeout(ctx, management.RequestTimeout)
	defer cancel()
	sum := wire.Sum(fmt.Append(nil, w.about.UID, w.generation, w.reason, w.message))
	now := metav1.Now()
	event, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.Event{
		TypeMeta:       metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta:     metav1.ObjectMeta{Name: management.Manager + "." + string(sum[:20])},
		InvolvedObject: w.about, Type: corev1.EventTypeWarning, Reason: w.reason,
		Message: strings.ToValidUTF8(w.message[:min(len(w.message), longestEventMessage)], ""),
		Source:  corev1.EventSource{Component: management.Manager}, Count: 1, FirstTimestamp: now, LastTimestamp: now,
	})
	if err == nil {
		events := r.Cluster.Objects.Resource(corev1.SchemeGroupVersion.WithResource("events")).Namespace(cmp.Or(w.about.Namespace, metav1.NamespaceDefault))
		_, err = events.Create(ctx, &unstructured.Unstructured{Object: event}, metav1.CreateOptions{})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return fmt.Errorf("create an Event: %w", err)
	}
	return nil
}
