package params_test

import (
	"reflect"
	"testing"

	"github.com/tenderfleet/tender/internal/params"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestAURLFillsAQuery(t *testing.T) {
	var got wire.ProgressQuery
	err := params.Decode("change=7&after=3.4&objects=Profile/shop/web&objects=ClusterProfile/cni&clusterSelector=env%3Dprod&skipUnreachable=", &got)
	want := wire.ProgressQuery{
		Freshness:       wire.Freshness{Change: 7, After: wire.Position{Desired: 3, Outcomes: 4}},
		Objects:         []api.Key{{Kind: api.KindProfile, Namespace: "shop", Name: "web"}, {Kind: api.KindClusterProfile, Name: "cni"}},
		ClusterSelector: "env=prod",
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

// Scripts and the dashboard ask with GET, so a field that only JSON can carry would be out of their reach.
func TestAViewersQuestionFitsInAURL(t *testing.T) {
	for _, question := range wire.Questions() {
		fields := 0
		for _, field := range reflect.VisibleFields(question.Query) {
			if tag := field.Tag.Get("json"); tag != "" && tag != "-" {
				fields++
			}
		}
		if got := len(params.Of(question.Query)); got != fields && question.Role != api.RoleAdmin {
			t.Errorf("%s has %d fields, of which a URL carries %d", question.Name, fields, got)
		}
	}
}
