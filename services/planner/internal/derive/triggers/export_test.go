package triggers

import "testing"

// LowerLimits makes a trigger's bounds small enough to reach, for one test.
func LowerLimits(t *testing.T, records, bytes, recordBytes int) {
	before := triggerLimits
	triggerLimits = bounds{records, bytes, recordBytes}
	t.Cleanup(func() { triggerLimits = before })
}

var Keep = keep
