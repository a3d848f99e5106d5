package run

import (
	"context"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/slots"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// attempt is a schedule.Attempt as its goroutine uses it: each call takes the lock of the cluster's state.
type attempt struct {
	scheduled *schedule.Attempt
	// ctx ends when the attempt is cancelled.
	ctx     context.Context
	cluster *Cluster
	unit    *unit
	ticket  *slots.Ticket
}

func (a *attempt) lock() *schedule.Cluster {
	c := a.cluster.State.Lock()
	if a.ctx.Err() != nil {
		a.scheduled.Cancelled = true
	}
	return c
}

func (a *attempt) unlock() { a.cluster.State.Unlock() }

// outcome returns the unit's outcome now, which must not be edited.
func (a *attempt) outcome() *wire.Outcome {
	a.lock()
	defer a.unlock()
	return a.scheduled.Outcome()
}

// enter adds to the unit's record. It does not wait for the disk.
func (a *attempt) enter(entries ...record.Entry) {
	a.lock()
	defer a.unlock()
	for _, entry := range entries {
		a.scheduled.Enter(entry)
	}
}

func (a *attempt) applied(digest api.Digest) {
	a.lock()
	defer a.unlock()
	a.scheduled.Applied(digest)
}

func (a *attempt) request(requests []contract.DeletionRequest) {
	a.lock()
	defer a.unlock()
	a.scheduled.Request(requests)
}

func (a *attempt) permissions() ledger.Permissions {
	a.lock()
	defer a.unlock()
	return a.scheduled.Permissions()
}

func (a *attempt) rivals() schedule.Rivals {
	a.lock()
	defer a.unlock()
	return a.scheduled.Rivals()
}

func (a *attempt) plan() schedule.Plan {
	defer a.unlock()
	return a.lock().Plan
}

// sync returns once the unit's record is on disk.
func (a *attempt) sync(ctx context.Context) error {
	a.lock()
	a.scheduled.QueueDeferred()
	a.unlock()
	return a.cluster.State.Sync(ctx)
}

// wait gives the attempt's slots back, and says what it waits for.
func (a *attempt) wait(message string) {
	a.ticket.Release()
	a.lock()
	defer a.unlock()
	if first := a.scheduled.Wait(message); first {
		a.cluster.State.Wake()
	}
}

// awaitCheck is wait for a check that does not pass yet.
func (a *attempt) awaitCheck(message, withheld string) {
	a.ticket.Release()
	a.lock()
	defer a.unlock()
	a.scheduled.AwaitCheck(message, withheld)
	a.cluster.State.Wake()
}

// watch has objects that were just written watched for their readiness.
func (a *attempt) watch(objects []*kube.Object) {
	c := a.lock()
	defer a.unlock()
	if !a.scheduled.Cancelled {
		a.cluster.Watches.Wrote(c, a.unit.actor(), objects)
		a.cluster.State.Wake()
	}
}

func (a *attempt) beginRemoval() error {
	a.lock()
	defer a.unlock()
	a.cluster.State.Wake()
	return a.scheduled.BeginRemoval(a.unit.secrets.Read)
}

// claim returns once no other attempt may be writing what the unit has gained. Such an attempt is cancelled and can claim
// nothing more, so the two never wait for each other.
func (a *attempt) claim(ctx context.Context, claim schedule.Claim) (schedule.Claimed, error) {
	claim.Confidential = a.unit.secrets.Read
	for {
		claimed, ousted, err := a.claimOnce(claim)
		for _, ended := range ousted {
			<-ended
		}
		if err != nil || len(claimed.Render) == 0 {
			return claimed, err
		}
		if err := a.renderOthers(ctx, claimed.Render); err != nil {
			return claimed, err
		}
	}
}

func (a *attempt) claimOnce(claim schedule.Claim) (schedule.Claimed, []<-chan struct{}, error) {
	a.lock()
	defer a.unlock()
	claimed, err := a.scheduled.Claim(claim)
	if a.scheduled.Begun() {
		a.cluster.State.Wake()
	}
	return claimed, a.cluster.State.Ends(claimed.Ousted), err
}

// withdraw takes back a claim of objects that the unit has not written. Another unit may have been refused for it.
func (a *attempt) withdraw(objects []wire.OwnedObject) {
	c := a.lock()
	defer a.unlock()
	a.scheduled.Enter(record.Disowned(objects))
	c.ReconsiderWaiting()
	a.cluster.State.Wake()
}

// dispose passes the unit's stale objects on to the units that want them, and says what is left.
func (a *attempt) dispose(ctx context.Context) (schedule.Disposal, error) {
	return a.askToDispose(ctx, a.scheduled.Dispose)
}

// wouldDispose is dispose for the objects that the unit would have on record.
func (a *attempt) wouldDispose(ctx context.Context, objects []wire.OwnedObject) (schedule.Disposal, error) {
	return a.askToDispose(ctx, func() (schedule.Disposal, error) { return a.scheduled.WouldDispose(objects) })
}

func (a *attempt) askToDispose(ctx context.Context, ask func() (schedule.Disposal, error)) (schedule.Disposal, error) {
	askOnce := func() (schedule.Disposal, error) {
		a.lock()
		defer a.unlock()
		return ask()
	}
	for {
		disposal, err := askOnce()
		if disposal.HandedOver {
			a.cluster.State.Wake()
		}
		if err != nil || len(disposal.Render) == 0 {
			return disposal, err
		}
		if err := a.renderOthers(ctx, disposal.Render); err != nil {
			return disposal, err
		}
	}
}

// renderOthers tells the schedule what other units want. It fails only if the cluster has not answered, since any other
// failure is the other unit's own.
func (a *attempt) renderOthers(ctx context.Context, others []schedule.Target) error {
	connection := a.cluster.Connection
	for _, other := range others {
		unanswered := connection.Unanswered()
		wanted, err := a.cluster.unitOf(other, &wire.Outcome{}).wants(ctx)
		if err != nil && (ctx.Err() != nil || connection.Unanswered() != unanswered) {
			return err
		}
		a.lock().Owners.Rendered(other, wanted, err)
		a.unlock()
	}
	return nil
}
