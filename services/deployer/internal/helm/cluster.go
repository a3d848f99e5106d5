package helm

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	helmkube "helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer/internal/apply"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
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
	resources := make(helmkube.ResourceList, len(objects))
	for i, o := range objects {
		mapping := &meta.RESTMapping{GroupVersionKind: o.GroupVersionKind(), Scope: meta.RESTScopeRoot}
		resources[i] = &resource.Info{Client: nothingExists, Mapping: mapping, Namespace: o.GetNamespace(), Name: o.GetName(), Object: o}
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

// isHook relies on Helm passing each hook's manifest by itself, and keeping hooks out of a release's manifest.
func (c cluster) isHook(resources helmkube.ResourceList) bool {
	for _, o := range objectsOf(resources) {
		if _, annotated := o.GetAnnotations()[release.HookAnnotation]; annotated {
			return true
		}
	}
	return false
}

func (c cluster) Create(resources helmkube.ResourceList) (*helmkube.Result, error) {
	if !c.isHook(resources) {
		return c.Update(nil, resources, false)
	}
	c.observed = nil // A hook takes time, and may change what was seen.
	for _, info := range resources {
		if err := c.createHook(info); err != nil {
			return &helmkube.Result{}, c.fail(fmt.Errorf("%s %s: %w", info.Mapping.GroupVersionKind.Kind, info.Name, err))
		}
	}
	return &helmkube.Result{Created: resources}, nil
}

// createHook leaves the live object in info, for the wait that follows.
func (c cluster) createHook(info *resource.Info) error {
	hook := info.Object.(*kube.Object)
	if c.Alters && c.Options.PostRenderStrategy != api.PostRenderNoHooks {
		patched, err := c.Finish([]*kube.Object{hook.DeepCopy()})
		if err != nil {
			return err
		}
		if len(patched) == 0 {
			info.Object = &kube.Object{}
			return nil
		}
		hook = patched[0]
	}
	objects, err := c.Cluster.For(c.ctx, hook)
	if err != nil {
		return err
	}
	options := metav1.CreateOptions{FieldManager: apply.ManagerHelm, FieldValidation: metav1.FieldValidationStrict}
	if c.Options.DisableOpenAPIValidation {
		options.FieldValidation = metav1.FieldValidationIgnore
	}
	live, err := objects.Create(c.ctx, hook, options)
	if apierrors.IsAlreadyExists(err) && apply.IsContainer(hook) {
		return nil
	} else if apierrors.IsAlreadyExists(err) {
		// An attempt that was cut short may have left it, and then no retry would ever get past it.
		if err = c.deleteHook(hook); err == nil {
			err = c.awaitDeleted(hook)
		}
		if err == nil {
			live, err = objects.Create(c.ctx, hook, options)
		}
	}
	if err != nil {
		return err
	}
	info.Object = live
	return apply.AwaitServed(c.ctx, c.Cluster, live)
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
	writer := c.Writer()
	writer.Replace = replace
	err = writer.Write(c.ctx, c.changed(items))
	for i, item := range items {
		if item.Live != nil {
			if target[i].Object = item.Live; absent[i] {
				result.Created = append(result.Created, target[i])
			}
		}
	}
	if c.Books.Written(items); err == nil {
		err = c.Books.Prune(c.ctx)
	}
	return result, c.fail(err)
}

// items uses what the gate saw. A rollback passes no gate, and begins afresh.
func (c cluster) items(objects []*kube.Object) ([]*apply.Item, error) {
	if observed := c.observed; observed != nil && c.cause == nil {
		c.observed = nil
		items := make([]*apply.Item, len(objects))
		for i, o := range objects {
			items[i] = observed[kube.IDOf(o)]
		}
		return items, nil
	}
	if c.cause != nil {
		c.restartClock()
	}
	if err := errors.Join(c.Books.Want(c.ctx, apply.Holdings(objects), nil), c.Books.Sync(c.ctx)); err != nil {
		return nil, err
	}
	return apply.Observe(c.ctx, c.Cluster, objects)
}

func (c cluster) Delete(resources helmkube.ResourceList) (*helmkube.Result, []error) {
	return c.DeleteWithPropagationPolicy(resources, metav1.DeletePropagationBackground)
}

func (c cluster) DeleteWithPropagationPolicy(resources helmkube.ResourceList, propagation metav1.DeletionPropagation) (*helmkube.Result, []error) {
	var err error
	if objects := objectsOf(resources); c.isHook(resources) {
		for _, hook := range objects {
			err = errors.Join(err, c.deleteHook(hook))
		}
	} else {
		err = c.Books.Discard(c.ctx, apply.Holdings(objects), propagation)
	}
	if c.fail(err) != nil {
		return nil, []error{err}
	}
	return &helmkube.Result{Deleted: resources}, nil
}

// deleteHook spares an object that merely has the hook's name, and a Namespace or CRD, which may hold what is wanted.
func (c cluster) deleteHook(hook *kube.Object) error {
	if hook.GetName() == "" {
		return nil
	}
	live, err := c.Cluster.Live(c.ctx, wire.Holding{ObjectID: kube.IDOf(hook), Version: hook.GroupVersionKind().Version})
	if err != nil || live == nil {
		return err
	}
	_, isHook := live.GetAnnotations()[release.HookAnnotation]
	if !isHook && apply.ReleaseOf(live) != c.Namespace+"/"+c.Name || apply.IsContainer(live) {
		return nil
	}
	objects, err := c.Cluster.For(c.ctx, live)
	if err == nil {
		err = objects.Delete(c.ctx, live.GetName(), metav1.DeleteOptions{
			Preconditions: metav1.NewUIDPreconditions(string(live.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	}
	if c.lingers[kube.IDOf(hook)] = live; apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
