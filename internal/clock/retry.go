package clock

import (
	"context"
	"log/slog"
	"time"
)

// Retry calls the store, through try, until it succeeds or ctx ends, and logs the first failure.
func Retry(ctx context.Context, log *slog.Logger, doing string, try func() error) error {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := try()
		if err == nil || ctx.Err() != nil {
			return err
		}
		if pause == 50*time.Millisecond {
			log.Warn("the store failed; trying again", "doing", doing, "error", err)
		}
		if Sleep(ctx, pause) != nil {
			return err
		}
	}
}
