package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// A fleet finds the plans that an event touches by its indexes, keeps results, and shares lists of jobs. After each
// event, its plans must be those that a new planner drafts with none of that, and no earlier plan may have been edited.
func TestShortcutsGiveThePlansOfAFreshDraft(t *testing.T) {
	const named = "clusterRefs: [{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, namespace: default, name: a}]"
	targets := []string{
		onProd, named, onProd + ", " + named, "clusterSelector: {matchLabels: {env: prod, zone: east}}",
		"clusterSelector: {matchExpressions: [{key: zone, operator: In, values: [east, west]}]}",
		"clusterSelector: {matchExpressions: [{key: zone, operator: NotIn, values: [east]}]}",
	}
	rapid.Check(t, func(t *rapid.T) {
		w, published := newWorld(t), map[*wire.Plan]string{}
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "choice") }
		anyProfile := func(name string) string {
			document := profile(name, pick(targets...), uses(pick("one", "'{{ .ClusterName }}'")))
			return strings.Replace(document, "kind: ClusterProfile", "kind: "+pick("ClusterProfile", "Profile"), 1)
		}
		t.Repeat(map[string]func(*rapid.T){
			"profiles":       func(*rapid.T) { w.apply(anyProfile(pick("p", "q")), anyProfile(pick("r", "s"))) },
			"delete profile": func(*rapid.T) { w.delete(profile(pick("p", "q", "r", "s"))) },
			"content":        func(*rapid.T) { w.apply(configMap(pick("one", "a"), pick("1", "2"))) },
			"cluster": func(*rapid.T) {
				window := pick("", `activeWindow: {from: "0 11 * * *", to: "0 13 * * *"}`)
				document := cluster(pick("a", "b", "c"), "env: "+pick("prod", "dev")+pick("", ", zone: east", ", zone: west"), window)
				w.apply(strings.Replace(document, "shared", pick("shared", "other"), 1))
			},
			"delete cluster": func(*rapid.T) { w.delete(cluster(pick("a", "b", "c"), "", "")) },
			"secret": func(*rapid.T) {
				w.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {kubeconfig: %s}}", pick("shared", "other"), pick("old", "new")))
			},
			"time": func(*rapid.T) {
				w.now = w.now.Add(12 * time.Hour)
				w.replan(0)
			},
			"": func(*rapid.T) {
				for _, p := range w.plans {
					w.expectMatchingProfiles(p)
					if published[p] == "" {
						published[p] = string(wire.Canonical(p))
					}
				}
				fleet, resolver := w.fleet, w.resolver
				w.restart()
				w.expectUpdates(0)
				w.fleet, w.resolver = fleet, resolver
			},
		})
		for p, was := range published {
			if is := string(wire.Canonical(p)); is != was {
				t.Fatalf("a published plan was edited from\n%s to\n%s", was, is)
			}
		}
	})
}

// expectMatchingProfiles tests every profile against a cluster. It is for profiles without prerequisites.
func (w *world) expectMatchingProfiles(p *wire.Plan) {
	w.t.Helper()
	if p.Gone {
		return
	}
	for key, entry := range w.stored.All(api.KindClusterProfile, api.KindProfile) {
		matches := catalog.NewProfile(entry).Matches(p.Cluster, w.stored.Get(p.Cluster).Object)
		if stays := slices.ContainsFunc(p.Jobs, func(job wire.Job) bool { return job.Profile == key && !job.IsLeaving() }); stays != matches {
			w.t.Fatalf("%s matches %s: %v, and the jobs are %s", key, p.Cluster, matches, w.jobs(p.Cluster.Name))
		}
	}
}
