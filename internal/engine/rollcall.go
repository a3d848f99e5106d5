package engine

import "context"

// Passes probes the cluster, even one that is down, and reports whether it has passed before ctx ended. An engine that
// has yet to finish its first probe leaves the cluster alone.
func (e *Engine) Passes(ctx context.Context) (passed, probed bool) {
	starting := e.cluster.State.LockAsleep().Connection.AwaitsFirstProbe()
	e.cluster.State.Unlock()
	if starting {
		return false, false
	}
	answered, _ := e.cluster.Connection.Probe().Wait(ctx) // A cluster that takes too long has not passed.
	failures := e.cluster.State.LockAsleep().Connection.Failures
	e.cluster.State.Unlock()
	return answered && failures == 0, true
}
