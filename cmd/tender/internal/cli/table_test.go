package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

func TestEveryDeclaredColumnIsAJSONPath(t *testing.T) {
	for _, row := range api.Kinds() {
		for _, column := range row.Columns {
			if cell := declaredCell(column, map[string]any{}, time.Now()); cell != "" {
				t.Errorf("%s of an empty %s: %s", column.Name, row.Kind, cell)
			}
		}
	}
}

func TestDeclaredColumnsShowWhatKubectlWould(t *testing.T) {
	now := time.Now()
	trigger := &api.EventTrigger{Spec: api.EventTriggerSpec{EventSourceName: "orders"}}
	trigger.Name, trigger.CreationTimestamp = "shop", metav1.NewTime(now.Add(-5*time.Hour))
	trigger.Status.Profiles = 3
	trigger.Status.Conditions = []metav1.Condition{{Type: "Other", Status: "True"}, {Type: api.ConditionReady, Status: "False", Reason: "Failed"}}
	table := declaredTable(api.KindEventTrigger.Info().Columns)
	const want = `["NAME" "SOURCE" "READY" "REASON" "PROFILES" "AGE" "MESSAGE+"] [["shop" "orders" "False" "Failed" "3" "5h" ""]]`
	if got := fmt.Sprintf("%q %q", table.headings, table.rows(trigger, now)); got != want {
		t.Errorf("got %s", got)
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
