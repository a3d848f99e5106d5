package relay

import (
	"context"
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/agentlease"
	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
)

const messageHandover = "waits for the agent to stop, since the cluster has left pull mode"

// handover stops the agent of a cluster that goes back to push mode. The agent may be working with no link, so it is
// stopped through the cluster itself.
type handover struct {
	access wire.Access
	stop   context.CancelFunc
	// result gets the error of each try, and nil after the last.
	result  chan error
	failure error
	since   time.Time
}

// results may be called on nil.
func (h *handover) results() <-chan error {
	if h == nil {
		return nil
	}
	return h.result
}

// beginHandover reports whether there is an agent to wait for.
func (r *Relay) beginHandover(ctx context.Context) bool {
	if !mayHaveAgent(r.record.report()) {
		r.handOver()
		return false
	}
	access, last := r.plan.Access, r.handover
	switch {
	case last == nil:
		r.log.Info("the cluster leaves pull mode")
		r.dismiss(agentlink.Pushed)
	case last.access.Kubeconfig == access.Kubeconfig && last.access.Problem == access.Problem:
		return true
	default:
		last.stop()
	}
	h := &handover{access: access, result: make(chan error)}
	ctx, h.stop = context.WithCancel(ctx)
	r.handover = h
	lease := wire.AgentLease(r.cluster, r.record.report().Agent.LeaseScope)
	r.background.Go(func() {
		for failures := 1; ctx.Err() == nil; failures++ {
			err := r.evict(ctx, access, lease)
			select {
			case h.result <- err:
				_ = clock.Sleep(ctx, clock.Backoff(failures, time.Second))
			case <-ctx.Done():
			}
		}
	})
	r.reportHandover()
	return true
}

// mayHandOver reports whether an agent that connects during the handover has a record to leave.
func (r *Relay) mayHandOver(hello *agentlink.Hello) bool {
	return !r.presence.left && r.presence.admits(hello, time.Now()) && keepsRecord(hello, r.plan, r.record.report())
}

func (r *Relay) evict(ctx context.Context, access wire.Access, lease string) error {
	if access.Problem != "" {
		return errors.New(access.Problem)
	}
	kubeconfig, err := r.shared.Hub.Blob(ctx, access.Kubeconfig)
	if err != nil {
		return err
	}
	client := kube.New(r.shared.Lease.Permit, func() {})
	defer client.Close()
	if err := client.Use(kubeconfig, r.shared.AllowExec); err != nil {
		return err
	}
	leases, err := agentlease.In(client.Bound(ctx))
	if err != nil {
		return err
	}
	return leases.Evict(ctx, lease)
}

// concludeHandover takes in a try, and reports whether the cluster is ready for an engine.
func (r *Relay) concludeHandover(err error) bool {
	// An agent that has left has forgotten its plan, whatever became of the Lease.
	if err != nil && !r.presence.dismissed {
		r.handover.failure = err
		if r.handover.since.IsZero() {
			r.log.Warn("the agent cannot be stopped; trying again", "error", err)
			r.handover.since = time.Now().UTC()
		}
		r.reportHandover()
		return false
	}
	if !r.presence.copyIsFinal() {
		_ = r.record.distrust(r.plan) // open has read the same bytes.
	}
	r.handOver()
	return true
}

func (r *Relay) reportHandover() {
	report := r.record.report()
	r.handover.mark(&report)
	r.record.putReport(report, r.planTrace)
}

// mark has a report say that the cluster takes no work yet.
func (h *handover) mark(report *wire.Report) {
	c := &report.Connection
	c.Kubeconfig, c.Reachable, c.CheckFailed, c.Message, c.Failures, c.FailingSince = h.access.Kubeconfig, false, false, messageHandover, 0, h.since
	if h.failure != nil {
		c.Message, c.Failures = wording.Shorten(messageHandover+": "+h.failure.Error(), longestMessage), max(h.access.FailureThreshold, 1)
	}
}

// handOver stores the report that lets the next claim start an engine.
func (r *Relay) handOver() {
	report := r.record.report()
	report.Agent = nil
	c := report.Connection
	report.Connection = wire.Connection{Version: c.Version, Identity: c.Identity, LastSeen: c.LastSeen}
	r.record.putReport(report, r.planTrace)
}
