package cli

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (a *app) workersCommand() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:   "workers",
		Short: "List the workers and shards, with their clusters and backlog",
		Long:  "List the live workers, and the shards that have a worker or a cluster. The backlog counts the units that are not done.",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := output.refuseName(); err != nil {
				return err
			}
			return a.withClient(func(c *client.Client) error {
				workers, err := c.Workers(cmd.Context())
				switch {
				case err != nil:
					return err
				case output.tabular():
					return a.printWorkers(workers, time.Now())
				}
				return output.printValue(a.stdout, workers)
			})
		},
	}
	output.register(cmd, "json or yaml (default: tables)")
	return cmd
}

func (a *app) printWorkers(workers contract.Workers, now time.Time) error {
	rows := [][]string{{"WORKER", "SHARD", "STATE", "CLUSTERS", "BACKLOG", "AGE"}}
	for _, w := range workers.Items {
		state := "Serving"
		if w.Draining {
			state = "Draining"
		}
		rows = append(rows, []string{
			oneLine(string(w.Name)), oneLine(string(w.Shard)), state, strconv.Itoa(w.Clusters), strconv.Itoa(w.Backlog), age(metav1.NewTime(w.Joined), now),
		})
	}
	if err := new(aligner).print(a.stdout, rows); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout)
	rows = [][]string{{"SHARD", "WORKERS", "CLUSTERS", "BACKLOG", "MESSAGE"}}
	for _, s := range workers.Shards {
		message := ""
		if s.Workers == 0 {
			message = oneLine(progress.NoWorker(s.Name))
		}
		rows = append(rows, []string{oneLine(string(s.Name)), strconv.Itoa(s.Workers), strconv.Itoa(s.Clusters), strconv.Itoa(s.Backlog), message})
	}
	return new(aligner).print(a.stdout, rows)
}
