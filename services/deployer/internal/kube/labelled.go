package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/tenderfleet/tender/internal/wire"
)

// Labelled calls found with the metadata of each object that a selector matches, whatever its kind. It passes over
// the kinds that the cluster will not list.
func (c *Client) Labelled(ctx context.Context, selector string, found func(wire.Holding, metav1.Object)) error {
	client, err := discovery.NewDiscoveryClientForConfig(c.Bound(ctx))
	if err != nil {
		return err
	}
	groups, err := client.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return fmt.Errorf("list the cluster's APIs: %w", err)
	}
	for _, group := range groups {
		gv, _ := schema.ParseGroupVersion(group.GroupVersion)
		for _, r := range group.APIResources {
			// Nobody deploys events, and there are more of them than of anything else.
			if r.Kind == "Event" || strings.Contains(r.Name, "/") || !slices.Contains(r.Verbs, "list") || !slices.Contains(r.Verbs, "patch") {
				continue
			}
			_, err := list(ctx, c.metadata.Resource(gv.WithResource(r.Name)), metav1.ListOptions{LabelSelector: selector}, Follower{
				Listing: func() {},
				Seen: func(o metav1.Object, _ bool) bool {
					found(wire.Holding{ObjectID: wire.ObjectID{Group: gv.Group, Kind: r.Kind, Namespace: o.GetNamespace(), Name: o.GetName()}, Version: gv.Version}, o)
					return false
				},
			})
			if err != nil && !errors.As(err, new(*apierrors.StatusError)) {
				return fmt.Errorf("list %s: %w", r.Name, err)
			}
		}
	}
	return nil
}
