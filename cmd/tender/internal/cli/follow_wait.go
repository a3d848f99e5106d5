package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// awaitCommit returns a FleetSync once its repository's present commit has a verdict.
func awaitCommit(ctx context.Context, c *client.Client, key api.Key, timeout time.Duration) (*api.FleetSync, error) {
	limit := time.Now().Add(timeout)
	query := contract.ProgressQuery{Objects: []api.Key{key}}
	for {
		progress, err := c.Progress(ctx, query)
		if err != nil {
			return nil, err
		}
		if !progress.Fetching {
			break
		}
		if time.Now().After(limit) {
			return nil, fmt.Errorf("%s is stored, but its repository has not been fetched after %s", key, timeout)
		}
		query.After = progress.Position
		if err := clock.Sleep(ctx, pollPause); err != nil {
			return nil, err
		}
	}
	sync, err := client.Get[api.FleetSync](ctx, c, key)
	if err == nil && sync == nil {
		err = fmt.Errorf("%s has been deleted meanwhile", key)
	}
	return sync, err
}

// printFollowed says which commit is in force. It is an error if that is not the repository's present one.
func (a *app) printFollowed(sync *api.FleetSync) error {
	status, ready := sync.Status, sync.Ready()
	if ready.Status == metav1.ConditionTrue {
		fmt.Fprintf(a.stdout, "Following %s: %s\n", oneLine(status.Applied.Revision), count(status.Objects, "object"))
		if len(status.Skipped) > 0 {
			fmt.Fprintf(a.stderr, "skipped, as none of Tender's documents: %s\n", oneLine(strings.Join(status.Skipped, ", ")))
		}
		if sync.Spec.Webhook != nil {
			fmt.Fprintf(a.stdout, "Send push webhooks to the gateway's path /hooks/%s\n", api.KeyOf(sync).Path())
		}
		return nil
	}
	lines := []string{oneLine(ready.Message)}
	if ready.Reason == api.ReasonCommitRefused {
		lines = []string{"refused " + oneLine(status.Refused.Revision) + ":"}
		for _, problem := range status.Refused.Problems {
			lines = append(lines, "  "+oneLine(problem.String()))
		}
	}
	return errors.New(strings.Join(append(lines, api.KeyOf(sync).String()+" is stored, and takes a commit once this is mended"), "\n"))
}
