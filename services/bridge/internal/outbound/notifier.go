package outbound

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// Notifier creates the Events that the status service asks for on behalf of a ClusterHealthCheck.
type Notifier struct {
	Cluster *management.Cluster
	View    *management.View
}

// Notify gives the Event Sveltos's reason and action, which users filter by.
func (n Notifier) Notify(ctx context.Context, asked wire.KubernetesEvent) (done struct{}, err error) {
	if asked.ID == "" {
		return done, nil
	}
	event := corev1.Event{
		InvolvedObject: corev1.ObjectReference{APIVersion: asked.About.Kind.APIVersion(), Kind: string(asked.About.Kind), Name: asked.About.Name},
		Type:           corev1.EventTypeNormal, Reason: "ClusterHealthCheck", Action: "LivenessChecks", Message: asked.Message,
	}
	if asked.Warning {
		event.Type = corev1.EventTypeWarning
	}
	// kubectl describe finds an object's Events by its UID.
	if live := n.View.Get(asked.About); live != nil {
		event.InvolvedObject.UID = live.GetUID()
	}
	return done, createEvent(ctx, n.Cluster, []byte(asked.ID), event)
}
