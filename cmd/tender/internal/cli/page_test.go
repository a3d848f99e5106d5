package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func draw[Answer any](write func(*page, Answer), answer Answer, whole bool) string {
	p := &page{width: 100, wide: whole}
	write(p, answer)
	return p.String()
}

func overviewWith(text string) contract.Overview {
	profile, cluster := api.Key{Kind: api.KindClusterProfile, Name: text}, api.Key{Kind: api.KindCluster, Namespace: "fleet", Name: text}
	o := contract.Overview{Clusters: contract.ClusterCounts{Total: 500, Ready: 288, Failed: 212}}
	finding := contract.Finding{
		Kind: contract.FindingAwaitsApproval, Message: text, ClusterCount: 212, ProfileCount: 1, Profiles: []api.Key{profile},
		Examples: []contract.Example{{Cluster: cluster, Profile: profile, Unit: api.UnitID{Name: text}, Message: text}},
	}
	o.Findings, finding.Kind = append(o.Findings, finding), contract.FindingFailed
	for range 60 {
		o.Findings = append(o.Findings, finding)
		o.Groups = append(o.Groups, contract.GroupOverview{Group: cluster, Phase: contract.PhaseReady})
		o.Profiles = append(o.Profiles, contract.ProfileOverview{Profile: profile, Phase: contract.PhaseFailed, RolledBack: text})
	}
	return o
}

func TestALargeFleetFitsOneScreen(t *testing.T) {
	screen := draw((*page).overview, overviewWith("dns"), false)
	if !strings.HasPrefix(screen, "!! REMOVALS ARE HELD on 212 clusters: dns\n") || strings.Count(screen, "\n") > 40 {
		t.Error(screen)
	}
	for _, want := range []string{"  212 clusters: dns\n", "and 57 other causes", "and 55 more, with no trouble", "and 50 more; -o wide lists them"} {
		if !strings.Contains(screen, want) {
			t.Errorf("no %q in\n%s", want, screen)
		}
	}
}

func TestTextStaysTextInEveryPage(t *testing.T) {
	pages := func(text string) string {
		key := api.Key{Kind: api.KindClusterProfile, Name: text}
		graph := contract.Graph{Nodes: []contract.GraphNode{{ProfileOverview: contract.ProfileOverview{Profile: key, Message: text, RolledBack: text}}}}
		explanation := contract.Explanation{
			Profile: key, Cluster: key, PulledInBy: [][]api.Key{{key}}, Blockers: []contract.Blocker{{Message: text}, {Profile: key, Message: text}},
			Match: contract.Match{Reason: text, Requirements: []contract.Requirement{{Term: text, Value: &text}}},
			Units: []contract.UnitDetail{{History: []api.Conclusion{{Message: text}}, UnitStatus: api.UnitStatus{Name: text, Message: text}, Objects: []api.ObjectID{{Name: text}}}},
		}
		return fmt.Sprint(draw((*page).overview, overviewWith(text), true), draw((*page).explanation, explanation, true),
			draw((*page).tree, graph, true), draw((*page).mermaid, graph, true), draw((*page).dot, graph, true))
	}
	odd := pages("a\nb\r\x1b[2J\u202e%s")
	if strings.Count(odd, "\n") != strings.Count(pages("plain"), "\n") || strings.ContainsAny(odd, "\r\x1b\u202e") || strings.Contains(odd, "%!") {
		t.Errorf("%q", odd)
	}
}

func TestLabelsAreNoSyntax(t *testing.T) {
	graph := contract.Graph{Nodes: []contract.GraphNode{{ProfileOverview: contract.ProfileOverview{Profile: api.Key{Name: `"]<b>&#\`}}, Missing: true}}}
	for want, write := range map[string]func(*page, contract.Graph){
		`n0["#34;#93;#60;b#62;#38;#35;#92;<br>does not exist"]:::failed`: (*page).mermaid,
		`n0 [label="\"]<b>&amp;#\\\ndoes not exist", `:                   (*page).dot,
	} {
		if got := draw(write, graph, true); !strings.Contains(got, want) {
			t.Errorf("no %s in\n%s", want, got)
		}
	}
}
