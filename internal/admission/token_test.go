package admission_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/pkg/api"
)

func admitToken(t *testing.T, name, spec string) ([]admission.Admitted, error) {
	t.Helper()
	docs, err := document.Read("token.yaml", fmt.Appendf(nil, "{apiVersion: tender.dev/v1, kind: Token, metadata: {name: %s}, spec: {%s}}", name, spec))
	if err != nil {
		t.Fatal(err)
	}
	return admission.Admit(docs, "")
}

func TestTokens(t *testing.T) {
	sum := strings.Repeat("AB", 32)
	publisher := "role: publisher, sha256: " + sum
	admitted, err := admitToken(t, "ci", publisher+", objects: {kinds: [ClusterProfile]}, expires: 2030-01-31T18:00:00+01:00")
	if err != nil || admitted[0].Object.(*api.Token).Spec.SHA256 != strings.ToLower(sum) {
		t.Errorf("got %v, %v; want a token with its sum in lower case", admitted, err)
	}
	for _, c := range []struct{ name, spec, want string }{
		{"admin", publisher, "stands for a part of Tender"},
		{"ci.shop", publisher, "no dot"},
		{strings.Repeat("a", 64), publisher, "63 characters"},
		{"ci", "role: veiwer, sha256: " + sum, `did you mean "viewer"`},
		{"ci", "role: admin, sha256: pasted-secret", "64 hexadecimal digits"},
		{"ci", "role: viewer, eventsPerSecond: 1, sha256: " + sum, "sends no events"},
		{"ci", "role: viewer, objects: {kinds: [Namespace]}, sha256: " + sum, "only for a publisher"},
		{"ci", "role: admin, clusterLabels: [tier], sha256: " + sum, "only for a publisher"},
		{"ci", publisher + ", clusterLabels: ['*']", "not a valid key"},
		{"ci", publisher + ", clusterLabels: [tier=gold]", "not a valid key"},
		{"ci", publisher + ", expires: 90d", "must be a time such as"},
		{"ci", publisher + ", eventsPerSecond: -1", "must be from 1"},
		{"ci", publisher + ", objects: {kinds: [Token]}", "cannot be granted"},
		{"ci", publisher + ", objects: {kinds: [Profile]}", "names none"},
		{"ci", publisher + ", objects: {namespaces: [shop]}", "kinds: is required"},
		{"ci", publisher + ", objects: {kinds: [Profile], namespaces: ['*']}", "not a valid namespace"},
	} {
		if _, err := admitToken(t, c.name, c.spec); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "pasted-secret") {
			t.Errorf("%s {%s}: got %v, want %q", c.name, c.spec, err, c.want)
		}
	}
}
