package queries_test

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
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

func explain(w *fleettest.World, profile api.Key) contract.Explanation {
	w.T.Helper()
	w.Settle()
	e, err := fleettest.Ask(queries.Explain, contract.ExplanationQuery{Profile: profile, Cluster: fleettest.ClusterKey("prod")}, w.Fleet)
	w.OK(err)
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
		w := fleettest.New(t)
		w.Add("prod")
		profile := fleettest.Object[*api.Profile](fleettest.ProfileKey("app"))
		profile.Spec = spec
		w.Put(profile)
		match := explain(w, fleettest.ProfileKey("app")).Match
		var terms []string
		for _, r := range match.Requirements {
			terms = append(terms, fmt.Sprint([]any{r.Term, r.Met}))
		}
		slices.Sort(terms)
		fleettest.Same(t, strings.TrimSpace(fmt.Sprintf("%t: %s %s", match.Matches, match.Reason, strings.Join(terms, " "))), want)
	}
	w := fleettest.New(t)
	w.Add("prod")
	confined := fleettest.Object[*api.Profile](api.Key{Kind: api.KindProfile, Namespace: "team", Name: "app"})
	confined.Spec.ClusterSelector = selector("name")
	w.Put(confined)
	fleettest.Same(t, explain(w, api.KeyOf(confined)).Match.Reason, "a Profile reaches only its own namespace, team, and the cluster is in fleet")
}

func TestTheChainOfBlockers(t *testing.T) {
	const toCNI = "app Blocked: waits for ClusterProfile dns > dns Blocked: waits for ClusterProfile cni > "
	for name, c := range map[string]struct {
		edit  func(*fleettest.World, *wire.Plan)
		want  string
		retry time.Time
	}{
		"a failure": {
			func(w *fleettest.World, _ *wire.Plan) {
				w.Done("prod", "cni", "crds")
				w.Fail("prod", "cni", "agent", "no room")
			},
			toCNI + "cni/agent Failed: no room", fleettest.Now.Add(time.Minute),
		},
		"work under way": {
			edit: func(w *fleettest.World, _ *wire.Plan) {
				w.Outcome(fleettest.OutcomeOf("prod", "cni", "crds", api.StateProvisioning))
			},
			want: toCNI + "cni/crds Provisioning: ",
		},
		"a failure behind a prerequisite that is done": {
			func(w *fleettest.World, _ *wire.Plan) {
				w.Done("prod", "dns", "d")
				w.Fail("prod", "cni", "crds", "no room")
			},
			"app Blocked: waits for ClusterProfile dns > dns Provisioned: waits for ClusterProfile cni > cni/crds Failed: no room", fleettest.Now.Add(time.Minute),
		},
		"a misspelt prerequisite": {
			edit: func(_ *fleettest.World, p *wire.Plan) { p.Jobs[1].DependsOn = []api.Key{fleettest.ProfileKey("cnni")} },
			want: "app Blocked: waits for ClusterProfile dns > dns Blocked: waits for ClusterProfile cnni, which does not exist > cnni : does not exist; was cni meant?",
		},
		"a paused prerequisite": {edit: func(_ *fleettest.World, p *wire.Plan) { p.Jobs[0].Paused = "paused by ops" }, want: toCNI + "cni Pending: paused by ops"},
		"an unreachable cluster": {
			edit: func(w *fleettest.World, _ *wire.Plan) { w.Report(fleettest.ReportOf("prod", fleettest.Unreachable)) },
			want: "app Pending: the cluster is unreachable: refused",
		},
		"a failure on an unreachable cluster": {
			edit: func(w *fleettest.World, _ *wire.Plan) {
				w.Fail("prod", "app", "a", "EOF")
				w.Report(fleettest.ReportOf("prod", fleettest.Unreachable))
			},
			want: "app/a Failed: EOF >  : the cluster is unreachable: refused",
		},
		"nothing": {edit: func(w *fleettest.World, _ *wire.Plan) { w.Done("prod", "app", "a") }},
	} {
		t.Run(name, func(t *testing.T) {
			w := fleettest.New(t)
			plan := fleettest.PlanOf("prod", w.Job("cni", "crds", "agent"), fleettest.After(w.Job("dns", "d"), "cni"), fleettest.After(w.Job("app", "a"), "dns"))
			w.Add("prod")
			c.edit(w, plan)
			w.Plan(plan)
			e := explain(w, fleettest.ProfileKey("app"))
			var steps []string
			for _, b := range e.Blockers {
				steps = append(steps, fmt.Sprintf("%s %s: %s", strings.TrimSuffix(b.Profile.Name+"/"+b.Unit.Name, "/"), b.State, b.Message))
			}
			fleettest.Same(t, strings.Join(steps, " > "), c.want)
			fleettest.Same(t, e.NextRetry, c.retry)
			fleettest.Same(t, explain(w, fleettest.ProfileKey("cni")).PulledInBy != nil, name != "a misspelt prerequisite")
		})
	}
}

func TestARemovalWaitsForItsDependent(t *testing.T) {
	w := fleettest.New(t)
	dependent := fleettest.Leaving(fleettest.After(w.Job("app", "a"), "db"))
	dependent.AwaitsApprovalSince = 1
	w.Add("prod", fleettest.Leaving(w.Job("db", "d")), dependent)
	w.Done("prod", "db", "d")
	w.Done("prod", "app", "a")
	e := explain(w, fleettest.ProfileKey("db"))
	fleettest.Same(t, []string{e.Blockers[0].Message, e.Blockers[1].Message, e.Match.Reason}, []string{
		"stays while ClusterProfile app depends on it", "its removal is part of a mass removal, and is held until `tender approve`", "the profile is deleted",
	})
}

func TestTheGraphHasPrerequisitesFirst(t *testing.T) {
	w := fleettest.New(t)
	app := fleettest.Object[*api.Profile](fleettest.ProfileKey("app"))
	app.Spec.DependsOn = []string{"zone", "absent"}
	w.Put(app, fleettest.Object[*api.Profile](fleettest.ProfileKey("zone")))
	w.Add("prod", w.Job("zone", "z"), fleettest.Leaving(fleettest.After(w.Job("old", "o"), "zone")))
	w.Done("prod", "old", "o")
	w.Settle()
	nodes := func(cluster api.Key) (lines []string) {
		graph, err := fleettest.Ask(queries.Graph, contract.GraphQuery{Cluster: cluster}, w.Fleet)
		w.OK(err)
		for _, n := range graph.Nodes {
			lines = append(lines, fmt.Sprintln(n.Profile.Name, len(n.DependsOn), n.Clusters.Total, n.Missing, n.Deleted))
		}
		return lines
	}
	all := nodes(api.Key{})
	fleettest.Same(t, all, []string{"absent 0 0 true false\n", "zone 0 1 false false\n", "app 2 0 false false\n", "old 1 1 false true\n"})
	fleettest.Same(t, nodes(fleettest.ClusterKey("prod")), []string{all[1], all[3]})
}
