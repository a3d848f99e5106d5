package wire_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func FuzzNamesGiveValidAndDistinctSubjects(f *testing.F) {
	f.Add("a.b", "a~b")
	f.Add("a/b", "a_b")
	f.Add("* >", "")
	f.Add("dev.tender.from.admin.x", strings.Repeat("é", 50))
	f.Fuzz(func(t *testing.T, a, b string) {
		subject := func(name string) string {
			return wire.PlanSubject(api.Shard(name), api.Key{Kind: api.KindCluster, Namespace: "n", Name: "c"})
		}
		if got := subject(a); !server.IsValidPublishSubject(got) || strings.Count(got, ".") != 4 || len(got) > 120 || a != b && got == subject(b) {
			t.Errorf("%q gives %q, and %q gives %q", a, got, b, subject(b))
		}
		sent := wire.EventSubject(contract.Type(a))
		if sender, _ := wire.SenderOf(sent); sender != "" || !server.IsValidPublishSubject(sent) {
			t.Errorf("the type %q goes to %q", a, sent)
		}
	})
}
