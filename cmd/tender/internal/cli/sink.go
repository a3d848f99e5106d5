package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (a *app) sinkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sink (test)",
		Short: "Test a WebhookSink, or the notifications of a ClusterHealthCheck",
		Args:  arguments(0, 0),
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.sinkTestCommand())
	return cmd
}

func (a *app) sinkTestCommand() *cobra.Command {
	var query contract.SinkTestQuery
	cmd := &cobra.Command{
		Use:   "test [KIND/]NAME",
		Short: "Send a sample message, and print the service's answer",
		Long: "Have the status service send a sample to a WebhookSink, or to each notification of a ClusterHealthCheck, and print the answers. " +
			"It fails unless every service has taken the sample. Only an admin may run it.",
		Example: "  tender sink test ops-chat\n  tender sink test clusterhealthcheck/production --notification slack",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			query.Name = args[0]
			if kind, name, found := strings.Cut(args[0], "/"); found {
				r, err := findResource(kind)
				if err != nil {
					return err
				}
				query.Kind, query.Name = r.kind, name
			}
			return a.withClient(func(c *client.Client) error {
				test, err := client.Ask(cmd.Context(), c, contract.AskSinkTest, query)
				if err != nil {
					return err
				}
				return a.printSinkTest(test)
			})
		},
	}
	cmd.Flags().StringVar(&query.Notification, "notification", "", "test only this notification of the ClusterHealthCheck")
	return cmd
}

func (a *app) printSinkTest(test contract.SinkTest) (err error) {
	for _, result := range test.Results {
		outcome := "delivered"
		if result.Error != "" {
			outcome, err = "failed: "+result.Error, errors.New("the sample was not delivered everywhere")
		}
		fmt.Fprintf(a.stdout, "%s (%s): %s\n", oneLine(cmp.Or(result.Notification, test.Object.Name)), result.Format, oneLine(outcome))
		if result.Answer != "" {
			fmt.Fprintf(a.stdout, "  answer: %s\n", result.Answer)
		}
	}
	return err
}
