package wire_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// A store keeps its messages under these subjects, so they may never change.
func TestSubjectsStayTheSame(t *testing.T) {
	cluster := api.Key{Kind: api.KindCluster, Namespace: "fleet", Name: "eu.prod-1"}
	got := strings.Join([]string{
		wire.PlanSubject("north", cluster), wire.ReportSubject(cluster), wire.ClaimSubject(cluster), wire.EventSubject(contract.TypeApply),
		wire.SegmentSubject(cluster, 3), wire.WorkerSubject("Resources/URL/https://x.invalid/a b"),
	}, "\n")
	const want = `tender.plan.north.56.fleet_eu~prod-1
tender.report.56.fleet_eu~prod-1
tender.claim.56.fleet_eu~prod-1
tender.event.object.apply
tender.record.56.fleet_eu~prod-1.3
tender.worker.Resources_URL_https-__x~invalid_a-b=bec313d95527e840c759635c08842ca8`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestDifferentClustersHaveDifferentValidSubjects(t *testing.T) {
	name := rapid.OneOf(rapid.StringMatching(`[a./_~=*> -]{0,4}`), rapid.StringMatching(`a{90}[ab]`), rapid.String())
	subject := func(name string) string {
		return wire.SegmentSubject(api.Key{Name: name}, 1)
	}
	rapid.Check(t, func(t *rapid.T) {
		a, b := name.Draw(t, "a"), name.Draw(t, "b")
		if s := subject(a); strings.Count(s, ".") != 4 || strings.ContainsAny(s, "*> \t\r\n") || len(s) > 200 || (s == subject(b)) != (a == b) {
			t.Fatalf("%q and %q have the subjects %s and %s", a, b, s, subject(b))
		}
	})
}
