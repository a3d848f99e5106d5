package admission_test

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/document"
)

func TestIdentityProviders(t *testing.T) {
	const good = `{apiVersion: tender.dev/v1, kind: IdentityProvider, metadata: {name: corp}, spec: {issuer: "https://id.example.com",
  client: {id: tender, gatewayURL: "http://127.0.0.1:8080"}, rules: [{name: ops, claims: {groups: [ops]}, role: admin}]}}`
	for _, c := range [][3]string{
		{"", "", ""},
		{"name: corp", "name: corp.example", "no dot"},
		{"https://id", "http://id", "spec.issuer: must be a URL that begins with https://"},
		{"https://id", "https://ada:VALUE@id", "must have no user"},
		{"127.0.0.1:8080", "tender.example.com", "spec.client.gatewayURL"},
		{`client: {id: tender, gatewayURL: "http://127.0.0.1:8080"}`, "ca: none", "needs a client"},
		{"rules:", "sessionLifetime: 200h, rules:", "from 1m to 168h"},
		{"id: tender", "id: tender, secretRef: {name: corp}", "secretRef.namespace"},
		{"{groups: [ops]}", "{}", "would match everyone"},
		{"[ops]", "[]", "needs a value"},
		{"[ops]", "ops", "groups"},
		{"id.example.com", "token.actions.githubusercontent.com", "would match strangers"},
		{"role: admin", "role: tenant", "rules[0].tenant"},
		{"role: admin", "role: publisher, objects: {kinds: [IdentityProvider]}", "cannot be granted"},
		{"rules: [", "rules: [{name: ops, claims: {sub: [a]}, role: viewer}, ", "the same name"},
	} {
		docs, err := document.Read("corp.yaml", []byte(strings.Replace(good, c[0], c[1], 1)))
		if err == nil {
			_, err = admission.Admit(docs, "")
		}
		if (err == nil) != (c[2] == "") || err != nil && (!strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "VALUE")) {
			t.Errorf("with %s: %v, want %q", c[1], err, c[2])
		}
	}
}
