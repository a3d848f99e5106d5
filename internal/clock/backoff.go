package clock

import (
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
