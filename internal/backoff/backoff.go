// Package backoff spaces out the retries of work that fails.
package backoff

import (
	"math/rand/v2"
	"time"
)

const longest = time.Minute

// After is the wait after some failures in a row: base, doubling up to a minute, less up to a fifth so that a fleet
// that failed together does not retry together.
func After(failures int, base time.Duration) time.Duration {
	wait := base
	for i := 1; i < failures && wait < longest; i++ {
		wait *= 2
	}
	wait = max(base, min(wait, longest))
	return wait - rand.N(wait/5+1)
}
