package fleet

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/webhook"
)

// relayed is what the replica that talks to sinks and users' NATS servers has said of them.
type relayed struct {
	sinks     map[string]*wire.Sink
	listeners wire.Listeners
}

// Sink takes in a sink's progress.
func (f *Fleet) Sink(sink *wire.Sink) {
	if f.relayed.sinks == nil {
		f.relayed.sinks = map[string]*wire.Sink{}
	}
	f.relayed.sinks[sink.Name] = sink
	if sink.Gone {
		delete(f.relayed.sinks, sink.Name)
	}
}

// Listeners takes in the listeners' state.
func (f *Fleet) Listeners(listeners *wire.Listeners) { f.relayed.listeners = *listeners }

// Sinks lists the stored sinks, in no order.
func (f *Fleet) Sinks() (targets []webhook.Target) {
	for _, entry := range f.catalog.All(api.KindWebhookSink) {
		targets = append(targets, f.target(entry.Object.(*api.WebhookSink)))
	}
	return targets
}

// ListenerSecret is nil if it is not stored.
func (f *Fleet) ListenerSecret() *corev1.Secret {
	return catalog.Lookup[*corev1.Secret](&f.catalog, api.ListenerSecret())
}

func (f *Fleet) target(sink *api.WebhookSink) webhook.Target {
	return webhook.Target{Sink: sink, Secret: catalog.Lookup[*corev1.Secret](&f.catalog, sink.Secret())}
}

func (f *Fleet) sinkStatus(sink *api.WebhookSink) (status api.WebhookSinkStatus) {
	if state := f.relayed.sinks[sink.Name]; state != nil && state.UID == sink.UID {
		status = state.Status
	}
	ready, reason, message, since := metav1.ConditionTrue, "Ready", "", later(sink.CreationTimestamp, status.LastErrorTime)
	if err := f.target(sink).Check(); err != nil {
		ready, reason, message = metav1.ConditionFalse, "NoKey", err.Error()
	} else if status.Failures > 0 {
		ready, reason, message = metav1.ConditionFalse, "Retrying", fmt.Sprintf("attempt %d: %s", status.Failures, status.LastError)
		since = later(sink.CreationTimestamp, status.LastDeliveryTime)
	}
	status.Conditions = readyCondition(ready, reason, message, sink.Generation, since)
	return status
}

// listeners shows nothing of an earlier version of the Secret as if it were of this one.
func (f *Fleet) listeners(q filter) (objects []api.Object) {
	secret := f.ListenerSecret()
	if secret == nil {
		return nil
	}
	for name, status := range f.relayed.listeners.Items {
		if f.relayed.listeners.Version != secret.ResourceVersion {
			status = api.ListenerStatus{}
		}
		if len(status.Conditions) == 0 {
			status.Conditions = readyCondition(metav1.ConditionUnknown, "Starting", "", 0, secret.CreationTimestamp)
		}
		head := metav1.ObjectMeta{Name: name, CreationTimestamp: secret.CreationTimestamp}
		if q.names(api.Key{Name: name}) && q.selects(&head) {
			objects = append(objects, &api.Listener{TypeMeta: api.KindListener.TypeMeta(), ObjectMeta: head, Status: status})
		}
	}
	return objects
}
