package outbound

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

func TestWritesToObserversReports(t *testing.T) {
	check := api.Key{Kind: api.KindHealthCheck, Name: "pods"}
	report := api.Key{Kind: api.KindHealthCheckReport, Namespace: "ns", Name: "sveltos--pods--edge"}
	const (
		spec  = "spec: {clusterName: edge, healthCheckName: pods}"
		owned = spec + ", metadata: {labels: {a: b}, ownerReferences: [{apiVersion: lib.projectsveltos.io/v1beta1, kind: HealthCheck, name: pods, uid: u1}]}"
	)
	list := func(w *world, phase api.ReportPhase) {
		w.status[report] = object(report, spec+", metadata: {labels: {a: b}}, status: {phase: "+string(phase)+"}")
	}
	for name, c := range map[string]struct {
		change func(*world)
		want   string
	}{
		"a report is made":                        {func(w *world) { list(w, api.ReportWaiting) }, "create"},
		"Sveltos's stands while none is known":    {func(w *world) { list(w, api.ReportWaiting); w.set(report, spec) }, ""},
		"and is taken over once one is":           {func(w *world) { list(w, api.ReportProcessed); w.set(report, spec) }, "update"},
		"Tender's own says that it does not know": {func(w *world) { list(w, api.ReportWaiting); w.set(report, owned) }, "update"},
		"nothing is written twice":                {func(w *world) { list(w, api.ReportProcessed); w.set(report, owned+", status: {phase: Processed}") }, ""},
		"Tender's own goes with its check":        {func(w *world) { w.set(report, owned) }, "delete"},
		"Sveltos's does not":                      {func(w *world) { w.set(report, spec) }, ""},
		"a check of the command line has none":    {func(w *world) { list(w, api.ReportProcessed); w.stored.Entries[check].Origin = nil }, ""},
		"none is written beside a live Sveltos": {func(w *world) {
			list(w, api.ReportProcessed)
			w.scope.Selector, _ = labels.Parse("!sveltos")
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := takenOver()
			for _, kind := range []api.Kind{check.Kind, report.Kind} {
				w.lists[kind] = management.List{Known: true, Home: management.Home{ID: "here"}, Objects: map[api.Key]*management.Object{}}
			}
			w.set(check, "metadata: {uid: u1}")
			w.stored.Entries[check] = &catalog.Entry{Object: api.New(check.Kind), Memory: wire.Memory{Origin: &wire.Origin{}}}
			c.change(w)
			got := ""
			for _, next := range w.observerReportWrites() {
				switch {
				case next.remove:
					got += "delete"
				case next.live == nil:
					got += "create"
				default:
					got += "update"
				}
			}
			if got != c.want {
				t.Errorf("the writes are %q, want %q", got, c.want)
			}
		})
	}
}
