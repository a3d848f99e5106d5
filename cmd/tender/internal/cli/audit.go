package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	auditPage = 1000
	// auditObjects is how many of an entry's objects the table names, unless it is wide.
	auditObjects = 3
)

func (a *app) auditCommand() *cobra.Command {
	var (
		query  contract.AuditQuery
		output format
	)
	cmd := &cobra.Command{
		Use:   "audit [KIND [NAME] | KIND/NAME]",
		Short: "Show who changed or steered what, and when",
		Long:  "Show who changed or steered what, and when, beginning with the newest. It is for admins.",
		Example: "  tender audit --since 24h\n" +
			"  tender audit --by ada@example.com --action promote\n" +
			"  tender audit clusterprofile/web\n" +
			"  tender audit tokens --limit 0 -o json",
		Args: arguments(0, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := errors.Join(output.refuseName(), narrowAudit(&query, args)); err != nil {
				return err
			}
			return a.withClient(func(c *client.Client) error {
				trail, err := readAudit(cmd.Context(), c, query)
				switch {
				case err != nil:
					return err
				case !output.tabular():
					return output.printValue(a.stdout, trail)
				}
				return a.printAudit(trail, output == formatWide)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&query.By, "by", "", "only what this person or token did")
	flags.StringVar((*string)(&query.Action), "action", "", "only this action, such as apply, delete, approve, pause, promote or sign-in")
	flags.StringVarP(&query.Namespace, "namespace", "n", "", "only objects in this namespace")
	flags.Var(momentFlag{&query.Since}, "since", "only from this time on: 24h, 30d, 2026-01-31 or 2026-01-31T08:00:00Z")
	flags.Var(momentFlag{&query.Until}, "until", "only before this time, written in the same way")
	flags.IntVar(&query.Limit, "limit", 100, "the most entries to show, or 0 for all")
	flags.Uint64Var((*uint64)(&query.Continue), "continue", 0, "begin at this change, to get the next page")
	output.register(cmd, "json, yaml or wide")
	return cmd
}

func narrowAudit(query *contract.AuditQuery, args []string) error {
	switch {
	case query.Limit < 0:
		return errors.New("--limit must be 0 or more")
	case len(args) == 0:
		return nil
	}
	targets, err := parseTargets(args)
	if err != nil {
		return err
	}
	if len(targets) != 1 {
		return errors.New("name one kind, or one object")
	}
	key := targets[0].key(query.Namespace)
	query.Kind, query.Namespace, query.Name = key.Kind, key.Namespace, key.Name
	return nil
}

// readAudit asks for page after page, until it has as many entries as the query's limit.
func readAudit(ctx context.Context, c *client.Client, query contract.AuditQuery) (contract.AuditTrail, error) {
	wanted, trail := query.Limit, contract.AuditTrail{Items: []contract.AuditEntry{}}
	for {
		query.Limit = auditPage
		if wanted > 0 {
			query.Limit = min(auditPage, wanted-len(trail.Items))
		}
		page, err := client.Ask(ctx, c, contract.AskAudit, query)
		trail.Items, trail.Continue = append(trail.Items, page.Items...), page.Continue
		if err != nil || page.Continue == 0 || wanted > 0 && len(trail.Items) == wanted {
			return trail, err
		}
		query.Continue = page.Continue
	}
}

func (a *app) printAudit(trail contract.AuditTrail, wide bool) error {
	if len(trail.Items) == 0 {
		fmt.Fprintln(a.stderr, "The audit trail has no such entries.")
		return nil
	}
	rows := [][]string{{"CHANGE", "TIME", "BY", "ACTION", "WHAT"}}
	for _, entry := range trail.Items {
		rows = append(rows, []string{fmt.Sprint(entry.Change), localTime(entry.Time), oneLine(entry.By), string(entry.Action), oneLine(describeEntry(entry, wide))})
	}
	err := new(aligner).print(a.stdout, rows)
	if trail.Continue != 0 {
		fmt.Fprintf(a.stderr, "For older entries, add --continue %d.\n", trail.Continue)
	}
	return err
}

func describeEntry(entry contract.AuditEntry, wide bool) string {
	var objects []string
	for i, result := range entry.Objects {
		if i == auditObjects && !wide {
			objects = append(objects, fmt.Sprintf("and %d more", len(entry.Objects)-i))
			break
		}
		objects = append(objects, fmt.Sprintf("%s %s", result.Object, result.Effect))
	}
	return cmp.Or(joinSome("; ", strings.Join(objects, ", "), entry.Detail), "-")
}

// momentFlag is a time, or how long ago that was.
type momentFlag struct{ value *time.Time }

func (m momentFlag) Set(text string) (err error) {
	*m.value, err = parseMoment(text, time.Now())
	return err
}

func (momentFlag) String() string { return "" }
func (momentFlag) Type() string   { return "time" }

// parseMoment also reads the local times that tables print.
func parseMoment(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if moment, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return moment, nil
		}
	}
	ago, err := model.ParseDuration(text)
	if err != nil {
		return time.Time{}, errors.New("write how long ago, such as 90m, 24h or 30d, or a time, such as 2026-01-31 or 2026-01-31T08:00:00Z")
	}
	return now.Add(-time.Duration(ago)), nil
}
