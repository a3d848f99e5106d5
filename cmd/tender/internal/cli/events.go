package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (a *app) eventsCommand() *cobra.Command {
	var (
		query  contract.NoticesQuery
		output format
		follow bool
	)
	cmd := &cobra.Command{
		Use:     "events",
		Short:   "Show Tender's notices, oldest first",
		Long:    "Show the notices that Tender keeps: failures and recoveries, finished rollouts, repairs, lost clusters and refused changes.",
		Example: "  tender events -f\n  tender events --since 2h --type 'unit.*' -o json",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output != "" && output != formatJSON {
				return errors.New("-o takes only json here")
			}
			if query.Since != "" && !cmd.Flags().Changed("last") {
				query.Last = 0
			}
			return a.withClient(func(c *client.Client) error { return a.showEvents(cmd.Context(), c, query, output, follow) })
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&follow, "follow", "f", false, "go on showing notices as they come; none is missed over a restart of the server")
	flags.StringVar(&query.Since, "since", "", "show all notices since a duration ago (2h), or since a time in RFC 3339")
	flags.IntVar(&query.Last, "last", 50, "show only so many of the newest, up to 1000; 0 shows all")
	flags.StringSliceVar(&query.Types, "type", nil, "show only these types, such as unit.failed or 'cluster.*'; may be repeated")
	output.register(cmd, "json, for one CloudEvent on each line (default: a table)")
	return cmd
}

// showEvents outlasts a restart of the server while it follows, and misses nothing over it.
func (a *app) showEvents(ctx context.Context, c *client.Client, query contract.NoticesQuery, output format, follow bool) error {
	shown := 0
	pace := pacer{stderr: a.stderr}
	for {
		page, err := client.Ask(ctx, c, contract.AskNotices, query)
		if err != nil && (!follow || query.After == "" || errors.Is(err, client.ErrDenied)) {
			return err
		}
		if err == nil {
			for _, notice := range page.Items {
				if err := a.printEvent(notice, output, shown == 0); err != nil {
					return err
				}
				shown++
			}
			query.After, query.Continue = page.Position, page.Continue
			if page.Continue != "" {
				continue
			}
		}
		if !follow && shown == 0 {
			fmt.Fprintln(a.stderr, "No notices found.")
		}
		if !follow || !pace.next(ctx, err) {
			return nil
		}
	}
}

// printEvent has fixed columns, so that lines that come later fit.
func (a *app) printEvent(notice contract.NoticeEvent, output format, first bool) error {
	if output == formatJSON {
		_, err := fmt.Fprintf(a.stdout, "%s\n", wire.Canonical(notice))
		return err
	}
	const line = "%-20s   %-17s   %s\n"
	if first {
		fmt.Fprintf(a.stdout, line, "TIME", "TYPE", "SUMMARY")
	}
	var body contract.Notice
	_ = json.Unmarshal(notice.Data, &body) // A notice without a summary still shows its type.
	_, err := fmt.Fprintf(a.stdout, line, notice.Time.UTC().Format(time.RFC3339), oneLine(notice.Type.Short()), oneLine(body.Summary))
	return err
}
