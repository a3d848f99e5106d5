package apply

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
)

func lacksNamespace(err error) bool {
	var status apierrors.APIStatus
	return apierrors.IsNotFound(err) && errors.As(err, &status) && status.Status().Details != nil && status.Status().Details.Kind == "namespaces"
}

// InNamespace runs a creation, and once more after making the namespace if that was what it lacked.
func InNamespace(ctx context.Context, cluster *kube.Client, namespace string, create func() error) error {
	err := create()
	if !lacksNamespace(err) {
		return err
	}
	if err := EnsureNamespace(ctx, cluster, namespace); err != nil {
		return err
	}
	return create()
}

// EnsureNamespace makes a bare namespace, which no unit answers for and none removes.
func EnsureNamespace(ctx context.Context, cluster *kube.Client, name string) error {
	// Helm sets this label, and charts select namespaces by it.
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"name": name}}}
	_, err := cluster.Core().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return redact.Errorf("make the namespace %s: %w", name, err)
	}
	return nil
}
