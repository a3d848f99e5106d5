package agentlease

import (
	"context"
	"crypto/rand"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/clock"
)

// Notice is how long an agent may go on working after it has seen a bar.
const Notice = 30 * time.Second

// Evict returns nil once no agent writes to the cluster, and none will before the hub has told it to.
func (l Leases) Evict(ctx context.Context, name string) error {
	bar := rand.Text()
	// An agent whose Lease was deleted goes on until its next renewal.
	still := stillness{held: true}
	var barred time.Time
	for {
		lease, err := l.get(ctx, name)
		if err != nil {
			return err
		}
		// A holder that renews past its notice is no honest agent, and must not keep the cluster.
		overdue := !barred.IsZero() && time.Since(barred) > renewEvery+Notice+Duration
		vacant := still.vacant(lease, time.Now()) || overdue
		if vacant || exists(lease) && lease.Annotations[barAnnotation] != bar {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, barAnnotation, bar)
			delete(lease.Annotations, storeAnnotation)
			if vacant {
				lease.Spec.HolderIdentity = nil
			}
			switch _, err := l.put(ctx, lease); {
			case isOvertaken(err):
			case err != nil || vacant:
				return err
			case barred.IsZero():
				barred = time.Now()
			}
		}
		if err := clock.Sleep(ctx, Poll); err != nil {
			return err
		}
	}
}

// EvictIfAny is Evict for a cluster that is not known to have an agent. Mostly it only reads, and it needs no rights.
func (l Leases) EvictIfAny(ctx context.Context, name string) error {
	lease, err := l.get(ctx, name)
	switch {
	case apierrors.IsForbidden(err):
		return nil
	case err != nil:
		return err
	case !exists(lease), holderOf(lease) == "" && lease.Annotations[barAnnotation] != "":
		return nil
	}
	return l.Evict(ctx, name)
}
