package admission_test

import (
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestSinks(t *testing.T) {
	sink := func(spec string) string { return object(api.KindWebhookSink, "spec: {"+spec+"}") }
	wantRefusals(t, [][2]string{
		{sink("url: 'https://h.invalid'"), "spec.secretRef.name: is required"},
		{sink("secretRef: {name: s}"), "spec.url: is required"},
		{sink("format: slack, url: 'https://h.invalid'"), `spec.format: unknown value "slack"; did you mean "Slack"?`},
		{sink("format: Slack"), "spec.url: is required, unless secretRef"},
		{sink("format: Alertmanager, url: 'https://u:hunter2@h.invalid'"), "spec.url: must not hold a user or password; credentials belong in the Secret"},
		{sink("format: Telegram, url: 'https://h.invalid/hunter2', secretRef: {name: s}"), "spec.url: is not used with the format Telegram"},
		{sink("format: SMTP"), "spec.secretRef.name: is required"},
	})
}
