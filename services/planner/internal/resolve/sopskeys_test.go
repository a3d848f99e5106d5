package resolve_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/sops/sopstest"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

func TestATeamsFleetSyncHasNoKeyThatTheTeamLacks(t *testing.T) {
	const secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: %s, labels: {%s: 'true'}}, stringData: {a.agekey: %q}}\n"
	stored := &catalog.Catalog{}
	draft := change.New(stored, time.Now())
	draft.Apply(fmt.Appendf(nil, secret+secret, "fleet-sops", api.LabelSOPSKey, sopstest.NewKey(t).Identity, "shop-sops", api.LabelSOPSKey, sopstest.NewKey(t).Identity), "")
	accepted, verdict := draft.Finish()
	if accepted == nil {
		t.Fatal(verdict.Problems)
	}
	if _, err := stored.Fold(accepted); err != nil {
		t.Fatal(err)
	}
	grant := func(kind api.Kind, namespace string) *api.ObjectGrant {
		return &api.ObjectGrant{Kinds: []api.Kind{kind, api.KindSecret}, Namespaces: []string{namespace}}
	}
	for _, test := range []struct {
		name  string
		grant *api.ObjectGrant
		keys  int
	}{
		{"shop", nil, 2},
		{"shop", grant(api.KindClusterProfile, "shop"), 2},
		{"shop", grant(api.KindProfile, "default"), 2},
		{"shop", grant(api.KindConfigMap, "default"), 1},
		{"shop", grant(api.KindProfile, "shop"), 1},
		{"other", grant(api.KindProfile, "shop"), 0},
	} {
		sync := &api.FleetSync{}
		sync.Namespace, sync.Name, sync.Spec.Objects = "default", test.name, test.grant
		if got := len(resolve.New(stored, nil).SOPSKeysOf(sync).Ring); got != test.keys {
			t.Errorf("%s with the grant %v has %d keys, want %d", test.name, test.grant, got, test.keys)
		}
	}
}
