package fold_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

func TestPatterns(t *testing.T) {
	for _, c := range []struct{ cluster, message, want string }{
		{"oslo", "chart not found", "chart not found"},
		{"oslo", `ConfigMap fleet/oslo-values not found in "oslo", unlike oslofjord`, `ConfigMap <cluster>-values not found in "<cluster>", unlike oslofjord`},
		{"c-1", "c-1 is not c-10", "<cluster> is not c-<n>"},
		{"a", `"a" is not a cluster`, `"<cluster>" is not a cluster`},
		{"oslo", `Get "https://10.0.3.7:6443/version?timeout=5s": dial tcp 10.0.3.7:6443: connect: connection refused`, `Get "https://<address>/version?timeout=<n>": dial tcp <address>: connect: connection refused`},
		{"oslo", "dial tcp: lookup AB12.eks.example.com on [fd00::a]:53: no such host", "dial tcp: lookup <address> on <address>: no such host"},
		{"oslo", "dial api.oslo.example:443: i/o timeout after 1m30.5s", "dial <address>: i/o timeout after <n>"},
		{"oslo", "x509: expired: 2026-03-04T12:00:00Z is after 2026-01-01T00:00:00Z", "x509: expired: <n> is after <n>"},
		{"oslo", "Pod web/api-d7f9c8b6d5-xkcdw: 0/3 ready", "Pod web/api-<n>: <n>/<n> ready"},
		{"oslo", "UID ab3e4567-e89b-42d3-a456-426614174000 of apps/v1beta1", "UID <n> of apps/v1beta1"},
	} {
		key := api.Key{Kind: api.KindCluster, Namespace: "fleet", Name: c.cluster}
		if got := fold.New().Pattern(c.message, key); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.message, got, c.want)
		}
	}
}

func TestALongMessageIsCutBetweenCharacters(t *testing.T) {
	if got := fold.New().Pattern(strings.Repeat("語", 1<<20), api.Key{}); len(got) > 1000 || !utf8.ValidString(got) {
		t.Errorf("%d bytes, valid: %t", len(got), utf8.ValidString(got))
	}
}
