package admission

import (
	"cmp"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// checkSink also completes the namespace of its Secret.
func checkSink(c *fields.Checker, spec *api.WebhookSinkSpec) {
	at := field.NewPath("spec")
	fields.OneOf(c, at.Child("format"), spec.Format, api.FormatCloudEvents, api.FormatSlack, api.FormatTeams, api.FormatDiscord,
		api.FormatWebex, api.FormatTelegram, api.FormatSMTP, api.FormatAlertmanager)
	hasWebhooks := spec.Format != api.FormatTelegram && spec.Format != api.FormatSMTP
	switch {
	case spec.Signed():
		c.Required(at.Child("url"), spec.URL)
	case !hasWebhooks && spec.URL != "":
		c.Refuse(at.Child("url"), "is not used with the format %s, whose settings are all in the Secret", spec.Format)
	case hasWebhooks && spec.URL == "" && spec.SecretRef.Name == "":
		c.Refuse(at.Child("url"), "is required, unless secretRef names a Secret with the address or a token")
	}
	c.URL(at.Child("url"), spec.URL, "https", "http")
	if address, err := url.Parse(spec.URL); err == nil && address.User != nil {
		instead := "credentials belong in the Secret"
		if spec.Signed() {
			instead = "the receiver checks the signature instead"
		}
		c.Refuse(at.Child("url"), "must not hold a user or password; %s", instead)
	}
	for i, pattern := range spec.Types {
		if _, err := contract.NoticeTypes([]string{pattern}); err != nil {
			c.Refuse(at.Child("types").Index(i), "%v", err)
		}
	}
	ref := &spec.SecretRef
	if *ref == (corev1.SecretReference{}) && !spec.Signed() && hasWebhooks {
		return
	}
	ref.Namespace = cmp.Or(ref.Namespace, metav1.NamespaceDefault)
	c.Required(at.Child("secretRef", "name"), ref.Name)
	c.Name(at.Child("secretRef", "name"), ref.Name)
	c.Namespace(at.Child("secretRef", "namespace"), ref.Namespace)
}
