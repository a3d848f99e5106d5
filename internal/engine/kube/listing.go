package kube

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Visitor gets the metadata of each object of a listing.
type Visitor func(wire.OwnedObject, metav1.Object)

// storedKind is a kind whose objects the cluster stores.
type storedKind struct {
	Resource
	kind string
}

// storedKinds lists them in their preferred versions. With an error for some API groups it still lists the others.
func (c *Client) storedKinds(ctx context.Context) (kinds []storedKind, err error) {
	client, err := discovery.NewDiscoveryClientForConfig(c.Bound(ctx))
	if err != nil {
		return nil, err
	}
	groups, err := client.ServerPreferredResources()
	for _, group := range groups {
		gv, _ := schema.ParseGroupVersion(group.GroupVersion)
		for _, r := range group.APIResources {
			// Nobody deploys events, and there are more of them than of anything else.
			isEvent := r.Kind == "Event" && (gv.Group == "" || gv.Group == "events.k8s.io")
			if !isEvent && !strings.Contains(r.Name, "/") && slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete") {
				kinds = append(kinds, storedKind{Resource{GroupVersionResource: gv.WithResource(r.Name), Namespaced: r.Namespaced}, r.Kind})
			}
		}
	}
	return kinds, err
}

func (c *Client) visit(ctx context.Context, of storedKind, namespace, selector string, found Visitor) error {
	_, err := list(ctx, c.metadata().Resource(of.GroupVersionResource).Namespace(namespace), metav1.ListOptions{LabelSelector: selector}, Follower{
		Listing: func() {},
		Seen: func(o metav1.Object, _ bool) bool {
			found(wire.OwnedObject{ObjectID: api.ObjectID{Group: of.Group, Kind: of.kind, Namespace: o.GetNamespace(), Name: o.GetName()}, Version: of.Version}, o)
			return false
		},
	})
	if err != nil {
		return redact.Errorf("list %s: %w", redact.Safe(of.GroupResource().String()), err)
	}
	return nil
}

// Labelled visits each object that a selector matches, whatever its kind. It passes over the kinds that the cluster
// will not list.
func (c *Client) Labelled(ctx context.Context, selector string, found Visitor) error {
	kinds, err := c.storedKinds(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return redact.Errorf("list the cluster's APIs: %w", err)
	}
	for _, kind := range kinds {
		err := c.visit(ctx, kind, "", selector, found)
		if err != nil && !errors.As(err, new(*apierrors.StatusError)) {
			return err
		}
	}
	return nil
}

// InNamespace visits each object in a namespace, but for events. It fails unless it has seen them all.
func (c *Client) InNamespace(ctx context.Context, namespace string, found Visitor) error {
	kinds, err := c.storedKinds(ctx)
	if err != nil {
		return redact.Errorf("list the cluster's APIs: %w", err)
	}
	for _, kind := range kinds {
		if !kind.Namespaced {
			continue
		}
		// A kind whose CRD has just been deleted has no objects.
		err := c.visit(ctx, kind, namespace, "", found)
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// OfKind visits each object of a kind, in all namespaces.
func (c *Client) OfKind(ctx context.Context, kind schema.GroupVersionKind, found Visitor) error {
	resource, err := c.Resource(ctx, kind)
	if err != nil {
		return err
	}
	return c.visit(ctx, storedKind{resource, kind.Kind}, "", "", found)
}
