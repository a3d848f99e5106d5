package helm

import (
	"errors"
	"io"
	"net/http"

	helmkube "helm.sh/helm/v3/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
)

// cluster is what Helm gets as its Kubernetes client.
type cluster struct{ *session }

var (
	_ helmkube.InterfaceExt                 = cluster{}
	_ helmkube.InterfaceDeletionPropagation = cluster{}
)

// IsReachable leaves that to the probes.
func (cluster) IsReachable() error { return nil }

// nothingExists answers the one request that Helm sends by itself, for its check of ownership. The gate has made
// that check already.
var nothingExists, _ = rest.UnversionedRESTClientFor(&rest.Config{
	Host: "http://cluster", QPS: -1, Transport: notFound{},
	ContentConfig: rest.ContentConfig{NegotiatedSerializer: scheme.Codecs.WithoutConversion()},
})

type notFound struct{}

func (notFound) RoundTrip(request *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody, Request: request}, nil
}

// Build leaves validation to the server.
func (c cluster) Build(manifest io.Reader, _ bool) (helmkube.ResourceList, error) {
	text, err := io.ReadAll(manifest)
	if err != nil {
		return nil, err
	}
	objects, err := c.objects(string(text))
	resources, source := make(helmkube.ResourceList, len(objects)), ""
	if isHookManifest(text) {
		source = hookSource
	}
	for i, o := range objects {
		mapping := &meta.RESTMapping{GroupVersionKind: o.GroupVersionKind(), Scope: meta.RESTScopeRoot}
		resources[i] = &resource.Info{Client: nothingExists, Mapping: mapping, Namespace: o.GetNamespace(), Name: o.GetName(), Object: o, Source: source}
	}
	return resources, c.fail(err)
}

func objectsOf(resources helmkube.ResourceList) []*kube.Object {
	objects := make([]*kube.Object, len(resources))
	for i, info := range resources {
		objects[i] = info.Object.(*kube.Object)
	}
	return objects
}

func isHook(resources helmkube.ResourceList) bool {
	return len(resources) > 0 && resources[0].Source == hookSource
}

// Create gets no resources only for a hook that is an empty List.
func (c cluster) Create(resources helmkube.ResourceList) (*helmkube.Result, error) {
	if len(resources) > 0 && !isHook(resources) {
		return c.Update(nil, resources, false)
	}
	c.observed = nil // A hook takes time, and may change what was seen.
	for _, info := range resources {
		id := kube.IDOf(info.Object.(*kube.Object))
		if err := c.createHook(info); err != nil {
			return &helmkube.Result{}, c.fail(redact.Errorf("%s: %w", id, err))
		}
	}
	return &helmkube.Result{Created: resources}, nil
}

// Update writes a revision's objects, whether for an install, an upgrade or a rollback, and then prunes.
func (c cluster) Update(_, target helmkube.ResourceList, replace bool) (*helmkube.Result, error) {
	result := &helmkube.Result{}
	items, err := c.items(objectsOf(target))
	if err != nil {
		return result, c.fail(err)
	}
	absent := make([]bool, len(items))
	for i, item := range items {
		absent[i] = item.Live == nil
	}
	writer := c.Writer(c.steps.Recorded())
	writer.Replace, writer.Permissions = replace, c.steps.Permissions()
	changed := c.changed(items)
	err = writer.Write(c.ctx, changed)
	// Without atomic, the next attempt finds the webhook running. A rollback has a cause, and does not wait.
	if err != nil && c.Options.Atomic && c.cause == nil {
		err = writer.AwaitWebhooks(c.ctx, changed, err, c.timeout(), c.steps.Wait)
	}
	for i, item := range items {
		if item.Live != nil {
			target[i].Object = item.Live
			if absent[i] {
				result.Created = append(result.Created, target[i])
			}
		}
	}
	c.steps.Written(items)
	if err == nil {
		err = c.steps.Prune(c.ctx)
	}
	return result, c.fail(err)
}

// items uses the live objects that the gate has read. After a hook, and in a rollback, it claims and reads them again.
func (c cluster) items(objects []*kube.Object) ([]*apply.Item, error) {
	if observed := c.observed; observed != nil && c.cause == nil {
		c.observed = nil
		items := make([]*apply.Item, len(objects))
		for i, o := range objects {
			items[i] = observed[kube.IDOf(o)]
		}
		return items, nil
	}
	if err := errors.Join(c.steps.Claim(c.ctx, apply.AllOwned(objects), nil), c.steps.Sync(c.ctx)); err != nil {
		return nil, err
	}
	return apply.Observe(c.ctx, c.Cluster, objects)
}

func (c cluster) Delete(resources helmkube.ResourceList) (*helmkube.Result, []error) {
	return c.DeleteWithPropagationPolicy(resources, metav1.DeletePropagationBackground)
}

func (c cluster) DeleteWithPropagationPolicy(resources helmkube.ResourceList, propagation metav1.DeletionPropagation) (*helmkube.Result, []error) {
	var err error
	objects := objectsOf(resources)
	switch {
	case len(objects) == 0:
	case isHook(resources):
		for _, hook := range objects {
			err = errors.Join(err, c.deleteHook(hook))
		}
	case c.uninstalling:
		err = c.steps.Discard(c.ctx, apply.AllOwned(objects), propagation)
	default:
		err = c.steps.Undo(c.ctx, apply.AllOwned(objects))
	}
	if c.fail(err) != nil {
		return nil, []error{err}
	}
	return &helmkube.Result{Deleted: resources}, nil
}
