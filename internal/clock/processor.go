package clock

import (
	"syscall"
	"time"
)

// ProcessorTime is what this process has used so far. It does not count waiting, so a busy machine adds nothing to it.
func ProcessorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
