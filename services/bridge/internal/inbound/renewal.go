package inbound

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// renewals returns the Secrets to update with the kubeconfig that Tender has renewed. A Secret that has been edited since
// it was stored is left out: the planner must first say whether the renewal outlives the edit.
func (w *world) renewals() (secrets []*unstructured.Unstructured) {
	for key, entry := range w.stored.Entries {
		stored, isSecret := entry.Object.(*corev1.Secret)
		if !isSecret || entry.Renewed == nil || entry.Origin == nil {
			continue
		}
		live := w.found[management.RefTo(key)].Object
		renewed := base64.StdEncoding.EncodeToString(stored.Data[entry.Renewed.Key])
		if live == nil || live.Content != entry.Origin.Content || live.Text("data", entry.Renewed.Key) == renewed {
			continue
		}
		secret := live.DeepCopy()
		if unstructured.SetNestedField(secret.Object, renewed, "data", entry.Renewed.Key) == nil {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

func (i *Importer) writeRenewals(ctx context.Context, w *world) (failure error) {
	if i.ReadOnly {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, management.RequestTimeout)
	defer cancel()
	for _, secret := range w.renewals() {
		_, err := i.Cluster.Objects.Resource(management.Secrets).Namespace(secret.GetNamespace()).Update(ctx, secret, metav1.UpdateOptions{})
		if err != nil && !apierrors.IsConflict(err) {
			failure = errors.Join(failure, fmt.Errorf("write a renewed token into Secret %s/%s: %w", secret.GetNamespace(), secret.GetName(), err))
		}
	}
	return failure
}
