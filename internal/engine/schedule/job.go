package schedule

import (
	"context"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/pkg/api"
)

// AwaitJob shows that the attempt waits for the Job of a check. It fails if the attempt is cancelled.
func (a *Attempt) AwaitJob(message string) error {
	if err := a.mayGoOn(); err != nil {
		return err
	}
	a.waiting, a.checking = true, true
	a.Enter(record.JobAwaited{Attempt: a.Recorded, Message: message})
	return nil
}

// JobPassed records the success of a check's Job. It fails if the attempt is cancelled.
func (a *Attempt) JobPassed(run api.Digest) error {
	if a.Cancelled {
		return context.Canceled
	}
	a.checking = false
	a.Enter(record.JobPassed(run))
	return nil
}

// WillResume reports whether a cancelled attempt is only interrupted, as by a pause, an outage or a change of worker.
// Another attempt will then want the same of the unit.
func (a *Attempt) WillResume() bool {
	u, listed := a.cluster.Unit(a.Key)
	return listed && u.Inputs == a.Inputs && (u.Turn || u.Pair.Job.Paused != "" || !a.cluster.TakesWork())
}

// IsAtWork reports whether a unit, which is named by JobOwner, may be waiting for the Job of a check.
func (a *Attempt) IsAtWork(unit string) bool {
	for u := range a.cluster.AllUnits() {
		if u.Turn && JobOwner(u.Key()) == unit {
			return true
		}
	}
	return false
}

// JobOwner names a unit in the marks of its checks' Jobs.
func JobOwner(key ledger.Key) string { return key.Profile.String() + ", " + key.Unit.String() }
