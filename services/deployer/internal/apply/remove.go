package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
)

// removalPatience is how long one attempt waits for finalizers, before it says which ones it waits for.
const removalPatience = 30 * time.Second

// Remover takes one unit's objects off a cluster. It touches only what still carries the unit's mark.
type Remover struct {
	Cluster     *kube.Client
	Owner       wire.Owner
	Share       Share
	Propagation metav1.DeletionPropagation
	// Waiting, if set, has the remover wait until each object is gone. It is told of each wait.
	Waiting func(message string)
}

// Remove deletes custom resources first, while their operator may still be there, and CRDs and Namespaces last.
// A wave may wait for long, so it asks due before each which objects may go now. It returns the objects that the unit
// need no longer answer for, also with an error.
func (r *Remover) Remove(ctx context.Context, due func() ([]wire.Holding, error)) (settled []wire.ObjectID, err error) {
	var mu sync.Mutex
	var lingering []*kube.Object
	var all []wire.Holding
	for wave, fresh := 0, false; wave <= lastWave; wave++ {
		if !fresh {
			if all, err = due(); err != nil {
				break
			}
		}
		holdings := slices.DeleteFunc(slices.Clone(all), func(h wire.Holding) bool { return waveOf(h) != wave })
		fresh = len(holdings) == 0
		slices.Reverse(holdings)
		err = each(holdings, func(h wire.Holding) error {
			left, err := r.remove(ctx, h)
			if err != nil {
				return fmt.Errorf("delete %s: %w", h.ObjectID, err)
			}
			mu.Lock()
			defer mu.Unlock()
			if left != nil && r.Waiting != nil && !h.IsNamespace() {
				lingering = append(lingering, left)
			} else {
				settled = append(settled, h.ObjectID)
			}
			return nil
		})
		if err != nil {
			break
		}
		for err == nil && len(lingering) > 0 {
			o := lingering[0]
			r.Waiting(fmt.Sprintf("waits for %s to go, with the finalizers [%s]", kube.IDOf(o), strings.Join(o.GetFinalizers(), " ")))
			if err = AwaitGone(ctx, r.Cluster, o, removalPatience); err == nil {
				settled, lingering = append(settled, kube.IDOf(o)), lingering[1:]
			} else {
				err = fmt.Errorf("%s %w", kube.IDOf(o), err)
			}
		}
		// A custom resource may itself be waiting for a workload of the next wave.
		if err != nil && (wave > 0 || ctx.Err() != nil) {
			break
		}
	}
	return settled, err
}

const lastWave = 2

func waveOf(h wire.Holding) int {
	switch {
	case h.Defines != "" || h.IsNamespace():
		return lastWave
	case strings.Contains(h.Group, ".") && !strings.HasSuffix(h.Group, ".k8s.io"):
		return 0
	}
	return 1
}

// remove returns the object if it may outlive its deletion.
func (r *Remover) remove(ctx context.Context, h wire.Holding) (left *kube.Object, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := r.Cluster.Live(ctx, h)
		if err != nil || live == nil {
			return err
		}
		objects, err := r.Cluster.For(ctx, live)
		if err != nil {
			return err
		}
		if !r.Removes(h, live) {
			if shares, _ := r.Share.holders(live); shares {
				return r.Share.giveUp(ctx, objects, live)
			}
			return nil
		}
		propagation := cmp.Or(r.Propagation, metav1.DeletePropagationBackground)
		if live.GetDeletionTimestamp() == nil {
			if err := deleteExactly(ctx, objects, live, propagation); err != nil {
				return err
			}
		}
		if h.Defines != "" {
			r.Cluster.Forget()
		}
		if len(live.GetFinalizers()) > 0 || h.Defines != "" || propagation == metav1.DeletePropagationForeground {
			left = live
		}
		return nil
	})
	return left, err
}

// Removes reports whether Remove would delete a live object.
func (r *Remover) Removes(h wire.Holding, live *kube.Object) bool {
	kept := ReleaseOf(live) != "" && strings.EqualFold(strings.TrimSpace(live.GetAnnotations()[annotationResourcePolicy]), "keep")
	shares, shared := r.Share.holders(live)
	// What other clusters' units keep in a Namespace or CRD of the management cluster is not known here.
	kept = kept || shared || r.Share != Share{} && IsContainer(live)
	return (shares || Marked(live, r.Owner) || Marked(live, h.Former)) && !kept && (!h.IsNamespace() || !found(live))
}

// deleteExactly deletes the object that was read, and not one that has been changed or made again since.
func deleteExactly(ctx context.Context, objects dynamic.ResourceInterface, live *kube.Object, propagation metav1.DeletionPropagation) error {
	err := objects.Delete(ctx, live.GetName(), metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())},
		PropagationPolicy: &propagation,
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Disown strips the marks of ownership from objects, and leaves them.
func (r *Remover) Disown(ctx context.Context, holdings []wire.Holding) error {
	return each(holdings, func(h wire.Holding) error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() error { return r.disown(ctx, h) })
	})
}

// disown fails if the object has changed since it was read: the marks may be an heir's by then.
func (r *Remover) disown(ctx context.Context, h wire.Holding) error {
	live, err := r.Cluster.Live(ctx, h)
	if err != nil || live == nil || !Marked(live, r.Owner) && !Marked(live, h.Former) {
		return err
	}
	var stripped metadataPatch
	stripped.Metadata.Annotations, stripped.Metadata.ResourceVersion = map[string]*string{}, live.GetResourceVersion()
	for key := range live.GetAnnotations() {
		if isOwnership(key) {
			stripped.Metadata.Annotations[key] = nil
		}
	}
	objects, err := r.Cluster.For(ctx, live)
	if err == nil && len(stripped.Metadata.Annotations) > 0 {
		_, err = objects.Patch(ctx, h.Name, types.MergePatchType, wire.Canonical(stripped), metav1.PatchOptions{})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("take Tender's marks off %s: %w", h.ObjectID, err)
	}
	return nil
}

// metadataPatch is a merge patch in which nil removes a key.
type metadataPatch struct {
	Metadata struct {
		Annotations     map[string]*string `json:"annotations"`
		ResourceVersion string             `json:"resourceVersion,omitempty"`
	} `json:"metadata"`
}
