// Package run does what one unit needs on one cluster: it deploys, removes, checks, compares or repairs the unit, or finds
// out what that would do.
//
// Each step returns what it has found or done. Between the steps, the attempt enters that into the cluster's schedule,
// which lies below this package:
//
//	render ─▶ read the live objects ─▶ claim ─▶ write ─▶ prune ─▶ repair ─▶ reload ─▶ Result
package run

import (
	"context"
	"errors"

	"github.com/tenderfleet/tender/internal/engine/check"
	"github.com/tenderfleet/tender/internal/engine/connection"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/observe"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/slots"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
)

// Cluster is what all the work on one cluster needs.
type Cluster struct {
	Key        api.Key
	Content    *Content
	Twins      *Twins
	State      *state.Cluster
	Connection *connection.Connection
	Slots      *slots.Cluster
	Watches    *observe.Units
	// review is set on the copy that makes a reviewer's plan.
	review bool
}

// Result is how an attempt has ended.
type Result struct {
	record.Result
	// Err is nil for a success. Its text holds no secret.
	Err error
	// Repaired lists the objects that had drifted.
	Repaired []api.ObjectID
	// Awaited has the objects whose change may let the unit's deletions go on, and Client is the way to them.
	Awaited []*kube.Object
	Client  *kube.Client
}

// Conflict is the error of a unit that wants what another owns.
type Conflict string

func (c Conflict) Error() string { return string(c) }

// Public implements the interface of package redact.
func (c Conflict) Public() string { return string(c) }

// Blocked is the error of a removal that must wait. It is empty if the unit's deletion requests say it all.
type Blocked string

func (b Blocked) Error() string { return string(b) }

// Public implements the interface of package redact.
func (b Blocked) Public() string { return string(b) }

var errNoManagement = redact.Errorf("deploymentType Local needs the management cluster as %s, with a usable kubeconfig, and does not work for a cluster in pull mode", api.ManagementCluster())

// task is the parts that one attempt is made of.
type task struct {
	unit    *unit
	attempt *attempt
	screen  *screen
	pruner  *pruner
}

func (c *Cluster) newTask(ctx context.Context, scheduled *schedule.Attempt, twinPlans map[api.Key]api.Digest) *task {
	u := c.unitOf(scheduled.Target, scheduled.Before)
	a := &attempt{scheduled: scheduled, ctx: ctx, cluster: c, unit: u, ticket: c.Slots.Ticket(u.client)}
	u.onSlowRender = func() { a.wait("waits for a render that takes unusually much time or memory") }
	return &task{unit: u, attempt: a, screen: newScreen(u, a), pruner: &pruner{unit: u, attempt: a, twins: c.Twins, twinPlans: twinPlans}}
}

// Run makes an attempt. ctx must end when the schedule cancels the attempt.
func (c *Cluster) Run(ctx context.Context, scheduled *schedule.Attempt, suspects observe.Suspects) Result {
	growStack(0)
	unanswered := c.Connection.Unanswered()
	t := c.newTask(ctx, scheduled, nil)
	defer t.attempt.ticket.Release()
	d := &deployer{task: t}
	repairs := &repairer{deployer: d, suspects: suspects.Objects}

	result := Result{Client: t.unit.client}
	err := t.attempt.ticket.TakeUnit(ctx)
	if err == nil {
		err = t.screen.guard(ctx, func(ctx context.Context) (err error) {
			result.Message, err = run(ctx, d, repairs, suspects.Remounted)
			return err
		})
	}

	result.State, result.Withheld = stateAfter(err), t.screen.withheld()
	result.Confidential, result.MakesSecrets = t.unit.secrets.Read, t.unit.secrets.Made
	result.Repaired, result.Awaited = repairs.repaired, t.pruner.awaited
	if err != nil {
		result.Err, result.Message, result.Lasting = err, err.Error(), fault.IsLasting(err)
		// A Job runs for minutes, and its failure counts whatever became of other requests meanwhile.
		result.Undone, result.Unanswered = d.undone, c.Connection.Unanswered() != unanswered && !errors.Is(err, check.ErrJobFailed)
	}
	return result
}

// growStack gives a new goroutine the stack that an attempt needs, while there is next to nothing to copy. Growing it
// step by step takes a tenth of a small unit's time.
//
//go:noinline
func growStack(at int) byte {
	var frame [10 << 10]byte
	return frame[at]
}

// run returns the message of a success, which says why some stale objects stay for now.
func run(ctx context.Context, d *deployer, repairs *repairer, remounted bool) (message string, err error) {
	t, u := d.task, d.unit
	switch {
	case u.client == nil:
		return "", errNoManagement
	case u.isCheck():
		return "", checker{t}.run(ctx)
	case u.Inputs.DryRun:
		return "", (&dryRunner{task: t}).recordReport(ctx)
	case u.Inputs.Leaving:
		return "", removal{t}.remove(ctx)
	}
	if !t.attempt.scheduled.Upkeep {
		if err := d.deploy(ctx); err != nil {
			return "", err
		}
	}
	postponed, err := t.pruner.prune(ctx, u.remover(), everything)
	if err != nil {
		return "", err
	}
	if err := repairs.run(ctx); err != nil {
		return "", err
	}
	return postponed.reason, t.reload(ctx, remounted)
}

func stateAfter(err error) api.State {
	switch {
	case err == nil:
		return api.StateProvisioned
	case errors.As(err, new(Conflict)):
		return api.StateConflict
	case errors.As(err, new(Blocked)):
		return api.StateBlocked
	}
	return api.StateFailed
}
