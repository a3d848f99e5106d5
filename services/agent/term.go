package agent

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/agentlease"
	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/clock"
)

const (
	// hubFirst is how long an agent that starts waits for the hub's plan, before it goes on with the one that it has stored.
	hubFirst = 3 * time.Second
	// partingTime bounds each of the last steps of a term, so that together with the grace they fit a pod's 30 seconds.
	partingTime = 2 * time.Second
)

// term is an agent's work while it holds the Lease. Only then does it use its store.
type term struct {
	*agent
	lease   *agentlease.Held
	server  types.UID
	status  *status
	record  *record
	content *content
	runner  *runner
	// session is nil while the hub is away.
	session atomic.Pointer[session]
	// dismissed gets the first reason. No session begins after that.
	dismissed   chan agentlink.Reason
	isDismissed atomic.Bool
}

// serve works until ctx ends, the Lease is lost, or the agent is dismissed. In the last case it returns why.
func (a *agent) serve(stop context.Context, lease *agentlease.Held) agentlink.Reason {
	// The work outlives stop, for as long as it takes to finish.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(stop))
	var background sync.WaitGroup
	defer func() {
		cancel(nil)
		background.Wait()
		releasing, cancel := context.WithTimeout(context.WithoutCancel(stop), partingTime)
		defer cancel()
		_ = lease.Release(releasing) // Otherwise it runs out.
	}()
	background.Go(func() { cancel(lease.Keep(ctx)) })

	t := &term{agent: a, lease: lease, status: newStatus(), dismissed: make(chan agentlink.Reason, 1)}
	if !t.open(stop, ctx) {
		return ""
	}
	t.runner = newRunner(ctx, t)
	defer t.runner.close()
	a.Log.Info("the agent has the cluster", "cluster", a.Cluster.Path())
	background.Go(func() { t.record.write(ctx) })
	background.Go(func() { t.content.collect(ctx, a.ProbeInterval) })
	background.Go(func() { t.keepSessions(ctx) })
	background.Go(func() {
		if clock.Sleep(ctx, hubFirst) == nil && t.session.Load() == nil {
			t.runner.resume(ctx)
		}
	})

	var reason agentlink.Reason
	select {
	case <-ctx.Done():
		a.Log.Warn("the agent stops writing", "error", context.Cause(ctx))
		return ""
	case <-stop.Done():
		if errors.Is(context.Cause(stop), ErrRevoked) {
			reason = agentlink.Deleted
		}
	case <-lease.Barred():
		reason = agentlink.Pushed
	case reason = <-t.dismissed:
	}
	t.part(ctx, reason)
	return reason
}

// open reads the store, and reports whether it has done so before either context ended.
func (t *term) open(stop, ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(stop, cancel)()
	t.server = t.api.identity(ctx)
	for {
		err := t.load(ctx)
		if err == nil || ctx.Err() != nil {
			return ctx.Err() == nil
		}
		t.Log.Warn("the agent's store cannot be read; trying again", "error", err)
		t.line.open(agentlink.Message{Knock: &agentlink.Knock{Problem: "the agent's store cannot be read: " + describe(err)}})
		_ = clock.Sleep(ctx, knockEvery)
	}
}

func (t *term) load(ctx context.Context) (err error) {
	if t.lease.Store() != t.Store.Place() {
		// Somebody else has served the cluster since this store was last written, or the cluster has been rebuilt.
		if err := errors.Join(t.Store.Delete(ctx, planName), t.Store.Delete(ctx, recordName)); err != nil {
			return err
		}
		if err := t.lease.SetStore(ctx, t.Store.Place()); err != nil {
			return err
		}
	}
	if t.record, err = loadRecord(ctx, t.Store, t.Cluster, t.persist, t.status.signal); err != nil {
		return err
	}
	t.content, err = loadContent(ctx, t.Store, t.persist, t.api.kubeconfig, t.endSession)
	return err
}

// persister repeats a write to the store until it succeeds or ctx ends.
type persister func(ctx context.Context, write func() error) error

func (t *term) persist(ctx context.Context, write func() error) error {
	failed := false
	err := clock.Retry(ctx, t.Log, "write to the agent's store", func() (err error) {
		// While the Lease cannot be renewed the cluster is down, and the engine's report must reach the disk to say so.
		// A store in the cluster may meanwhile be another agent's.
		if _, onDisk := t.Store.(*Files); !onDisk {
			err = t.lease.Permit(ctx)
		}
		if err == nil {
			err = write()
		}
		if err != nil && ctx.Err() == nil {
			failed = true
			t.status.setStoreFailure(err)
		}
		return err
	})
	if failed {
		t.status.setStoreFailure(nil)
	}
	return err
}

// part stops the engine and tells the hub. With a reason, it also forgets all that the agent has of the cluster.
func (t *term) part(ctx context.Context, reason agentlink.Reason) {
	switch reason {
	case "":
		t.runner.finish(t.Grace)
	case agentlink.Pushed:
		t.runner.finish(min(t.Grace, agentlease.Notice))
	default:
		t.runner.finish(0)
	}
	step := func(do func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, partingTime)
		defer cancel()
		return do(ctx)
	}
	synced := step(t.record.sync) == nil
	s := t.session.Load()
	if s != nil {
		_ = step(t.spans.flush) // What is lost is only telemetry.
		s.sendUpdate()
	}
	topic := agentlink.Farewell
	if reason != "" {
		t.Log.Info("the agent stops, and uninstalls nothing", "reason", reason)
		if step(t.forget) == nil {
			topic = agentlink.Leave
		}
	}
	if s != nil && synced {
		// Without a farewell the hub only trusts its copy of the record less.
		_ = step(func(ctx context.Context) error {
			_, err := s.questions.Ask(ctx, agentlink.Question{Topic: topic})
			return err
		})
	}
	if reason != "" {
		ctx, cancel := context.WithTimeout(ctx, 5*partingTime)
		defer cancel()
		t.content.clear(ctx)
	}
}

func (t *term) forget(ctx context.Context) error {
	if err := t.persist(ctx, func() error { return t.Store.Delete(ctx, planName) }); err != nil {
		return err
	}
	return t.record.replace(ctx, recorded{})
}
