package kube

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/redact"
)

// ConfirmUnserved returns nil if the cluster lists its APIs, and none has the kind. ErrUnserved alone may rest on a 404,
// which a proxy that has lost its cluster gives too.
func (c *Client) ConfirmUnserved(ctx context.Context, kind schema.GroupKind) error {
	versions, err := c.versionsOf(ctx, kind.Group)
	if err != nil {
		return err
	}
	for _, version := range versions {
		var list metav1.APIResourceList
		if err := c.getJSON(ctx, pathOf(schema.GroupVersion{Group: kind.Group, Version: version}), &list); err != nil {
			return err
		}
		if len(list.APIResources) == 0 {
			return redact.Errorf("its API group lists no kinds")
		}
		if slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind && isResource(r) }) {
			return redact.Errorf("the cluster's APIs are changing")
		}
	}
	return nil
}

func (c *Client) versionsOf(ctx context.Context, group string) (versions []string, err error) {
	if group == "" {
		return []string{coreV1.Version}, nil
	}
	var all metav1.APIGroupList
	if err := c.getJSON(ctx, "/apis", &all); err != nil {
		return nil, err
	}
	if len(all.Groups) == 0 {
		return nil, redact.Errorf("the cluster lists no APIs")
	}
	for _, served := range all.Groups {
		if served.Name == group {
			for _, version := range served.Versions {
				versions = append(versions, version.Version)
			}
		}
	}
	return versions, nil
}
