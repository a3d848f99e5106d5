package preflight

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestDisarm(t *testing.T) {
	const exclusions = "driftExclusions: [{paths: [/spec/replicas]}]"
	for name, c := range map[string]struct {
		kind             api.Kind
		spec, want, note string
	}{
		"a rollout is not paced":           {api.KindClusterProfile, "maxUpdate: 1", "syncMode: DryRun", ""},
		"OneTime is rehearsed":             {api.KindProfile, "syncMode: OneTime", "syncMode: DryRun", "once more"},
		"Continuous writes excluded paths": {api.KindClusterProfile, exclusions, "syncMode: DryRun", ""},
		"drift detection does not":         {api.KindClusterProfile, "syncMode: ContinuousWithDriftDetection, " + exclusions, "syncMode: DryRun, " + exclusions, ""},
		"a wrong mode is still refused":    {api.KindClusterProfile, "syncMode: Often", "syncMode: Often", ""},
		"a wrong window is still refused":  {api.KindCluster, "activeWindow: {from: never, to: ever}", "activeWindow: {from: never, to: ever}", ""},
		"no token is asked for":            {api.KindCluster, "tokenRequestRenewalOption: {renewTokenRequestInterval: 1h}", "", "token"},
		"a Cluster API pause is lifted":    {api.KindCAPICluster, "paused: true", "paused: false", "is paused"},
		"a trigger's profiles are DryRun":  {api.KindEventTrigger, "eventSourceName: a, sourceClusterSelector: {}", "eventSourceName: a, sourceClusterSelector: {}, syncMode: DryRun", ""},
		"another kind is left alone":       {api.KindBucket, "paused: true", "paused: true", ""},
	} {
		t.Run(name, func(t *testing.T) {
			object := func(spec string) *unstructured.Unstructured {
				var o unstructured.Unstructured
				if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: a}, spec: {%s}}", c.kind.APIVersion(), c.kind, spec), &o); err != nil {
					t.Fatal(err)
				}
				if c.kind.Namespaced() {
					o.SetNamespace("default")
				}
				return &o
			}
			got := object(c.spec)
			notes := strings.Join(makeDryRun(got).notes, "; ")
			if !reflect.DeepEqual(got, object(c.want)) || !strings.Contains(notes, c.note) || (notes == "") != (c.note == "") {
				t.Errorf("got %v and the notes %q; want {%s} and %q", got.Object["spec"], notes, c.want, c.note)
			}
		})
	}
}

func TestTwoProfilesThatWantOneReleaseConflictOnlyOnOneCluster(t *testing.T) {
	found := collector{claimed: map[claim]api.Key{}}
	report := api.ClusterReportStatus{ReleaseReports: []api.ReleaseReport{
		{ChartName: "web", ChartVersion: "1.0.0", Action: api.ActionNone},
		{ChartName: "absent", Action: api.ActionNone},
	}}
	for _, pair := range [][2]string{{"a", "first"}, {"b", "second"}, {"a", "third"}} {
		found.addReport(Finding{Cluster: api.Key{Name: pair[0]}, Profile: api.Key{Name: pair[1]}}, report)
	}
	if c := found.Conflicts; len(c) != 1 || c[0].Profile.Name != "third" || !strings.Contains(c[0].Message, "first") {
		t.Errorf("the conflicts are %+v, want one of third with first", c)
	}
	if found.Adopted != (Adopted{Releases: 2}) || !found.Clear() {
		t.Errorf("got %+v, want two adopted releases and no obstacle", found.Findings)
	}
}

func TestAPromotionIsRehearsedWithItsGatesClosed(t *testing.T) {
	object := func(spec string) *unstructured.Unstructured {
		var o unstructured.Unstructured
		if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: ClusterPromotion, metadata: {name: a}, spec: {%s}}", api.KindClusterPromotion.APIVersion(), spec), &o); err != nil {
			t.Fatal(err)
		}
		return &o
	}
	got := object("onFailure: Rollback, profileSpec: {maxUpdate: 1}, stages: [{name: a, trigger: {auto: {preHealthCheckDeployment: [{kind: ConfigMap, namespace: a, name: job}]}}}, {name: b}]")
	notes := makeDryRun(got).notes
	want := object("profileSpec: {syncMode: DryRun}, stages: [{name: a, trigger: {manual: {}}}, {name: b, trigger: {manual: {}}}]")
	if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(notes, []string{notePromotion}) {
		t.Errorf("got %v and the notes %q; want %v", got.Object["spec"], notes, want.Object["spec"])
	}
}
