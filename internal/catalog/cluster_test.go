package catalog_test

import (
	"testing"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestTemplatesSeeTheClassifiedLabelsOfAClusterAPICluster(t *testing.T) {
	for _, c := range []struct {
		imported string
		stored   map[string]string
		want     string
	}{
		{`{}`, map[string]string{api.LabelAgent: "present"}, `{}`},
		{`{"labels":{"a":"1","sveltos-agent":"old"}}`, map[string]string{"a": "1", api.LabelAgent: "present"}, `{"labels":{"a":"1","sveltos-agent":"old"}}`},
		{`{"labels":{"left":"1"}}`, map[string]string{"set": "1", api.LabelAgent: "present"}, `{"labels":{"set":"1"}}`},
	} {
		cluster := &api.Cluster{Status: api.ClusterStatus{ClusterAPI: &api.ClusterAPI{Cluster: []byte(`{"metadata":` + c.imported + `}`)}}}
		cluster.Labels = c.stored
		if got := string(wire.Canonical(catalog.AsMap(catalog.View(cluster))["metadata"])); got != c.want {
			t.Errorf("with %s and %v, templates see %s, want %s", c.imported, c.stored, got, c.want)
		}
	}
}
