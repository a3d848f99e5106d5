package renderer

import (
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
)

// watchInterval is short enough that a job can fill only some tens of MiB between two checks.
const watchInterval = 10 * time.Millisecond

// watch holds the running job to its limits, until stop is called. The child does this itself because macOS enforces no
// limit on memory, and Linux's limits count the address space that Go reserves.
func (c *child) watch(limits Limits) (stop func()) {
	collectBefore(limits.Light.Memory)
	began, done := clock.ProcessorTime(), make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		ticker := time.NewTicker(watchInterval)
		defer ticker.Stop()
		light := true
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			memory := heldMemory()
			spent := clock.ProcessorTime() - began
			switch {
			case memory > limits.Heavy.Memory:
				c.send(frame{kind: kindOverMemory})
				exit()
			case spent > limits.Heavy.Time:
				c.send(frame{kind: kindOverTime})
				exit()
			case light && (memory > limits.Light.Memory || spent > limits.Light.Time):
				light = false
				c.send(frame{kind: kindOutgrown})
				collectBefore(limits.Heavy.Memory)
			}
		}
	})
	return func() {
		close(done)
		watching.Wait()
	}
}

// collectBefore has garbage collected early enough that it does not count against a limit.
func collectBefore(limit int) { debug.SetMemoryLimit(int64(limit) * 3 / 4) }

func heldMemory() int {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
