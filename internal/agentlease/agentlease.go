// Package agentlease keeps a cluster to one writer while the hub cannot, through a Lease in the cluster itself.
//
// An agent sends requests only while it holds the Lease. A worker that is to take the cluster over bars the Lease, and
// waits for its holder to stop. Nobody reads the times in it, so no clocks need agree.
package agentlease

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/internal/wire"
)

const (
	renewEvery = 5 * time.Second
	// freshFor is how long a holder may send requests, from when it sent its last renewal.
	freshFor = 12 * time.Second
	// Duration is how long others must see the Lease stand still before they count its holder as stopped.
	Duration = 15 * time.Second
	// Poll is how often those who wait look at it.
	Poll           = 500 * time.Millisecond
	requestTimeout = 10 * time.Second
)

const (
	// seatAnnotation is the holder's seat.
	seatAnnotation = "tender.dev/seat"
	// storeAnnotation is the place of the store whose record counts.
	storeAnnotation = "tender.dev/store"
	// barAnnotation has a new value each time that a worker takes the cluster over.
	barAnnotation = "tender.dev/barred"
)

// Leases reads and writes the agents' Leases of one API server.
type Leases struct {
	client typedcoordinationv1.LeaseInterface
}

// In sends no request.
func In(config *rest.Config) (Leases, error) {
	client, err := typedcoordinationv1.NewForConfig(config)
	if err != nil {
		return Leases{}, err
	}
	return Leases{client.Leases(wire.AgentLeaseNamespace)}, nil
}

// Absent reports whether the API server says that it has no such Lease. An agent that claims to be there is then lying.
// A client that may not read Leases cannot tell, and gets false.
func (l Leases) Absent(ctx context.Context, name string) (bool, error) {
	lease, err := l.get(ctx, name)
	if apierrors.IsForbidden(err) {
		return false, nil
	}
	return err == nil && !exists(lease), err
}

// get returns a blank Lease for one that does not exist.
func (l Leases) get(ctx context.Context, name string) (*coordinationv1.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	lease, err := l.client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the Lease %s/%s: %w", wire.AgentLeaseNamespace, name, err)
	}
	return lease, nil
}

// put succeeds only if nobody has written the Lease since it was read.
func (l Leases) put(ctx context.Context, lease *coordinationv1.Lease) (stored *coordinationv1.Lease, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// The times are for people, and make each renewal a change.
	lease.Spec.RenewTime, lease.Spec.LeaseDurationSeconds = new(metav1.NowMicro()), new(int32(Duration/time.Second))
	if exists(lease) {
		stored, err = l.client.Update(ctx, lease, metav1.UpdateOptions{})
	} else {
		stored, err = l.client.Create(ctx, lease, metav1.CreateOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("write the Lease %s/%s: %w", wire.AgentLeaseNamespace, lease.Name, err)
	}
	return stored, nil
}

func isOvertaken(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

func exists(lease *coordinationv1.Lease) bool { return lease.ResourceVersion != "" }

func holderOf(lease *coordinationv1.Lease) string {
	if lease.Spec.HolderIdentity == nil {
		return ""
	}
	return *lease.Spec.HolderIdentity
}

// stillness tells when a Lease's holder has stopped.
type stillness struct {
	version string
	since   time.Time
	// held says that the Lease had a holder when it last existed. Deleting it does not stop that holder at once.
	held bool
}

// vacant takes in a reading of the Lease.
func (s *stillness) vacant(lease *coordinationv1.Lease, now time.Time) bool {
	if s.since.IsZero() || lease.ResourceVersion != s.version {
		s.version, s.since = lease.ResourceVersion, now
	}
	if exists(lease) {
		s.held = holderOf(lease) != ""
	}
	return !s.held || now.Sub(s.since) >= Duration
}
