package admission

import (
	"cmp"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// checkSink also completes the namespace of its Secret.
func checkSink(c *fields.Checker, spec *api.WebhookSinkSpec) {
	at := field.NewPath("spec")
	c.Required(at.Child("url"), spec.URL)
	c.URL(at.Child("url"), spec.URL, "https", "http")
	if address, err := url.Parse(spec.URL); err == nil && address.User != nil {
		c.Refuse(at.Child("url"), "must not hold a user or password; the receiver checks the signature instead")
	}
	for i, pattern := range spec.Types {
		if _, err := contract.NoticeTypes([]string{pattern}); err != nil {
			c.Refuse(at.Child("types").Index(i), "%v", err)
		}
	}
	ref := &spec.SecretRef
	ref.Namespace = cmp.Or(ref.Namespace, metav1.NamespaceDefault)
	c.Required(at.Child("secretRef", "name"), ref.Name)
	c.Name(at.Child("secretRef", "name"), ref.Name)
	c.Namespace(at.Child("secretRef", "namespace"), ref.Namespace)
}
