package apply

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer/internal/fault"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
)

// recreate answers the refusal of a change to an object that exists.
func (w *Writer) recreate(ctx context.Context, objects dynamic.ResourceInterface, item *Item, refusal error) (*kube.Object, error) {
	_, asked := item.Wanted.GetAnnotations()[api.AnnotationForceRecreate]
	switch {
	case IsContainer(item.Wanted):
		return nil, refusal
	case !w.Force && !asked && isImmutable(refusal):
		return nil, fault.Lasting(fmt.Errorf("%w; to have the object deleted and made again, use force: the field of a policyRefs or kustomizationRefs entry, or the annotation %s on the object", refusal, api.AnnotationForceRecreate))
	case !w.Force && !asked:
		return nil, refusal
	}
	// The server validates before it finds the name taken, so an object that is simply wrong does not cost the old one.
	_, err := objects.Create(ctx, item.Wanted, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsInvalid(err) && !strings.Contains(err.Error(), "already allocated") {
		return nil, err
	}
	if err := deleteExactly(ctx, objects, item.Live, metav1.DeletePropagationBackground); err != nil {
		return nil, err
	}
	if err := AwaitGone(ctx, w.Cluster, item.Live, settleTimeout); err != nil {
		return nil, err
	}
	return w.send(ctx, objects, item.Wanted, nil)
}

// isImmutable matches the wordings of the API server, which has no code for this.
func isImmutable(err error) bool {
	for _, words := range []string{"immutable", "may not change", "cannot change", "updates to statefulset spec", "updates to parameters are forbidden"} {
		if strings.Contains(err.Error(), words) {
			return true
		}
	}
	return false
}
