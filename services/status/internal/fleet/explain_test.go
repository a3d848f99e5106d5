package fleet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (w *world) explain(profile api.Key) contract.Explanation {
	w.t.Helper()
	w.assess()
	e, err := w.Explain(contract.ExplanationQuery{Profile: profile, Cluster: clusterKey("prod")})
	w.ok(err)
	return e
}

func TestWhyAProfileMatches(t *testing.T) {
	selector := func(text string) *metav1.LabelSelector {
		parsed, _ := metav1.ParseToLabelSelector(text)
		return parsed
	}
	ref := func(name string) []corev1.ObjectReference {
		return []corev1.ObjectReference{{Kind: string(api.KindCluster), Namespace: "fleet", Name: name}}
	}
	for want, spec := range map[string]api.ProfileSpec{
		"true: the cluster's labels meet its clusterSelector [!zone true] [name=prod true]":             {ClusterSelector: selector("name=prod,!zone")},
		"false: the cluster's labels fail 1 of 2 terms of its clusterSelector [name true] [zone false]": {ClusterSelector: selector("name,zone")},
		"true: its clusterRefs name the cluster [zone false]":                                           {ClusterSelector: selector("zone"), ClusterRefs: ref("prod")},
		"false: its clusterSelector is empty, which matches no cluster":                                 {ClusterSelector: selector("")},
		"false: it has no clusterSelector, and its clusterRefs name other clusters":                     {ClusterRefs: ref("test")},
	} {
		w := newWorld(t)
		w.add("prod")
		profile := object[*api.Profile](profileKey("app"))
		profile.Spec = spec
		w.put(profile)
		match := w.explain(profileKey("app")).Match
		var terms []string
		for _, r := range match.Requirements {
			terms = append(terms, fmt.Sprint([]any{r.Term, r.Met}))
		}
		slices.Sort(terms)
		same(t, strings.TrimSpace(fmt.Sprintf("%t: %s %s", match.Matches, match.Reason, strings.Join(terms, " "))), want)
	}
	w := newWorld(t)
	w.add("prod")
	confined := object[*api.Profile](api.Key{Kind: api.KindProfile, Namespace: "team", Name: "app"})
	confined.Spec.ClusterSelector = selector("name")
	w.put(confined)
	same(t, w.explain(api.KeyOf(confined)).Match.Reason, "a Profile reaches only its own namespace, team, and the cluster is in fleet")
}

func TestTheChainOfBlockers(t *testing.T) {
	const toCNI = "app Blocked: waits for ClusterProfile dns > dns Blocked: waits for ClusterProfile cni > "
	for name, c := range map[string]struct {
		edit  func(*world, *wire.Plan)
		want  string
		retry time.Time
	}{
		"a failure": {
			func(w *world, _ *wire.Plan) { w.done("prod", "cni", "crds"); w.fail("prod", "cni", "agent", "no room") },
			toCNI + "cni/agent Failed: no room", now.Add(time.Minute),
		},
		"work under way": {
			edit: func(w *world, _ *wire.Plan) { w.Outcome(outcomeOf("prod", "cni", "crds", api.StateProvisioning)) },
			want: toCNI + "cni/crds Provisioning: ",
		},
		"a failure behind a prerequisite that is done": {
			func(w *world, _ *wire.Plan) { w.done("prod", "dns", "d"); w.fail("prod", "cni", "crds", "no room") },
			"app Blocked: waits for ClusterProfile dns > dns Provisioned: waits for ClusterProfile cni > cni/crds Failed: no room", now.Add(time.Minute),
		},
		"a misspelt prerequisite": {
			edit: func(_ *world, p *wire.Plan) { p.Jobs[1].DependsOn = []api.Key{profileKey("cnni")} },
			want: "app Blocked: waits for ClusterProfile dns > dns Blocked: waits for ClusterProfile cnni, which does not exist > cnni : does not exist; was cni meant?",
		},
		"a paused prerequisite": {edit: func(_ *world, p *wire.Plan) { p.Jobs[0].Paused = "paused by ops" }, want: toCNI + "cni Pending: paused by ops"},
		"an unreachable cluster": {
			edit: func(w *world, _ *wire.Plan) { w.Report(reportOf("prod", unreachable)) },
			want: "app Pending: the cluster is unreachable: refused",
		},
		"a failure on an unreachable cluster": {
			edit: func(w *world, _ *wire.Plan) {
				w.fail("prod", "app", "a", "EOF")
				w.Report(reportOf("prod", unreachable))
			},
			want: "app/a Failed: EOF >  : the cluster is unreachable: refused",
		},
		"nothing": {edit: func(w *world, _ *wire.Plan) { w.done("prod", "app", "a") }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			plan := planOf("prod", w.job("cni", "crds", "agent"), after(w.job("dns", "d"), "cni"), after(w.job("app", "a"), "dns"))
			w.add("prod")
			c.edit(w, plan)
			w.Plan(plan)
			e := w.explain(profileKey("app"))
			var steps []string
			for _, b := range e.Blockers {
				steps = append(steps, fmt.Sprintf("%s %s: %s", strings.TrimSuffix(b.Profile.Name+"/"+b.Unit.Name, "/"), b.State, b.Message))
			}
			same(t, strings.Join(steps, " > "), c.want)
			same(t, e.NextRetry, c.retry)
			same(t, w.explain(profileKey("cni")).PulledInBy != nil, name != "a misspelt prerequisite")
		})
	}
}

func TestARemovalWaitsForItsDependent(t *testing.T) {
	w := newWorld(t)
	dependent := leaving(after(w.job("app", "a"), "db"))
	dependent.AwaitsApprovalSince = 1
	w.add("prod", leaving(w.job("db", "d")), dependent)
	w.done("prod", "db", "d")
	w.done("prod", "app", "a")
	e := w.explain(profileKey("db"))
	same(t, []string{e.Blockers[0].Message, e.Blockers[1].Message, e.Match.Reason}, []string{
		"stays while ClusterProfile app depends on it", "its removal is part of a mass removal, and is held until `tender approve`", "the profile is deleted",
	})
}

func TestTheGraphHasPrerequisitesFirst(t *testing.T) {
	w := newWorld(t)
	app := object[*api.Profile](profileKey("app"))
	app.Spec.DependsOn = []string{"zone", "absent"}
	w.put(app, object[*api.Profile](profileKey("zone")))
	w.add("prod", w.job("zone", "z"), leaving(after(w.job("old", "o"), "zone")))
	w.done("prod", "old", "o")
	w.assess()
	nodes := func(cluster api.Key) (lines []string) {
		graph, err := w.Graph(contract.GraphQuery{Cluster: cluster})
		w.ok(err)
		for _, n := range graph.Nodes {
			lines = append(lines, fmt.Sprintln(n.Profile.Name, len(n.DependsOn), n.Clusters.Total, n.Missing, n.Deleted))
		}
		return lines
	}
	all := nodes(api.Key{})
	same(t, all, []string{"absent 0 0 true false\n", "zone 0 1 false false\n", "app 2 0 false false\n", "old 1 1 false true\n"})
	same(t, nodes(clusterKey("prod")), []string{all[1], all[3]})
}
