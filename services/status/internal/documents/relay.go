package documents

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
	"github.com/tenderfleet/tender/services/status/internal/notify/delivery"
)

func sinkStatus(f fold.View, sink *api.WebhookSink) (status api.WebhookSinkStatus) {
	if state := f.Sinks[sink.Name]; state != nil && state.UID == sink.UID {
		status = state.Status
	}
	ready, reason, message := metav1.ConditionTrue, "Ready", ""
	since := later(sink.CreationTimestamp, status.LastErrorTime)
	if err := delivery.OfSink(&f.Desired.Catalog, sink).Check(); err != nil {
		ready, reason, message = metav1.ConditionFalse, "NoKey", err.Error()
	} else if status.Failures > 0 {
		ready, reason, message = metav1.ConditionFalse, "Retrying", fmt.Sprintf("attempt %d: %s", status.Failures, status.LastError)
		since = later(sink.CreationTimestamp, status.LastDeliveryTime)
	}
	status.Conditions = readyCondition(ready, reason, message, sink.Generation, since)
	return status
}

// listeners shows no status that was stored for an earlier version of the Secret.
func listeners(f fold.View) (objects []api.Object) {
	secret := catalog.Lookup[*corev1.Secret](&f.Desired.Catalog, api.ListenerSecret())
	if secret == nil {
		return nil
	}
	for name, status := range f.Listeners.Items {
		if f.Listeners.Version != secret.ResourceVersion {
			status = api.ListenerStatus{}
		}
		if len(status.Conditions) == 0 {
			status.Conditions = readyCondition(metav1.ConditionUnknown, "Starting", "", 0, secret.CreationTimestamp)
		}
		head := metav1.ObjectMeta{Name: name, CreationTimestamp: secret.CreationTimestamp}
		objects = append(objects, &api.Listener{TypeMeta: api.KindListener.TypeMeta(), ObjectMeta: head, Status: status})
	}
	return objects
}
