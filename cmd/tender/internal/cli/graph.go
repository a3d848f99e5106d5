package cli

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (a *app) graphCommand() *cobra.Command {
	var namespace namespaceFlag
	var output string
	drawings := map[string]func(*page, contract.Graph){"tree": (*page).tree, "mermaid": (*page).mermaid, "dot": (*page).dot}
	cmd := &cobra.Command{
		Use:   "graph [CLUSTER]",
		Short: "Print the profiles' dependencies and states as a tree, Mermaid or DOT",
		Long: "Print the profiles' dependencies and states, in the fleet or on one cluster.\n\n" +
			"A tree has each profile above its prerequisites. In Mermaid and DOT an arrow leads from a prerequisite to its dependent.",
		Example: "  tender graph\n  tender graph eu-1\n  tender graph -o dot | dot -Tsvg > fleet.svg",
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			draw, as := drawings[output], format(output)
			switch {
			case output == "tree":
				as = ""
			case draw != nil:
				as = formatWide
			case as != formatJSON && as != formatYAML:
				return fmt.Errorf("-o %q is none of tree, mermaid, dot, json and yaml", output)
			}
			return a.withClient(func(c *client.Client) (err error) {
				var query contract.GraphQuery
				if len(args) > 0 {
					if query.Cluster, err = aCluster.find(cmd.Context(), c, args[0], namespace); err != nil {
						return err
					}
				}
				return show(cmd.Context(), a, c, as, contract.AskGraph, query, draw)
			})
		},
	}
	namespace.registerOptional(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "tree", "tree, mermaid, dot, json or yaml")
	return cmd
}

// nodeState is in words, so that no drawing relies on its colours.
func nodeState(g contract.Graph, n contract.GraphNode) string {
	switch {
	case n.Missing:
		return "does not exist"
	case n.Foreign:
		return "is not yours"
	case g.Cluster != api.Key{} || n.Clusters.Total == 0:
		return joinSome(", ", profileWord(n.ProfileOverview), profileNotes(n.ProfileOverview))
	}
	return joinSome(", ", profileWord(n.ProfileOverview), readyShare(n.ProfileOverview)+" ready", profileNotes(n.ProfileOverview))
}

func (p *page) tree(g contract.Graph) {
	if len(g.Nodes) == 0 {
		p.line(0, "No profiles.")
	}
	nodes, needed, drawn := map[api.Key]contract.GraphNode{}, map[api.Key]bool{}, map[api.Key]bool{}
	for _, n := range g.Nodes {
		nodes[n.Profile] = n
		for _, key := range n.DependsOn {
			needed[key] = true
		}
	}
	var draw func(n contract.GraphNode, branch, stem string)
	draw = func(n contract.GraphNode, branch, stem string) {
		text := joinSome(": ", fmt.Sprintf("%s [%s]", displayName(n.Profile), nodeState(g, n)), n.Message)
		if drawn[n.Profile] && len(n.DependsOn) > 0 {
			text, n.DependsOn = displayName(n.Profile)+" (as above)", nil
		}
		// A deep branch may be wider than the page, so only the words are cut.
		p.lines = append(p.lines, branch+clip(oneLine(text), p.width))
		drawn[n.Profile] = true
		for i, key := range n.DependsOn {
			if i < len(n.DependsOn)-1 {
				draw(nodes[key], stem+"├─ ", stem+"│  ")
			} else {
				draw(nodes[key], stem+"└─ ", stem+"   ")
			}
		}
	}
	for _, n := range g.Nodes {
		if !needed[n.Profile] {
			draw(n, "", "")
		}
	}
}

// nodeStyle is a node's class and colour.
type nodeStyle struct{ class, fill string }

var (
	styleFailed      = nodeStyle{"failed", "#ffd6d6"}
	styleProgressing = nodeStyle{"progressing", "#d9e8ff"}
	styleNotReady    = nodeStyle{"notReady", "#ffeebb"}
	styleReady       = nodeStyle{"ready", "#d7f5dd"}
	styleIdle        = nodeStyle{"idle", "#eeeeee"}
)

func styleOf(n contract.GraphNode) nodeStyle {
	switch {
	case n.Missing, n.Phase == contract.PhaseFailed:
		return styleFailed
	case n.Foreign:
		return styleIdle
	case n.Phase == contract.PhaseProgressing:
		return styleProgressing
	case n.Phase == contract.PhaseNotReady:
		return styleNotReady
	case n.Clusters.Total == n.DryRun:
		return styleIdle
	}
	return styleReady
}

// arrows names nodes by their index, so that no name is ever read as syntax.
func (p *page) arrows(g contract.Graph, form string) {
	places := map[api.Key]int{}
	for i, n := range g.Nodes {
		places[n.Profile] = i
	}
	for i, n := range g.Nodes {
		for _, key := range n.DependsOn {
			p.line(2, form, places[key], i)
		}
	}
}

func (p *page) mermaid(g contract.Graph) {
	p.line(0, "flowchart LR")
	for i, n := range g.Nodes {
		p.line(2, `n%d["%s<br>%s"]:::%s`, i, mermaidText(displayName(n.Profile)), mermaidText(nodeState(g, n)), styleOf(n).class)
	}
	p.arrows(g, "n%d --> n%d")
	for _, each := range []nodeStyle{styleFailed, styleProgressing, styleNotReady, styleReady, styleIdle} {
		p.line(2, "classDef %s fill:%s,color:#000", each.class, each.fill)
	}
}

// mermaidText spells all but plain characters as entities, since a label may hold HTML, Markdown and directives.
func mermaidText(text string) string {
	var out strings.Builder
	for _, r := range oneLine(text) {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -./,", r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}

func (p *page) dot(g contract.Graph) {
	// Graphviz reads entities in a label too.
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;").Replace
	p.line(0, "digraph tender {")
	p.line(2, "rankdir=LR")
	p.line(2, `node [shape=box, style="rounded,filled", fontname="sans-serif"]`)
	for i, n := range g.Nodes {
		p.line(2, `n%d [label="%s\n%s", fillcolor="%s"]`, i, quote(displayName(n.Profile)), quote(oneLine(nodeState(g, n))), styleOf(n).fill)
	}
	p.arrows(g, "n%d -> n%d")
	p.line(0, "}")
}
