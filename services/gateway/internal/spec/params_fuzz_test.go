package spec_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/gateway/internal/spec"
)

// The gateway passes a query on as JSON.
func FuzzDecodedQueriesCanBePassedOn(f *testing.F) {
	for _, seed := range []string{"kind=Secret&selector=a%3Db&limit=10&after=1.2", "profile=ClusterProfile/a&cluster=SveltosCluster/b/c", "wait=5&until=rollout&skipUnreachable=1&id=&source=s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		for _, question := range contract.Questions() {
			decoded := reflect.New(question.Query).Interface()
			if spec.DecodeParams(query, decoded) != nil {
				continue
			}
			text, err := json.Marshal(decoded)
			if err == nil {
				err = json.Unmarshal(text, reflect.New(question.Query).Interface())
			}
			if err != nil {
				t.Errorf("%s: %s: %v", question.Name, text, err)
			}
		}
	})
}
