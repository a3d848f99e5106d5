package kube

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// IDOf is the identity of an object whose namespace is settled.
func IDOf(o *Object) api.ObjectID {
	kind := o.GroupVersionKind()
	metadata, _ := o.Object["metadata"].(map[string]any)
	namespace, _ := metadata["namespace"].(string)
	name, _ := metadata["name"].(string)
	return api.ObjectID{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
}

// KindOf is the kind of a recorded object, in the version in which it was written.
func KindOf(object wire.OwnedObject) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: object.Group, Version: object.Version, Kind: object.Kind}
}

// In gives access to the objects of a resource in one namespace, or in all with "".
func (c *Client) In(resource Resource, namespace string) dynamic.ResourceInterface {
	if !resource.Namespaced {
		namespace = ""
	}
	return direct{c.dynamic().Resource(resource.GroupVersionResource).Namespace(namespace), c, resource, namespace}
}

// For gives access to an object and its like.
func (c *Client) For(ctx context.Context, o *Object) (dynamic.ResourceInterface, error) {
	resource, err := c.resourceOf(ctx, o)
	if err != nil {
		return nil, err
	}
	return c.In(resource, o.GetNamespace()), nil
}

func (c *Client) resourceOf(ctx context.Context, o *Object) (Resource, error) {
	resource, err := c.Resource(ctx, o.GroupVersionKind())
	if err == nil && resource.Namespaced != (o.GetNamespace() != "") {
		err = fmt.Errorf("the kind %s has been defined meanwhile", o.GetKind())
	}
	return resource, err
}

// ApplyOptions are those of Tender's server-side apply. That refuses an unknown field whatever it is told. Strict would only
// have the server parse the body a second time, for duplicate keys, which an encoded map cannot have.
func ApplyOptions(manager string) metav1.PatchOptions {
	return metav1.PatchOptions{FieldManager: manager, Force: new(true), FieldValidation: metav1.FieldValidationIgnore}
}

// Apply sends a server-side apply. Unlike For, it mostly needs no client of client-go.
func (c *Client) Apply(ctx context.Context, o *Object, manager string) (*Object, error) {
	resource, err := c.resourceOf(ctx, o)
	if err != nil {
		return nil, err
	}
	id, body, options := IDOf(o), Encode(o.Object), ApplyOptions(manager)
	applied, err := direct{client: c, resource: resource, namespace: id.Namespace}.send(ctx, id.Name, nil, patchCall(types.ApplyPatchType, body, options))
	if errors.Is(err, errFallBack) {
		// The server may have made the object even so, and would then refuse a second try as if it were another's.
		return nil, apierrors.NewServiceUnavailable("the server has asked for another try")
	}
	return applied, err
}

// Live reads an object, in whichever version is served. It returns nil if the cluster says that there is none.
func (c *Client) Live(ctx context.Context, object wire.OwnedObject) (*Object, error) {
	for retried := false; ; retried = true {
		resource, err := c.AnyResource(ctx, KindOf(object))
		if errors.Is(err, ErrUnserved) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		// While its kind was unknown, a cluster-scoped object went on record with a namespace. That entry is no object.
		if resource.Namespaced != (object.Namespace != "") {
			return nil, nil
		}
		live, err := c.In(resource, object.Namespace).Get(ctx, object.Name, metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			return live, err
		}
		// A bare 404 is about the path and not the object: the version is gone, and another may hold it.
		if retried || !apierrors.IsUnexpectedServerError(err) && hasDetails(err) {
			return nil, nil
		}
		c.ForgetKinds()
	}
}

func hasDetails(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Details != nil && status.Status().Details.Name != ""
}
