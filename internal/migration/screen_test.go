package migration

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func TestAnOutcomeOfTheFirstReleaseIsScreened(t *testing.T) {
	stored := wire.Outcome{
		State: api.StateFailed, Message: "hunter now", History: []api.Conclusion{{State: api.StateFailed, Message: "hunter before"}},
		DryRun: &wire.DryRunReport{
			Release: &api.ReleaseReport{Action: api.ActionUpdateValues, Message: "hunter in values"},
			Objects: []api.ResourceReport{{Action: api.ActionUpdate, Message: "hunter in a diff"}},
		},
	}
	o, err := decodeOutcome(wire.Canonical(stored))
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Count(o.Withheld, "hunter"); got != 4 {
		t.Errorf("an admin gets %d of 4 texts: %s", got, o.Withheld)
	}
	o.Withheld = ""
	if shown := string(wire.Canonical(o)); strings.Contains(shown, "hunter") {
		t.Errorf("a text is left in %s", shown)
	}
}

func unsentFailure() wire.Outbox {
	failed := contract.UnitNotice{Notice: contract.Notice{Summary: "db failed on c0: hunter"}, Message: "hunter"}
	return wire.Outbox{Notices: []wire.PendingNotice{{ID: "a", Type: contract.TypeUnitFailed, Body: wire.Canonical(failed)}}}
}

func TestAMigratedStoreShowsNoEarlierError(t *testing.T) {
	t.Parallel()
	s, cluster := newOldStore(t, 1), clusterKey(0)
	write(s, wire.ReportSubject(cluster), wire.TypeReport, wire.Report{
		Cluster: cluster, Connection: wire.Connection{Failures: 3, Message: `the kubeconfig is not valid: invalid 'proxy-url' "ftp://me:hunter@proxy"`},
	})
	write(s, wire.OutboxSubject, wire.TypeOutbox, unsentFailure())
	notified := wire.NotifiedPair{Failures: []wire.NotifiedFailure{{Unit: api.UnitID{Feature: api.FeatureHelm, Name: "shop/db"}, Message: "hunter"}}}
	write(s, wire.NotifiedSubject(wire.Partition(cluster)), wire.TypeNotified, wire.Notified{Clusters: map[api.Key]*wire.NotifiedCluster{
		cluster: {Pairs: map[api.Key]wire.NotifiedPair{{Kind: api.KindClusterProfile, Name: "db"}: notified}},
	}})
	s.migrate()

	var stored strings.Builder
	for _, m := range append(s.messages(bus.Notified), s.messages(bus.Outcomes, wire.AllReports)...) {
		stored.Write(m.Data)
	}
	for text, want := range map[string]bool{`"db failed on c0"`: true, "shop/db": true, `"failures":3`: true, "hunter": false} {
		if strings.Contains(stored.String(), text) != want {
			t.Errorf("%s is there: want %t, in %s", text, want, &stored)
		}
	}
}
