package agent

import "time"

// hubClock tells the hub's time from one reading of it. It goes by the monotonic clock, so it stays right if the agent's
// own clock is set meanwhile.
type hubClock struct {
	// hub is the time that the hub gave, between asked and answered.
	hub             time.Time
	asked, answered time.Time
}

// clockTolerance is the difference that is not worth correcting.
const clockTolerance = 5 * time.Second

// lead is what to add to one of the agent's times to get the hub's. It is rounded, so that a record which is sent again
// mostly comes out the same.
func (c hubClock) lead(now time.Time) time.Duration {
	least := c.hub.Add(now.Sub(c.answered)).Sub(now.Round(0))
	most := least + c.answered.Sub(c.asked)
	if least < clockTolerance && most > -clockTolerance {
		return 0
	}
	return least.Round(clockTolerance)
}

func shiftedBy(lead time.Duration) func(time.Time) time.Time {
	return func(t time.Time) time.Time { return t.Add(lead) }
}
