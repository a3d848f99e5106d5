package admission

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
)

func checkHealthCheck(c *fields.Checker, spec *api.HealthCheckSpec) {
	at := field.NewPath("spec")
	if len(spec.ResourceSelectors) == 0 {
		c.Refuse(at.Child("resourceSelectors"), "is required")
	}
	checkResourceSelectors(c, at.Child("resourceSelectors"), spec.ResourceSelectors)
	c.Required(at.Child("evaluateHealth"), spec.EvaluateHealth)
	checkLua(c, at.Child("evaluateHealth"), spec.EvaluateHealth)
}

// checkClusterHealthCheck also completes the namespaces of its Secrets.
func checkClusterHealthCheck(c *fields.Checker, spec *api.ClusterHealthCheckSpec) {
	at := field.NewPath("spec")
	c.Selector(at.Child("clusterSelector"), spec.ClusterSelector)

	checks := at.Child("livenessChecks")
	if len(spec.LivenessChecks) == 0 {
		c.Refuse(checks, "is required; with no check, every cluster would pass")
	}
	for i, check := range spec.LivenessChecks {
		checkLiveness(c, checks.Index(i), check)
	}
	fields.Distinct(c, checks, spec.LivenessChecks, "type and name", func(check api.LivenessCheck) string {
		return string(check.Type) + ":" + check.Name
	})

	notifications := at.Child("notifications")
	for i, notification := range spec.Notifications {
		checkNotification(c, notifications.Index(i), notification)
	}
	fields.Distinct(c, notifications, spec.Notifications, "name", func(n api.Notification) string { return n.Name })
}

func checkLiveness(c *fields.Checker, at *field.Path, check api.LivenessCheck) {
	c.Required(at.Child("name"), check.Name)
	c.Required(at.Child("type"), string(check.Type))
	fields.OneOf(c, at.Child("type"), check.Type, api.LivenessAddons, api.LivenessHealthCheck)
	if check.Type != api.LivenessHealthCheck {
		return
	}
	source, ref := at.Child("livenessSourceRef"), check.LivenessSourceRef
	if ref == nil {
		c.Refuse(source, "is required, and names the HealthCheck")
		return
	}
	fields.OneOf(c, source.Child("kind"), api.Kind(ref.Kind), api.KindHealthCheck)
	c.Required(source.Child("name"), ref.Name)
	c.Name(source.Child("name"), ref.Name)
}

func checkNotification(c *fields.Checker, at *field.Path, n api.Notification) {
	c.Required(at.Child("name"), n.Name)
	c.Required(at.Child("type"), string(n.Type))
	fields.OneOf(c, at.Child("type"), n.Type,
		api.NotifyKubernetesEvent, api.NotifySlack, api.NotifyWebex, api.NotifyDiscord, api.NotifyTeams, api.NotifyTelegram, api.NotifySMTP)
	switch n.Type {
	case api.NotifySlack, api.NotifyWebex, api.NotifyDiscord, api.NotifyTeams, api.NotifyTelegram, api.NotifySMTP:
		checkNotificationRef(c, at.Child("notificationRef"), n.NotificationRef)
	default:
	}
}

func checkNotificationRef(c *fields.Checker, at *field.Path, ref *corev1.ObjectReference) {
	if ref == nil {
		c.Refuse(at, "is required, and names the Secret with the service's settings")
		return
	}
	ref.Namespace = cmp.Or(ref.Namespace, metav1.NamespaceDefault)
	fields.OneOf(c, at.Child("apiVersion"), ref.APIVersion, "v1")
	fields.OneOf(c, at.Child("kind"), api.Kind(ref.Kind), api.KindSecret)
	c.Required(at.Child("name"), ref.Name)
	c.Name(at.Child("name"), ref.Name)
	c.Namespace(at.Child("namespace"), ref.Namespace)
}
