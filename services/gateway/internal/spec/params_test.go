package spec_test

import (
	"reflect"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/gateway/internal/spec"
)

func TestAURLFillsAQuery(t *testing.T) {
	var got contract.ProgressQuery
	err := spec.DecodeParams("change=7&after=3.4&objects=Profile/shop/web&objects=ClusterProfile/cni&clusterSelector=env%3Dprod&skipUnreachable=", &got)
	want := contract.ProgressQuery{
		Freshness:       contract.Freshness{Change: 7, After: contract.Position{Desired: 3, Outcomes: 4}},
		Objects:         []api.Key{{Kind: api.KindProfile, Namespace: "shop", Name: "web"}, {Kind: api.KindClusterProfile, Name: "cni"}},
		ClusterSelector: "env=prod",
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

// Scripts and the dashboard ask with GET, so a field that only JSON can carry would be out of their reach.
func TestAViewersQuestionFitsInAURL(t *testing.T) {
	for _, question := range contract.Questions() {
		fields := 0
		for _, field := range reflect.VisibleFields(question.Query) {
			if tag := field.Tag.Get("json"); tag != "" && tag != "-" {
				fields++
			}
		}
		if got := len(spec.ParamsOf(question.Query)); got != fields && question.Role != api.RoleAdmin {
			t.Errorf("%s has %d fields, of which a URL carries %d", question.Name, fields, got)
		}
	}
}
