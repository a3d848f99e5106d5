package admission_test

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestSets(t *testing.T) {
	set := func(spec string) string { return object(api.KindClusterSet, "spec: {"+spec+"}") }
	trigger := func(spec string) string { return object(api.KindEventTrigger, "spec: {eventSourceName: a, "+spec+"}") }
	admit(t, set("clusterSelector: {matchLabels: {a: b}}, maxReplicas: 1"), object(api.KindSet, "spec: {clusterRefs: [{name: a}]}"),
		profile("setRefs: [a]"), trigger("clusterSetRefs: [a]"))
	wantRefusals(t, [][2]string{
		{set("maxReplicas: -1"), "spec.maxReplicas: must not be negative"},
		{set("clusterRefs: [{name: a}]"), "spec.clusterRefs[0].namespace: is required"},
		{set("clusterSelector: {matchExpressions: [{key: a, operator: Near}]}"), "spec.clusterSelector"},
		{profile("setRefs: [Not_A_Name]"), "spec.setRefs[0]"},
		{trigger(`clusterSetRefs: [""]`), "spec.clusterSetRefs[0]: is required"},
		{trigger("clusterSetRefs: [a], setRefs: [a]"), "spec.setRefs: is a profile's field"},
		{object(api.KindClusterPromotion, "spec: {profileSpec: {setRefs: [a], policyRefs: [{kind: ConfigMap, name: a}]}, stages: [{name: a, clusterSelector: {matchLabels: {a: b}}}]}"),
			"spec.profileSpec.setRefs: is a profile's field"},
	})
}

func TestTheRolloutOrderIsAWholeNumber(t *testing.T) {
	const refusal = "metadata.annotations[" + api.AnnotationRolloutOrder + "]: "
	ordered := func(order string) string {
		return renamed(cluster(""), "name: x, annotations: {"+api.AnnotationRolloutOrder+": '"+order+"'}")
	}
	admit(t, ordered("-3"))
	for _, order := range []string{"first", "", "1.5", "2147483648"} {
		wantRefusals(t, [][2]string{{ordered(order), refusal + `"` + order + `" is not a whole number`}})
	}
	_, err := admission.AdmitMirrored(wire.Mirrored{
		Key:    api.Key{Kind: api.KindCAPICluster, Namespace: "a", Name: "x"},
		Object: []byte(`{"metadata": {"name": "x", "annotations": {"` + api.AnnotationRolloutOrder + `": "first"}}}`),
	})
	if err == nil || !strings.Contains(err.Error(), refusal) {
		t.Errorf("a Cluster API Cluster with no number gives %v", err)
	}
}
