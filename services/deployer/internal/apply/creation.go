package apply

import (
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
)

// Creation is the Diff of an object that does not exist yet.
func Creation(wanted *kube.Object, secrets *redact.Set) string {
	after := unmarked(wanted)
	for _, field := range []string{"data", "stringData"} {
		values, _ := after[field].(map[string]any)
		for key := range values {
			if IsSecret(wanted) {
				values[key] = "***"
			}
		}
	}
	return DiffYAML(secrets.Conceal(nil, after))
}
