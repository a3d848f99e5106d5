package clock

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"
)

const longestBackoff = time.Minute

// Backoff is the wait after some failures in a row: base, doubling up to a minute, less up to a fifth so that a fleet
// that failed together does not retry together.
func Backoff(failures int, base time.Duration) time.Duration {
	wait := base
	for i := 1; i < failures && wait < longestBackoff; i++ {
		wait *= 2
	}
	wait = max(base, min(wait, longestBackoff))
	return wait - rand.N(wait/5+1)
}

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
