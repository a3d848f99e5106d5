// Package delivery brings the notices to WebhookSinks and to the notifications of ClusterHealthChecks, in order and
// each at least once. It stores how far each has come.
package delivery

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/notify/message"
	"github.com/tenderfleet/tender/services/status/internal/notify/sender"
)

// Target is a WebhookSink, or one notification of a ClusterHealthCheck.
type Target struct {
	// Name is that of its stored progress.
	Name string
	// Owner is the sink or the ClusterHealthCheck. Notification is set for the latter.
	Owner        api.Object
	Notification *api.Notification
	Format       api.SinkFormat

	url   string
	types []contract.Type
	// secret is nil if secretKey is not stored, or if the target names no Secret.
	secretKey api.Key
	secret    *corev1.Secret
}

// Targets lists all that are stored.
func Targets(stored *catalog.Catalog) (targets []Target) {
	for _, entry := range stored.All(api.KindWebhookSink) {
		targets = append(targets, OfSink(stored, entry.Object.(*api.WebhookSink)))
	}
	for _, entry := range stored.All(api.KindClusterHealthCheck) {
		targets = append(targets, OfHealthCheck(stored, entry.Object.(*api.ClusterHealthCheck))...)
	}
	return targets
}

// OfSink looks a sink's Secret up.
func OfSink(stored *catalog.Catalog, sink *api.WebhookSink) Target {
	t := Target{Name: sink.Name, Owner: sink, Format: cmp.Or(sink.Spec.Format, api.FormatCloudEvents), url: sink.Spec.URL}
	t.types, _ = contract.NoticeTypes(sink.Spec.Types) // Admission has checked them.
	if len(sink.Spec.Types) == 0 && !sink.Spec.Signed() {
		t.types = slices.DeleteFunc(t.types, func(t contract.Type) bool { return message.ToneOf(t) == message.Routine })
	}
	if sink.Spec.SecretRef.Name != "" {
		t.secretKey, t.secret = sink.Secret(), platformsSecret(stored, sink.Secret())
	}
	return t
}

// platformsSecret takes a tenant's Secret for missing, or the tenant could have the fleet's notices sent to itself.
func platformsSecret(stored *catalog.Catalog, key api.Key) *corev1.Secret {
	return tenancy.SecretFor(api.Tenant{}, catalog.Lookup[*corev1.Secret](stored, key))
}

// OfHealthCheck has a target for each notification, in their order.
func OfHealthCheck(stored *catalog.Catalog, check *api.ClusterHealthCheck) (targets []Target) {
	for _, n := range check.Spec.Notifications {
		t := Target{
			// No sink's name has a slash, and the name of a FleetSync's marks has only one.
			Name:  fmt.Sprintf("%s/%s/%s", api.KindClusterHealthCheck, check.Name, n.Name),
			Owner: check, Notification: &n, Format: api.SinkFormat(n.Type),
			types: []contract.Type{contract.TypeHealthCheckFailed, contract.TypeHealthCheckPassed},
		}
		if key, has := n.Secret(); has {
			t.secretKey, t.secret = key, platformsSecret(stored, key)
		}
		targets = append(targets, t)
	}
	return targets
}

// Version changes with all that delivery depends on.
func (t Target) Version() string {
	version := fmt.Sprint(t.Owner.GetUID(), "/", t.Owner.GetGeneration())
	if t.secret != nil {
		version += "/" + t.secret.ResourceVersion
	}
	return version
}

// Check says why nothing can be sent to the target. It does no I/O.
func (t Target) Check() error {
	_, err := t.open(nil)
	return err
}

func (t Target) open(b *bus.Bus) (sender.Sender, error) {
	switch n := t.Notification; {
	case n != nil && n.Type == api.NotifyKubernetesEvent:
		return sender.Events{Bus: b, About: api.KeyOf(t.Owner)}, nil
	case t.secret == nil && (n != nil || t.secretKey.Name != ""):
		return nil, fmt.Errorf("%s does not exist", t.secretKey)
	// As in Sveltos, the type is the consent of the Secret's owner. Sveltos does not ask it of a mail server's.
	case n != nil && n.Type != api.NotifySMTP && t.secret.Type != api.SecretTypeProfile:
		return nil, fmt.Errorf("%s has type %s, and a notification may read it only with type %s", t.secretKey, t.secret.Type, api.SecretTypeProfile)
	}
	return sender.New(sender.Config{Format: t.Format, URL: t.url, Secret: t.secret})
}

// wants reports whether the target has asked for a message. A notification gets only those of its own ClusterHealthCheck.
func (t Target) wants(m message.Message) bool {
	return slices.Contains(t.types, m.Notice.Type) && (t.Notification == nil || m.Subject.ClusterHealthCheck == t.Owner.GetName())
}
