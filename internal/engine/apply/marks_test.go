package apply

import (
	"encoding/json"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/engine/kube"
)

// A write gives a whole object and a watch only its metadata, and any difference between their sums is taken for drift.
func TestFieldsAreTheSameInAWholeObjectAndInItsMetadata(t *testing.T) {
	const text = `{"apiVersion":"v1","kind":"Service","metadata":{"managedFields":[
		{"manager":"helm","operation":"Apply","fieldsV1":{"f:spec":{"f:type":{},"f:ports":{"k:{\"name\":\"<é>\"}":{"f:port":{},".":{}}}}}},
		{"manager":"helm","operation":"Update","fieldsV1":{"f:metadata":{}}},
		{"manager":"helm","operation":"Update","subresource":"status","fieldsV1":{"f:status":{}}},
		{"manager":"helm","operation":"Update"},
		{"manager":"other","operation":"Update","fieldsV1":{"f:spec":{}}}]}}`
	var whole kube.Object
	var head metav1.PartialObjectMetadata
	for _, into := range []any{&whole, &head} {
		if err := json.Unmarshal([]byte(text), into); err != nil {
			t.Fatal(err)
		}
	}
	sums := map[string]bool{}
	for _, manager := range []string{ManagerHelm, "other", "absent"} {
		sum := Fields(&whole, manager)
		if want := Fields(&head, manager); sum != want || sums[sum] {
			t.Errorf("%s has %s, and in the metadata %s; others have %v", manager, sum, want, sums)
		}
		sums[sum] = true
	}
}
