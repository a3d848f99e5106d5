package inbound

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

func TestAPromotionAndTheProfilesThatSveltosLeft(t *testing.T) {
	const labelled = "metadata: {labels: {" + api.LabelPromotion + ": dns}"
	dns, lab := api.Key{Kind: api.KindClusterPromotion, Name: "dns"}, api.StageProfile("dns", "lab")
	takeOver := func(w *world) {
		w.store(dns, "")
		w.store(lab, "spec: {tier: 1}").Memory = wire.Memory{Staged: &wire.Staged{Promotion: "dns"}}
	}
	unreadable := func(err error) func(*world) {
		return func(w *world) { w.lists[capi.Kind] = management.List{Err: err} }
	}
	for name, c := range map[string]struct {
		change func(*world)
		want   string
	}{
		"they come together":               {func(*world) {}, "put dns-lab, put dns"},
		"the promotion waits for clusters": {unreadable(errors.New("timeout")), "put dns-lab"},
		"but not for forbidden ones":       {unreadable(apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))), "put dns-lab, put dns"},
		"a profile comes only once":        {takeOver, ""},
		"even if the planner drops it":     {func(w *world) { w.store(dns, "") }, ""},
		"its deletion is not passed on":    {func(w *world) { takeOver(w); w.set(lab, deleting) }, ""},
		"a deletion brings no profile in":  {func(w *world) { w.set(dns, deleting) }, ""},
		"nor does the wait for the collector": {func(w *world) {
			w.lose(dns, true, here)
			w.set(lab, labelled+", ownerReferences: [{kind: ClusterPromotion, name: dns}]}")
		}, ""},
		"an orphan is an ordinary profile": {func(w *world) { w.lose(dns, true, here) }, "put dns-lab"},
		"unless the promotions are unread": {func(w *world) { w.lose(dns, false, here) }, ""},
		"a deletion":                       {func(w *world) { takeOver(w); w.set(dns, deleting) }, "drop dns slowly"},
		"a last wish to preserve":          {func(w *world) { takeOver(w); w.set(dns, deleting+", spec: {preserveClusterProfilesOnDelete: true}") }, "put dns"},
	} {
		t.Run(name, func(t *testing.T) {
			w := inSync()
			w.lists[dns.Kind] = management.List{Known: true, Home: here, Objects: map[api.Key]*management.Object{}}
			w.set(dns, "")
			w.set(lab, labelled+"}")
			c.change(w)
			if got := describe(w.difference()); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
