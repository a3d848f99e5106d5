package inbound

import (
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

func TestReportsGoOnlyWithAFirstImport(t *testing.T) {
	gpu := api.Key{Kind: api.KindClassifier, Name: "gpu"}
	report := api.Key{Kind: api.KindClassifierReport, Namespace: edge.Namespace, Name: "report"}
	const managed = "[{SveltosCluster ns/edge Classifier gpu [hardware]}]"
	unread := func(err error) func(*world) {
		return func(w *world) {
			delete(w.stored.Entries, gpu)
			w.reports[report.Kind] = management.List{Err: err}
		}
	}
	for name, c := range map[string]struct {
		change func(*world)
		want   string
	}{
		"a new classifier":     {func(w *world) { delete(w.stored.Entries, gpu) }, "put gpu " + managed},
		"a new cluster":        {func(w *world) { delete(w.stored.Entries, edge) }, "put edge " + managed},
		"an edit":              {func(w *world) { w.set(edge, "metadata: {labels: {hardware: gpu}}") }, "put edge []"},
		"reports fail to come": {unread(errors.New("timeout")), " []"},
		"reports are denied":   {unread(apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))), "put gpu []"},
	} {
		t.Run(name, func(t *testing.T) {
			w := inSync()
			w.lists[gpu.Kind] = management.List{Known: true, Home: here, Objects: map[api.Key]*management.Object{}}
			w.set(gpu, "")
			w.store(gpu, "")
			w.reports = management.Lists{report.Kind: {Known: true, Objects: map[api.Key]*management.Object{
				report: object(report, "spec: {clusterName: edge, clusterType: Sveltos, classifierName: gpu}, status: {managedLabels: [hardware]}"),
			}}}
			c.change(w)
			steps := w.difference()
			if got := describe(steps) + " " + fmt.Sprint(w.managedLabels(steps)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestARenameWaitsWholeForItsNewClassifier(t *testing.T) {
	old, renamed := api.Key{Kind: api.KindClassifier, Name: "old"}, api.Key{Kind: api.KindClassifier, Name: "new"}
	w := inSync()
	w.lists[old.Kind] = management.List{Known: true, Home: here, Objects: map[api.Key]*management.Object{}}
	w.set(old, "")
	w.store(old, "")
	delete(w.lists[old.Kind].Objects, old)
	w.set(renamed, "")
	w.reports = management.Lists{api.KindClassifierReport: {Err: errors.New("timeout")}}
	if got := describe(w.sendable(w.difference())); got != "" {
		t.Errorf("while the reports are unread, the bridge sends %q", got)
	}
	w.reports = management.Lists{api.KindClassifierReport: {Known: true}}
	if got := w.sendable(w.difference()); len(got) != 2 {
		t.Errorf("then it sends %q, want the new classifier and the old one's deletion", describe(got))
	}
}
