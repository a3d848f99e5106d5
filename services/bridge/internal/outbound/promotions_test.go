package outbound

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

func TestWritesOfAPromotion(t *testing.T) {
	const held, stages = "metadata: {finalizers: [" + finalizer + "]}, ", "spec: {stages: [{name: lab}]}"
	dns, lab := api.Key{Kind: api.KindClusterPromotion, Name: "dns"}, api.StageProfile("dns", "lab")
	edit := func(w *world) { w.stored.Entries[lab].Object.(*api.Profile).Spec.ContinueOnError = true }
	share := func(w *world) { w.scope.Selector = labels.SelectorFromSet(labels.Set{"a": "b"}) }
	deleted := func(w *world) {
		w.set(dns, beingDeleted+", "+stages)
		delete(w.stored.Entries, dns)
		delete(w.stored.Entries, lab)
	}
	for name, c := range map[string]struct {
		change func(*world)
		want   string
	}{
		"a takeover leaves the profile as it is": {func(*world) {}, ""},
		"a finalizer":                            {func(w *world) { w.set(dns, stages) }, "dns:update"},
		"both get their status":                  {func(w *world) { w.status[dns], w.status[lab] = object(dns, ready), object(lab, ready) }, "dns-lab:Provisioned dns:Provisioned"},
		"the profile follows its stage":          {edit, "dns-lab:update"},
		"but not beside a live Sveltos":          {func(w *world) { edit(w); share(w) }, ""},
		"the stage is not reached":               {func(w *world) { delete(w.stored.Entries, lab) }, ""},
		"the stage is removed":                   {func(w *world) { delete(w.stored.Entries, lab); w.set(dns, held) }, "dns-lab:delete"},
		"a deletion is not sent yet":             {func(w *world) { w.set(dns, beingDeleted+", "+stages) }, "dns:Removing"},
		"a deletion takes the profile along":     {deleted, "dns-lab:delete dns:Removing"},
		"unless it is to be preserved":           {func(w *world) { deleted(w); w.set(dns, beingDeleted+", spec: {preserveClusterProfilesOnDelete: true}") }, "dns:update"},
		"a withdrawal is under way": {func(w *world) {
			deleted(w)
			delete(w.lists[lab.Kind].Objects, lab)
			w.deployed = map[api.Key]bool{lab: true}
		}, "dns:Removing"},
		"a withdrawal is over": {func(w *world) { deleted(w); delete(w.lists[lab.Kind].Objects, lab) }, "dns:update"},
	} {
		t.Run(name, func(t *testing.T) {
			w := takenOver()
			w.lists[dns.Kind] = management.List{Known: true, Home: management.Home{ID: "here"}, Objects: map[api.Key]*management.Object{}}
			w.set(dns, held+stages)
			w.set(lab, "metadata: {labels: {"+api.LabelPromotion+": dns}}, spec: {}")
			w.stored.Entries[dns] = &catalog.Entry{Object: api.New(dns.Kind), Memory: wire.Memory{Origin: &wire.Origin{Content: w.lists.Get(dns).Content}}}
			w.stored.Entries[lab] = &catalog.Entry{Object: api.New(lab.Kind), Memory: wire.Memory{Staged: &wire.Staged{Promotion: dns.Name}}}
			c.change(w)
			if w.describe() != c.want {
				t.Errorf("got %q, want %q", w.describe(), c.want)
			}
		})
	}
}
