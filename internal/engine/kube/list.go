package kube

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/redact"
)

// List reads the selected objects of a kind, in one namespace or in all with "". It fails if there are more than most.
// A kind that the cluster does not serve has none.
func (c *Client) List(ctx context.Context, kind schema.GroupVersionKind, namespace string, selector metav1.ListOptions, most int) ([]*Object, error) {
	resource, err := c.Resource(ctx, kind)
	if errors.Is(err, ErrUnserved) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var objects []*Object
	for selector.Limit = pageSize; ; {
		page, err := c.In(resource, namespace).List(ctx, selector)
		switch {
		case apierrors.IsNotFound(err): // Its CRD has been deleted.
			c.ForgetKinds()
			return nil, nil
		case err != nil:
			return nil, redact.Errorf("list %s: %w", redact.Safe(resource.GroupResource().String()), err)
		case len(objects)+len(page.Items) > most:
			return nil, redact.Errorf("list %s: there are more than the limit of %d", redact.Safe(resource.GroupResource().String()), most)
		}
		for i := range page.Items {
			objects = append(objects, &page.Items[i])
		}
		selector.Continue = page.GetContinue()
		if selector.Continue == "" {
			return objects, nil
		}
	}
}
