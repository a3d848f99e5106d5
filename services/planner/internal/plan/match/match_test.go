package match_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan/match"
)

func TestOnlyThePausesThatChangeAreReturned(t *testing.T) {
	var stored catalog.Catalog
	profiles := match.New(&stored)
	web, cluster := api.Key{Kind: api.KindClusterProfile, Name: "web"}, change.ClusterKey("", "a")
	pause := func(scope api.Scope, reason string) func(*change.Draft) {
		return func(d *change.Draft) { d.Pause(contract.PauseRequest{Scope: scope, Reason: reason}, "ann") }
	}
	onWeb, onPair := api.Scope{Profile: web}, api.Scope{Profile: web, Cluster: cluster}
	for _, step := range []struct {
		edit    func(*change.Draft)
		changed api.Scope
		reason  string
	}{
		{pause(onPair, "pair"), onPair, "by ann: pair"},
		{pause(onWeb, "first"), onWeb, "by ann: first"},
		{pause(onWeb, "second"), onWeb, "by ann: second"},
		{func(d *change.Draft) { d.Resume(onWeb) }, onWeb, "by ann: pair"},
	} {
		draft := change.New(&stored, time.Now())
		step.edit(draft)
		accepted, _ := draft.Finish()
		if _, err := stored.Fold(accepted); err != nil {
			t.Fatal(err)
		}
		changed, reason := profiles.UpdatePauses(), profiles.JobPause(web, api.Tenant{}, cluster)
		if !slices.Equal(changed, []api.Scope{step.changed}) || !strings.HasSuffix(reason, step.reason) {
			t.Errorf("%v have changed and the reason is %q, want %v and %q", changed, reason, step.changed, step.reason)
		}
	}
}
