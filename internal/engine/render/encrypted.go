package render

import (
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
)

// RefuseEncrypted fails on an object that would put SOPS's text on a cluster in place of a secret.
func RefuseEncrypted(objects ...*kube.Object) error {
	for _, o := range objects {
		if document.SOPSInObject(o.Object) != "" {
			return fault.Lasting(redact.Errorf("%s holds text that %w", kube.IDOf(o), document.ErrEncrypted))
		}
	}
	return nil
}

// refuseEncryptedValues comes before the chart runs, which may turn the text into something that cannot be recognised.
func refuseEncryptedValues(name string, values map[string]any) error {
	if document.SOPSInObject(values) != "" {
		return encrypted(name)
	}
	return nil
}

func encrypted(file string) error {
	return fault.Lasting(redact.Errorf("%s %w", redact.Safe(file), document.ErrEncrypted))
}
