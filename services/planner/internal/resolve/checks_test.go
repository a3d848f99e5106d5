package resolve_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func withJob(list, ref string) string {
	return "policyRefs: [{kind: ConfigMap, name: own}], " + list + ": [{name: c, featureID: Resources, jobCheck: {jobRef: {" + ref + "}}}]"
}

func TestTheJobOfEachListIsPinned(t *testing.T) {
	for _, list := range []string{wire.PreDeployChecks, wire.ValidateHealths, wire.PreDeleteChecks, wire.PostDeleteChecks} {
		revision := resolved(t, api.KindClusterProfile, withJob(list, "kind: ConfigMap, name: 'smoke-{{ .Cluster.metadata.labels.zone }}'"))
		source := api.Key{Kind: api.KindConfigMap, Namespace: "fleet", Name: "smoke-north"}
		if len(revision.CheckJobs) != 1 || revision.CheckJobs[0].Source != source {
			t.Fatalf("%s: the Jobs are %v", list, revision.CheckJobs)
		}
		if !slices.Contains(revision.Blobs(), revision.CheckJobs[0].Blob) || !slices.Contains(revision.Uses, source) {
			t.Errorf("%s: the revision has the blobs %v, and uses %v", list, revision.Blobs(), revision.Uses)
		}
	}
}

func TestAJobThatCannotBeReadHoldsOnlyItsList(t *testing.T) {
	for ref, want := range map[string]string{
		"kind: ConfigMap, name: none": `check "c": Referenced resource: ConfigMap fleet/none does not exist`,
		"kind: ConfigMap, name: own":  `check "c": ConfigMap fleet/own: the Job in key k has no container`,
		"kind: Secret, name: opaque":  `check "c": Secret fleet/opaque: key k, line 1: expected a map`,
	} {
		for _, list := range []string{wire.ValidateHealths, wire.PreDeleteChecks} {
			units := resolved(t, api.KindClusterProfile, withJob(list, ref)).Units
			if len(units) != 2 || units[0].Hold != nil || units[1].Hold == nil {
				t.Fatalf("%s, %s: the units are %+v", list, ref, units)
			}
			if held := units[1]; held.ID.Name != list || held.Deploys() || !strings.HasPrefix(held.Hold.Message, want) {
				t.Errorf("%s, %s: %s is held with %q", list, ref, held.ID, held.Hold.Message)
			}
		}
	}
}
