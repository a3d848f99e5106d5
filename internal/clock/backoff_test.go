package clock_test

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
)

func TestAfter(t *testing.T) {
	for failures, most := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 6: 32 * time.Second, 7: time.Minute, 1000: time.Minute} {
		if wait := clock.Backoff(failures, time.Second); wait > most || wait < most*4/5 {
			t.Errorf("after %d failures the wait is %s, want a little under %s", failures, wait, most)
		}
	}
}
