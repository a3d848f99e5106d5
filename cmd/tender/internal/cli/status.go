package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (a *app) statusCommand() *cobra.Command {
	var namespace namespaceFlag
	var output format
	cmd := &cobra.Command{
		Use:   "status [KIND NAME]",
		Short: "Show the fleet, or one profile, promotion, cluster, group or FleetSync, on one screen",
		Long: "Show the fleet on one screen, with like failures grouped. KIND is profile, promotion, cluster, group or fleetsync.\n\n" +
			"It exits with 0 whatever the fleet's state. `tender wait` is the one for scripts.",
		Example: "  tender status\n  tender status profile ingress\n  tender status promotion dns\n  tender status cluster prod/eu-1\n  tender status group europe -o json",
		Args:    arguments(0, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			what, name, err := parseSubject(args)
			if err := errors.Join(err, output.refuseName()); err != nil {
				return err
			}
			return a.withClient(func(c *client.Client) (err error) {
				if what.word == aPromotion.word {
					return a.promotionStatus(cmd.Context(), c, name, output)
				}
				if what.word == aFleetSync.word {
					return a.fleetSyncStatus(cmd.Context(), c, name, namespace, output)
				}
				var query contract.OverviewQuery
				if output != "" {
					query.Limit = maxOverviewLimit
				}
				if name != "" {
					if query.Of, err = what.find(cmd.Context(), c, name, namespace); err != nil {
						return err
					}
				}
				return show(cmd.Context(), a, c, output, contract.AskOverview, query, func(p *page, overview contract.Overview) {
					p.overview(overview)
					if name == "" {
						p.expiries(readableTokens(cmd.Context(), c))
					}
				})
			})
		},
	}
	namespace.registerOptional(cmd)
	output.register(cmd, "wide, which leaves nothing out, json or yaml")
	return cmd
}

// maxOverviewLimit is the highest limit that the question takes.
const maxOverviewLimit = 1000

// show asks a question, and prints the answer as it is or as a page.
func show[Query, Answer any](ctx context.Context, a *app, c *client.Client, output format, question contract.Question[Query, Answer], query Query, write func(*page, Answer)) error {
	answer, err := client.Ask(ctx, c, question, query)
	switch {
	case err != nil:
		return err
	case !output.tabular():
		return output.printValue(a.stdout, answer)
	}
	p := a.newPage(output == formatWide)
	write(p, answer)
	_, err = io.WriteString(a.stdout, p.String())
	return err
}

func subjects() []noun { return []noun{aProfile, aCluster, aGroup, aPromotion, aFleetSync} }

// parseSubject reads KIND NAME or KIND/NAME into a noun and an argument for its find.
func parseSubject(args []string) (what noun, name string, err error) {
	if len(args) == 0 {
		return what, "", nil
	}
	word, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	var words []string
	for _, n := range subjects() {
		words = append(words, n.word)
		kind, known := n.kindOf(word)
		switch {
		case !known:
		case name == "":
			return n, "", fmt.Errorf("say which %s; `tender status` alone shows the fleet", n.word)
		case strings.TrimSuffix(word, "s") == n.word:
			// "profile" and "cluster" stand for both of their kinds.
			return n, name, nil
		default:
			return noun{n.word, []api.Kind{kind}}, name, nil
		}
	}
	if near := wording.Nearest(word, words); near != "" {
		return what, "", fmt.Errorf("unknown kind %q; did you mean %q?", word, near)
	}
	return what, "", fmt.Errorf("%q is none of profile, promotion, cluster, group and fleetsync; write, for one, `tender status profile NAME`", word)
}
