package apply

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/engine/kube"
)

// AwaitWebhooks follows a Write that has failed with err. If only webhooks that do not answer stand in the way, and a
// workload that may serve them was written, it writes the refused items again until they land or the limit is reached.
// It is for a caller that would otherwise undo the workload before that has started.
func (w *Writer) AwaitWebhooks(ctx context.Context, items []*Item, err error, limit time.Duration, waiting func(message string)) error {
	if !slices.ContainsFunc(items, func(item *Item) bool { return item.Written && kube.IDOf(item.Wanted).Group == "apps" }) {
		return err
	}
	deadline := time.After(limit)
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		refused := slices.DeleteFunc(slices.Clone(items), func(item *Item) bool { return item.Written && item.failure == nil })
		if len(refused) == 0 || slices.ContainsFunc(refused, func(item *Item) bool { return !lacksWebhook(item.failure) }) {
			return err
		}
		waiting("waits for a webhook to answer")
		select {
		case <-time.After(pause):
			err = w.Write(ctx, refused)
		case <-deadline:
			return err
		case <-ctx.Done():
			return err
		}
	}
}

// lacksWebhook matches the wording of the API server, which has no code for this.
func lacksWebhook(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed calling webhook")
}
