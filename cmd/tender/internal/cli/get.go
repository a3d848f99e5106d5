package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/contract"
)

type getFlags struct {
	namespace                       namespaceFlag
	selector                        string
	output                          format
	allNamespaces, watch            bool
	noHeaders, showLabels, optional bool
}

func (a *app) getCommand() *cobra.Command {
	var flags getFlags
	cmd := &cobra.Command{
		Use:   "get KIND [NAME...]",
		Short: "Show objects and their status",
		Long: "Show objects and their status. KIND/NAME and KIND,KIND work too. JSON and YAML show a Secret's data; tables never do.\n\n" +
			"Units are the summaries, with one row for each unit; their names, labels, JSON and YAML are those of the summaries.\n" +
			"With -w, quick changes may collapse into the last, and a deleted object prints as deleted, or with a deletionTimestamp.\n\n" +
			"Kinds:\n" + kindsHelp(),
		Example: "  tender get clusterprofiles\n  tender get units -A -w\n  tender get cs ingress-sveltos-prod -o yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("say what to get: %s", strings.Join(plurals(), ", "))
			}
			targets, err := parseTargets(args)
			err = errors.Join(err, checkSelector(flags.selector))
			switch {
			case err != nil:
				return err
			case flags.watch && len(targets) > 1:
				return errors.New("-w watches one kind or one object")
			}
			return a.withClient(func(c *client.Client) error {
				if flags.watch {
					return a.watch(cmd.Context(), c, targets[0], flags)
				}
				return a.get(cmd.Context(), c, targets, flags)
			})
		},
	}
	flags.namespace.register(cmd)
	flags.output.register(cmd, "json, yaml, name, or wide for more columns and whole messages")
	cmd.Flags().BoolVarP(&flags.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	cmd.Flags().StringVarP(&flags.selector, "selector", "l", "", "label selector")
	cmd.Flags().BoolVarP(&flags.watch, "watch", "w", false, "go on to print each change")
	cmd.Flags().BoolVar(&flags.noHeaders, "no-headers", false, "leave out a table's first line")
	cmd.Flags().BoolVar(&flags.showLabels, "show-labels", false, "add the labels as a table's last column")
	cmd.Flags().BoolVar(&flags.optional, "ignore-not-found", false, "succeed even if a named object does not exist")
	cmd.AddCommand(a.releasesCommand(), a.checkedCommand())
	return cmd
}

func kindsHelp() string {
	var lines []string
	for _, r := range resources() {
		lines = append(lines, "  "+strings.Join(r.names, ", "))
	}
	return strings.Join(lines, "\n")
}

func (f *getFlags) query(t target) contract.ListQuery {
	query := contract.ListQuery{Kind: t.kind, Name: t.name, Selector: f.selector, Brief: f.output.tabular()}
	if !f.allNamespaces {
		query.Namespace = t.key(f.namespace.name()).Namespace
	}
	return query
}

func (f *getFlags) layout(r resource) layout {
	return layout{table: r.table, wide: f.output == formatWide, namespace: f.allNamespaces && r.kind.Namespaced(), labels: f.showLabels}
}

// section is the items of one resource.
type section struct {
	resource
	items []item
}

func (a *app) get(ctx context.Context, c *client.Client, targets []target, flags getFlags) error {
	var sections []section
	var all []item
	var missing error
	for _, t := range targets {
		items, _, err := list(ctx, c, flags.query(t))
		if err != nil {
			return err
		}
		if len(items) == 0 && t.name != "" && !flags.optional {
			missing = errors.Join(missing, notFoundNear(ctx, c, t.key(flags.query(t).Namespace)))
		}
		all = append(all, items...)
		if last := len(sections) - 1; last >= 0 && sections[last].plural() == t.plural() {
			sections[last].items = append(sections[last].items, items...)
		} else if len(items) > 0 {
			sections = append(sections, section{t.resource, items})
		}
	}
	named := targets[0].name != ""
	switch {
	case named && len(all) == 0:
		return missing
	case flags.output.tabular() && len(all) == 0:
		fmt.Fprintln(a.stderr, nothingFound(flags.query(targets[0]).Namespace))
		return nil
	case flags.output.tabular():
		return errors.Join(missing, a.printTables(sections, flags))
	case named && len(targets) == 1 && len(all) == 1:
		return flags.output.print(a.stdout, all[0])
	}
	return errors.Join(missing, flags.output.printList(a.stdout, all))
}

func nothingFound(namespace string) string {
	if namespace == "" {
		return "No resources found."
	}
	return fmt.Sprintf("No resources found in %s namespace. -A looks in all of them.", namespace)
}

func (a *app) printTables(sections []section, flags getFlags) error {
	for i, s := range sections {
		layout := flags.layout(s.resource)
		var lines [][]string
		if !flags.noHeaders {
			lines = append(lines, layout.header())
		}
		for _, each := range s.items {
			rows, err := layout.rows(each, time.Now())
			if err != nil {
				return err
			}
			lines = append(lines, rows...)
		}
		if i > 0 {
			fmt.Fprintln(a.stdout)
		}
		if err := new(aligner).print(a.stdout, lines); err != nil {
			return err
		}
	}
	return nil
}
