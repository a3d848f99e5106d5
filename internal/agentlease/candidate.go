package agentlease

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrHeld says that another agent has the Lease.
var ErrHeld = errors.New("another agent with the same identity is at work on the cluster")

// Bar is the error of a Lease that a worker has barred.
type Bar string

func (Bar) Error() string { return "the hub has taken the cluster over" }

// Candidate is an agent that wants a Lease.
type Candidate struct {
	Leases Leases
	Name   string
	// Process tells this agent from all others. Seat, if set, promises that earlier agents with the same seat are dead.
	Process, Seat string
	// Lifted is a bar that no longer counts: since it was read, the hub has said that the cluster is in pull mode.
	Lifted Bar

	still stillness
	// seated says that the seat has been used. Whoever has it later is no earlier agent.
	seated bool
}

// Try makes one attempt. If it fails for a reason other than a request's, the error is ErrHeld or a Bar.
func (c *Candidate) Try(ctx context.Context) (*Held, error) {
	lease, err := c.Leases.get(ctx, c.Name)
	if err != nil {
		return nil, err
	}
	if err := c.mayTake(lease, time.Now()); err != nil {
		return nil, err
	}
	lease.Spec.HolderIdentity = &c.Process
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, seatAnnotation, c.Seat)
	delete(lease.Annotations, barAnnotation)
	sent := time.Now()
	if lease, err = c.Leases.put(ctx, lease); isOvertaken(err) {
		return nil, ErrHeld
	}
	if err != nil {
		return nil, err
	}
	c.seated, c.still = true, stillness{}
	return &Held{leases: c.Leases, process: c.Process, lease: lease, renewed: sent, tried: make(chan struct{}), barred: make(chan struct{})}, nil
}

func (c *Candidate) mayTake(lease *coordinationv1.Lease, now time.Time) error {
	vacant := c.still.vacant(lease, now)
	if bar := Bar(lease.Annotations[barAnnotation]); bar != "" && bar != c.Lifted {
		return bar
	}
	predecessor := !c.seated && c.Seat != "" && lease.Annotations[seatAnnotation] == c.Seat
	if vacant || predecessor || holderOf(lease) == c.Process {
		return nil
	}
	return ErrHeld
}
