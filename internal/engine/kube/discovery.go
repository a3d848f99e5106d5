package kube

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"github.com/tenderfleet/tender/internal/redact"
)

// ErrUnserved says that the cluster has answered that it lacks a kind. A failed lookup is never this error.
var ErrUnserved = redact.Errorf("the cluster does not serve")

// Resource is how a kind is reached.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
	// HasStatus says that the kind has a status subresource.
	HasStatus bool
}

// universal has the kinds that no API server works without, so that no cluster need be asked for them.
var universal = map[schema.GroupVersionKind]Resource{
	coreV1.WithKind("ConfigMap"):      {GroupVersionResource: coreV1.WithResource("configmaps"), Namespaced: true},
	coreV1.WithKind("Secret"):         {GroupVersionResource: coreV1.WithResource("secrets"), Namespaced: true},
	coreV1.WithKind("ServiceAccount"): {GroupVersionResource: coreV1.WithResource("serviceaccounts"), Namespaced: true},
	coreV1.WithKind("Namespace"):      {GroupVersionResource: coreV1.WithResource("namespaces"), HasStatus: true},
}

var coreV1 = schema.GroupVersion{Version: "v1"}

func pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

// catalog remembers what a cluster serves. It asks for one group at a time, and again whenever a kind is missing.
type catalog struct {
	mu        sync.Mutex
	version   version.Info
	resources map[schema.GroupVersionKind]Resource
	// served is the whole list, which only charts need, and servedAt is when it was asked for.
	served   []string
	servedAt time.Time
	// forgotten counts the calls of Forget, so that a list asked for before one is not kept after it.
	forgotten int
	// asking lets one lookup answer all that wait for the same thing.
	asking sync.Mutex
}

func (k *catalog) sawVersion(info version.Info) {
	k.mu.Lock()
	defer k.mu.Unlock()
	// Others add CRDs too, so the whole list lasts only from one probe to the next.
	k.version, k.served = info, nil
}

func (k *catalog) lookUp(kind schema.GroupVersionKind) (Resource, bool) {
	if resource, ok := universal[kind]; ok {
		return resource, true
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	resource, ok := k.resources[kind]
	return resource, ok
}

func (k *catalog) learn(list *metav1.APIResourceList) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.resources == nil {
		k.resources = map[schema.GroupVersionKind]Resource{}
	}
	gv, _ := schema.ParseGroupVersion(list.GroupVersion)
	hasStatus := map[string]bool{}
	for _, r := range list.APIResources {
		if name, is := strings.CutSuffix(r.Name, "/status"); is {
			hasStatus[name] = true
		}
	}
	for _, r := range list.APIResources {
		if isResource(r) {
			k.resources[gv.WithKind(r.Kind)] = Resource{gv.WithResource(r.Name), r.Namespaced, hasStatus[r.Name]}
		}
	}
}

// isResource is false of a subresource.
func isResource(r metav1.APIResource) bool { return !strings.Contains(r.Name, "/") }

// ForgetKinds drops what is known of the cluster's kinds, as after a change to a CRD.
func (c *Client) ForgetKinds() {
	c.catalog.mu.Lock()
	defer c.catalog.mu.Unlock()
	c.catalog.resources, c.catalog.served = nil, nil
	c.catalog.forgotten++
}

// ForgetKind has one kind looked up again.
func (c *Client) ForgetKind(kind schema.GroupKind) {
	c.catalog.mu.Lock()
	defer c.catalog.mu.Unlock()
	maps.DeleteFunc(c.catalog.resources, func(known schema.GroupVersionKind, _ Resource) bool { return known.GroupKind() == kind })
}

// Resource looks a kind up in exactly its version.
func (c *Client) Resource(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	if resource, ok := c.catalog.lookUp(kind); ok {
		return resource, nil
	}
	c.catalog.asking.Lock()
	defer c.catalog.asking.Unlock()
	if resource, ok := c.catalog.lookUp(kind); ok {
		return resource, nil
	}
	var list metav1.APIResourceList
	if err := c.getJSON(ctx, pathOf(kind.GroupVersion()), &list); err != nil && !apierrors.IsNotFound(err) {
		return Resource{}, redact.Errorf("look up the kind %s in %s: %w", kind.Kind, kind.GroupVersion(), err)
	}
	c.catalog.learn(&list)
	if resource, ok := c.catalog.lookUp(kind); ok {
		return resource, nil
	}
	return Resource{}, redact.Errorf("%w the kind %s in %s", ErrUnserved, kind.Kind, kind.GroupVersion())
}

// AnyResource is Resource, but falls back to the other versions of the kind's group.
func (c *Client) AnyResource(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	resource, unserved := c.Resource(ctx, kind)
	if !errors.Is(unserved, ErrUnserved) || kind.Group == "" {
		return resource, unserved
	}
	var group metav1.APIGroup
	if err := c.getJSON(ctx, "/apis/"+kind.Group, &group); err != nil && !apierrors.IsNotFound(err) {
		return Resource{}, redact.Errorf("look up the API group %s: %w", kind.Group, err)
	}
	for _, served := range group.Versions {
		if resource, err := c.Resource(ctx, kind.GroupKind().WithVersion(served.Version)); !errors.Is(err, ErrUnserved) {
			return resource, err
		}
	}
	return Resource{}, unserved
}

// Served returns the cluster's version, and each of its group/version and group/version/Kind. The list is no older
// than since.
func (c *Client) Served(ctx context.Context, since time.Time) (version.Info, []string, error) {
	k := &c.catalog
	k.asking.Lock()
	defer k.asking.Unlock()
	k.mu.Lock()
	info, known, knownAt, forgotten := k.version, k.served, k.servedAt, k.forgotten
	k.mu.Unlock()
	if known != nil && !knownAt.Before(since) {
		return info, known, nil
	}
	asked := time.Now()
	client, err := discovery.NewDiscoveryClientForConfig(c.Bound(ctx))
	if err != nil {
		return info, nil, err
	}
	// One broken aggregated API must not stop every chart.
	_, lists, err := client.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return info, nil, redact.Errorf("list the cluster's APIs: %w", err)
	}
	var served []string
	for _, list := range lists {
		k.learn(list)
		served = append(served, list.GroupVersion)
		for _, r := range list.APIResources {
			served = append(served, list.GroupVersion+"/"+r.Kind)
		}
	}
	// Discovery's order is random, and equal clusters must give a chart equal inputs.
	slices.Sort(served)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.forgotten == forgotten {
		k.served, k.servedAt = served, asked
	}
	return info, served, nil
}
