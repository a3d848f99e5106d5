package resolve_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// pins has every source but those whose request says "slow" or "broken".
type pins struct{}

func (pins) Want(want resolve.Want) *wire.Source {
	switch request := string(wire.Canonical(want)); {
	case strings.Contains(request, "slow"):
		return nil
	case strings.Contains(request, "broken"):
		return &wire.Source{Failure: "status 500", Blob: "earlier"}
	}
	return &wire.Source{Revision: "1.0.0", Blob: "pinned"}
}

func (pins) Tree(api.Digest) (archive.Tree, error) {
	return archive.NewTree([]archive.File{
		{Path: "values/common.yaml", Data: []byte("a: 1")}, {Path: "values/a.yaml", Data: []byte("a: 2")}, {Path: "large.yaml", Data: make([]byte, limits.DataBytes+1)},
	}), nil
}

const objects = `
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: repo, namespace: addons}, spec: {url: "https://git.invalid/repo"}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: down, namespace: addons}, spec: {url: "https://git.invalid/broken"}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: late, namespace: addons}, spec: {url: "oci://oci.invalid/slow"}}
---
{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: a, namespace: fleet, labels: {zone: north}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: own, namespace: fleet}, data: {k: "a: 1"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: shared, namespace: addons, annotations: {projectsveltos.io/template: ok}}, data: {k: v}}
---
{apiVersion: v1, kind: Secret, metadata: {name: opaque, namespace: fleet}, stringData: {k: v}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: smoke-north, namespace: fleet}, data: {k: "spec: {template: {spec: {containers: [{}]}}}"}}
`

func resolved(t *testing.T, kind api.Kind, spec string) *wire.Revision {
	t.Helper()
	key := api.Key{Kind: kind, Name: "p"}
	if kind == api.KindProfile {
		key.Namespace = "fleet"
	}
	var stored catalog.Catalog
	draft := change.New(&stored, time.Now())
	draft.Apply(fmt.Appendf(nil, "%s---\n{apiVersion: %s, kind: %s, metadata: {name: p, namespace: %q}, spec: {%s}}", objects, kind.APIVersion(), kind, key.Namespace, spec), "")
	accepted, verdict := draft.Finish()
	if accepted == nil {
		t.Fatal(verdict.Problems)
	}
	if _, err := stored.Fold(accepted); err != nil {
		t.Fatal(err)
	}
	resolver := resolve.New(&stored, pins{})
	cluster := catalog.Lookup[*api.Cluster](&stored, api.Key{Kind: api.KindCluster, Namespace: "fleet", Name: "a"})
	result := resolver.Use(api.KeyOf(cluster)).Resolve(key, &catalog.Lookup[*api.Profile](&stored, key).Spec, cluster)
	revision := new(wire.Revision)
	if err := json.Unmarshal(resolver.TakeBlobs()[result.Revision], revision); err != nil {
		t.Fatal(err)
	}
	if held := slices.ContainsFunc(revision.Units, func(u wire.Unit) bool { return u.Hold != nil }); held == result.Complete {
		t.Errorf("Complete is %v", result.Complete)
	}
	return revision
}

func chart(name, release, rest string) string {
	return fmt.Sprintf("{repositoryURL: 'https://user:pass@charts.invalid', repositoryName: r, chartName: %s, chartVersion: 1.0.0, releaseNamespace: web, releaseName: %q, %s}", name, release, rest)
}

func TestUnits(t *testing.T) {
	for name, c := range map[string]struct {
		kind       api.Kind
		spec, want string
	}{
		"the cluster's namespace is the default": {spec: "policyRefs: [{kind: ConfigMap, name: own}]", want: "ConfigMap/fleet/own"},
		"a template":                             {spec: "policyRefs: [{kind: ConfigMap, namespace: addons, name: shared}]", want: "ConfigMap/addons/shared templated"},
		"a missing reference holds only its unit": {
			spec: "policyRefs: [{kind: ConfigMap, name: none}, {kind: ConfigMap, name: own}]",
			want: "ConfigMap/fleet/none Failed: Referenced resource: ConfigMap fleet/none does not exist | ConfigMap/fleet/own",
		},
		"an optional one is empty": {spec: "policyRefs: [{kind: ConfigMap, name: none, optional: true}]", want: "ConfigMap/fleet/none"},
		"a Secret of the wrong type is never empty": {
			spec: "policyRefs: [{kind: Secret, name: opaque, optional: true}]",
			want: "Secret/fleet/opaque Failed: Secret fleet/opaque has type Opaque, and a profile may read it only with type " + api.SecretTypeProfile,
		},
		"a Profile reads its own namespace": {
			kind: api.KindProfile, spec: "helmCharts: [" + chart("c", "app", "valuesFrom: [{kind: ConfigMap, namespace: addons, name: shared}]") + "]",
			want: "web/app Failed: Referenced resource: ConfigMap fleet/shared does not exist",
		},
		"a templated release name": {spec: "helmCharts: [" + chart("c", "app-{{ .Cluster.metadata.labels.zone }}", "") + "]", want: "web/app-north"},
		"one release twice": {
			spec: "helmCharts: [" + chart("c", "a", "") + ", " + chart("c", "{{ .Cluster.metadata.name }}", "") + "]",
			want: "web/a | web/a#2 Failed: the release web/a is listed twice",
		},
		"a name that Helm refuses": {
			spec: "helmCharts: [" + chart("c", "{{ .Cluster.kind }}", "") + "]",
			want: `helmCharts[0] unnamed Failed: releaseName renders as "SveltosCluster", which is not a name that Helm allows`,
		},
		"charts that are not at hand": {
			spec: "helmCharts: [" + chart("r/slow", "a", "") + ", " + chart("broken", "b", "") + "]",
			want: "web/a Pending: fetching chart slow 1.0.0 from https://charts.invalid | web/b Failed: cannot fetch chart broken 1.0.0 from https://charts.invalid: status 500",
		},
		"an optional address that fails prunes nothing": {
			spec: "policyRefs: [{remoteURL: {url: 'https://x.invalid/broken?token=t'}, optional: true}]",
			want: "URL/https://x.invalid/broken Provisioned: optional, and left as it is: cannot fetch https://x.invalid/broken: status 500",
		},
		"checks stand around their own feature": {
			spec: "policyRefs: [{kind: ConfigMap, name: own}], preDeployChecks: [{name: c, featureID: Resources, version: v1, kind: Pod}], " +
				"validateHealths: [{name: c, featureID: Resources, version: v1, kind: Pod}, {name: d, featureID: Helm, version: v1, kind: Pod}]",
			want: "preDeployChecks | ConfigMap/fleet/own | validateHealths",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.kind == "" {
				c.kind = api.KindClusterProfile
			}
			var units []string
			for _, u := range resolved(t, c.kind, c.spec).Units {
				text := u.ID.Name
				if u.Templated {
					text += " templated"
				}
				if u.Hold != nil && u.Hold.Unnamed {
					text += " unnamed"
				}
				if u.Hold != nil {
					text += fmt.Sprintf(" %s: %s", u.Hold.State, u.Hold.Message)
				}
				units = append(units, text)
			}
			if got := strings.Join(units, " | "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

// A release that changes these has every deployer render every unit again, and retry what had failed for good.
func TestDigestsStayTheSameFromReleaseToRelease(t *testing.T) {
	spec := "helmCharts: [" + chart("c", "app-{{ .Cluster.metadata.name }}", "values: 'a: 1', valuesFrom: [{kind: ConfigMap, name: own}], options: {wait: true}") + "], " +
		"policyRefs: [{kind: ConfigMap, name: own}], kustomizationRefs: [{kind: ConfigMap, name: own, path: ./base/, values: {a: b}}], extraLabels: {a: b}"
	want := []api.Digest{"79f6135c1781e56f", "497ae9d72793de78", "11bf8f26a20697f2"}
	for _, beside := range []string{"", ", continueOnError: true, syncMode: ContinuousWithDriftDetection, maxConsecutiveFailures: 3, dependsOn: [x]"} {
		var got []api.Digest
		for _, u := range resolved(t, api.KindClusterProfile, spec+beside).Units {
			got = append(got, u.Digest[:16])
		}
		if !slices.Equal(got, want) {
			t.Errorf("with %q the digests are %v, want %v", beside, got, want)
		}
	}
}
