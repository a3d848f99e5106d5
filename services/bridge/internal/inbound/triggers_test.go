package inbound

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestWhatSveltosHasGeneratedForATrigger(t *testing.T) {
	labelled := func(cluster string) string {
		return "metadata: {labels: {" + api.LabelEventTrigger + ": t, " + catalog.LabelSourceNamespace + ": ns, " + catalog.LabelSourceName + ": " + cluster + "}}"
	}
	takeOver := func(w *world) {
		for _, key := range []api.Key{web, content} {
			w.stored.Entries[key].Memory = wire.Memory{Generated: &wire.Generated{Trigger: "t", Bridged: true}}
		}
	}
	withdraw := func(w *world) {
		for _, key := range []api.Key{web, content} {
			delete(w.stored.Entries, key)
			w.stored.Notes[key] = wire.Note{Key: key, Withdrawn: true}
		}
	}
	share := func(w *world) { w.scope.Selector, _ = labels.Parse("!sveltos") }
	for name, c := range map[string]struct {
		change func(*world)
		want   string
	}{
		"it comes like any other object":        {func(*world) {}, "put web, put content"},
		"but not once the trigger has it":       {takeOver, ""},
		"nor once the trigger has withdrawn it": {withdraw, ""},
		"a note lasts though nothing needs it":  {func(w *world) { withdraw(w); w.stored.Needs = nil }, ""},
		"and ends with the original":            {func(w *world) { withdraw(w); w.lose(web, true, here); w.lose(content, true, here) }, "drop web slowly, drop content some time"},
		"its deletion is not passed on":         {func(w *world) { takeOver(w); w.lose(web, true, here) }, ""},
		"a user's object may have the name":     {func(w *world) { withdraw(w); w.set(content, "") }, "put content"},
		"a live Sveltos changes nothing":        {func(w *world) { withdraw(w); share(w) }, ""},
		"until it gets the source cluster back": {func(w *world) { withdraw(w); share(w); w.set(web, labelled("theirs")) }, "put web"},
	} {
		t.Run(name, func(t *testing.T) {
			w := inSync()
			w.set(web, labelled("edge"))
			w.set(content, labelled("edge"))
			c.change(w)
			if got := describe(w.difference()); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
