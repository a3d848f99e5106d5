package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestEveryTableHasACellForEachHeading(t *testing.T) {
	for _, r := range resources() {
		rows := r.table.rows(api.New(r.kind), time.Now())
		if len(rows) != 1 || len(rows[0]) != len(r.table.headings) {
			t.Errorf("%s: %q under %q", r.plural(), rows, r.table.headings)
		}
	}
}

func TestAWatchPrintsOnlyTheUnitThatMoved(t *testing.T) {
	var printed strings.Builder
	w := watcher{app: &app{stdout: &printed}, layout: layout{table: unitTable()}}
	for _, state := range []api.State{api.StateProvisioning, api.StateProvisioning, api.StateFailed} {
		summary := &api.ClusterSummary{TypeMeta: api.KindClusterSummary.TypeMeta()}
		summary.Spec.ClusterName, summary.Spec.Profile = "prod", api.Key{Kind: api.KindClusterProfile, Name: "web"}
		summary.Status.Units = []api.UnitStatus{
			{Feature: api.FeatureHelm, Name: "db/pg", State: api.StateProvisioned}, {Feature: api.FeatureHelm, Name: "web/nginx", State: state},
		}
		if err := w.show([]item{{key: api.KeyOf(summary), json: wire.Canonical(summary)}}); err != nil {
			t.Fatal(err)
		}
	}
	const want = `CLUSTER   PROFILE   FEATURE   UNIT        STATE          HEALTH   AGE   MESSAGE
prod      web       Helm      db/pg       Provisioned    -        -
prod      web       Helm      web/nginx   Provisioning   -        -
prod      web       Helm      web/nginx   Failed         -        -
`
	if printed.String() != want {
		t.Errorf("got\n%s", printed.String())
	}
}
