package status_test

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func TestWhatTheFirstReleaseStoredShowsNoError(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	cluster := named(api.KindCluster, "prod")
	key := api.KeyOf(cluster)
	s.commit(1, cluster)
	write(s, wire.PlanSubject(api.DefaultShard, key), wire.TypePlan, wire.Plan{Cluster: key})
	s.mark(1)
	write(s, wire.ReportSubject(key), wire.TypeReport, wire.Report{
		Cluster: key, Connection: wire.Connection{Failures: 3, Message: `the kubeconfig is not valid: invalid 'proxy-url' "ftp://me:hunter@proxy"`},
	})
	failed := func(unit string) contract.UnitNotice {
		return contract.UnitNotice{Notice: contract.Notice{Summary: unit + " failed on prod: hunter"}, Message: "hunter"}
	}
	write(s, contract.NoticeSubject(contract.TypeUnitFailed), contract.TypeUnitFailed, failed("sent"))
	write(s, wire.OutboxSubject, wire.TypeOutbox, wire.Outbox{
		After: 1, Notices: []wire.PendingNotice{{ID: "a", Type: contract.TypeUnitFailed, Body: wire.Canonical(failed("unsent"))}},
	})
	notified := wire.NotifiedPair{Failures: []wire.NotifiedFailure{{Unit: api.UnitID{Feature: api.FeatureHelm, Name: "shop/db"}, Message: "hunter"}}}
	write(s, wire.NotifiedSubject(wire.Partition(key)), wire.TypeNotified, wire.Notified{Clusters: map[api.Key]*wire.NotifiedCluster{
		key: {Pairs: map[api.Key]wire.NotifiedPair{{Kind: api.KindClusterProfile, Name: "db"}: notified}},
	}})
	s.startReplica()

	var shown strings.Builder
	for query, count := (contract.NoticesQuery{After: "0"}), 0; count < 4; {
		list, err := client.Ask(t.Context(), s.client, contract.AskNotices, query)
		s.ok(err)
		shown.Write(wire.Canonical(list))
		query.After, count = list.Position, count+len(list.Items)
	}
	clusters, err := s.client.List(t.Context(), contract.ListQuery{Kind: api.KindCluster})
	s.ok(err)
	shown.Write(wire.Canonical(clusters))
	for _, want := range []string{`"sent failed on prod"`, `"unsent failed on prod"`, "which had failed, left prod", "prod went down"} {
		if !strings.Contains(shown.String(), want) {
			t.Errorf("want %s in %s", want, &shown)
		}
	}
	if strings.Contains(shown.String(), "hunter") {
		t.Errorf("an old error is shown: %s", &shown)
	}
}
