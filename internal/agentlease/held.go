package agentlease

import (
	"context"
	"errors"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/clock"
)

// ErrLost says that somebody else has had the Lease.
var ErrLost = errors.New("the agent has lost the cluster's Lease")

// Held is a Lease that this agent has taken. It is safe for concurrent use.
type Held struct {
	leases  Leases
	process string
	barred  chan struct{}
	barOnce sync.Once

	// writing guards lease.
	writing sync.Mutex
	lease   *coordinationv1.Lease

	mu sync.Mutex
	// renewed is when the last write that succeeded was sent, and failure is the error of the last write.
	renewed time.Time
	failure error
	// tried is closed when the next write has ended.
	tried chan struct{}
}

// Keep renews the Lease until ctx ends or it is lost.
func (h *Held) Keep(ctx context.Context) error {
	for pause := renewEvery; clock.Sleep(ctx, pause) == nil; {
		switch err := h.write(ctx, func(*coordinationv1.Lease) {}); {
		case errors.Is(err, ErrLost):
			return err
		case err != nil:
			pause = Poll
		default:
			pause = renewEvery
		}
	}
	return ctx.Err()
}

// Barred is closed once a worker wants the cluster. The agent then has Notice to finish its work.
func (h *Held) Barred() <-chan struct{} { return h.barred }

// Store is the place of the store whose record counts, or empty if only the hub's does.
func (h *Held) Store() string {
	h.writing.Lock()
	defer h.writing.Unlock()
	return h.lease.Annotations[storeAnnotation]
}

// SetStore makes a store's record the one that counts.
func (h *Held) SetStore(ctx context.Context, place string) error {
	return h.write(ctx, func(lease *coordinationv1.Lease) {
		if lease.Annotations[barAnnotation] == "" {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, storeAnnotation, place)
		}
	})
}

// Release spares the next holder its wait. No request may be under way.
func (h *Held) Release(ctx context.Context) error {
	return h.write(ctx, func(lease *coordinationv1.Lease) { lease.Spec.HolderIdentity = nil })
}

func (h *Held) write(ctx context.Context, edit func(*coordinationv1.Lease)) error {
	h.writing.Lock()
	defer h.writing.Unlock()
	sent := time.Now()
	err := h.put(ctx, edit)
	if isOvertaken(err) {
		if err = h.reread(ctx); err == nil {
			err = h.put(ctx, edit)
		}
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case err == nil:
		h.renewed = sent
	case errors.Is(err, ErrLost):
		h.renewed = time.Time{}
	}
	h.failure = err
	close(h.tried)
	h.tried = make(chan struct{})
	return err
}

func (h *Held) put(ctx context.Context, edit func(*coordinationv1.Lease)) error {
	next := h.lease.DeepCopy()
	edit(next)
	stored, err := h.leases.put(ctx, next)
	if err == nil {
		h.lease = stored
	}
	return err
}

// reread follows a write that was overtaken: by a bar, a deletion, another holder, or an own write whose answer was lost.
func (h *Held) reread(ctx context.Context) error {
	current, err := h.leases.get(ctx, h.lease.Name)
	switch {
	case err != nil:
		return err
	case !exists(current):
		current.Annotations, current.Spec = h.lease.Annotations, h.lease.Spec
	case holderOf(current) != h.process:
		return ErrLost
	case current.Annotations[barAnnotation] != "":
		h.barOnce.Do(func() { close(h.barred) })
	}
	h.lease = current
	return nil
}

// Fresh reports whether the agent may send requests.
func (h *Held) Fresh() bool {
	fresh, _, _ := h.state()
	return fresh
}

// Permit returns nil once the Lease is fresh. It fails while the Lease cannot be renewed, since the cluster is then at fault.
func (h *Held) Permit(ctx context.Context) error {
	for {
		fresh, tried, failure := h.state()
		switch {
		case fresh:
			return nil
		case failure != nil:
			return failure
		}
		select {
		case <-tried:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (h *Held) state() (fresh bool, tried <-chan struct{}, failure error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.renewed.IsZero() && time.Since(h.renewed) < freshFor, h.tried, h.failure
}
