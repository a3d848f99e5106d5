// Package clock has what every loop needs that waits for a time.
package clock

import (
	"context"
	"syscall"
	"time"
)

// Sleep returns nil after the pause, or the error of ctx once that has ended.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}

// Sooner returns the earlier of two times. A zero time stands for never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// ProcessorTime is what this process has used so far. It does not count waiting, so a busy machine adds nothing to it.
func ProcessorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
