package outbound

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestWritesToAProfileThatATriggerHasTakenOver(t *testing.T) {
	withdraw := func(w *world) {
		delete(w.stored.Entries, web)
		w.stored.Notes[web] = wire.Note{Key: web, Withdrawn: true}
	}
	for name, c := range map[string]struct {
		change func(*world)
		want   string
	}{
		"it stays, with its summary":      {func(w *world) { w.probe() }, ""},
		"it shows the status":             {func(w *world) { w.status[web] = object(web, ready) }, "web:Provisioned"},
		"it goes with Tender's":           {withdraw, "web:delete"},
		"but not beside a live Sveltos":   {func(w *world) { withdraw(w); w.scope.Selector = labels.SelectorFromSet(labels.Set{"a": "b"}) }, ""},
		"nor if it has become the user's": {func(w *world) { withdraw(w); w.set(web, "") }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := takenOver()
			w.set(web, "metadata: {labels: {"+api.LabelEventTrigger+": t, "+catalog.LabelSourceName+": edge}}")
			w.stored.Entries[web].Memory = wire.Memory{Generated: &wire.Generated{Trigger: "t", Bridged: true}}
			c.change(w)
			if w.describe() != c.want {
				t.Errorf("got %q, want %q", w.describe(), c.want)
			}
		})
	}
}
