package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

var errNoObject = errors.New("the answer is not a Kubernetes object")

// direct is the dynamic client with cheaper forms of the two verbs that every object needs. That client decodes each
// answer several times over, and finds its options by reflection.
type direct struct {
	dynamic.ResourceInterface
	client    rest.Interface
	resource  Resource
	namespace string
}

func (d direct) Get(ctx context.Context, name string, options metav1.GetOptions, subresources ...string) (*Object, error) {
	request := d.client.Get()
	if options.ResourceVersion != "" {
		request.Param("resourceVersion", options.ResourceVersion)
	}
	return d.send(ctx, request, name, subresources)
}

func (d direct) Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (*Object, error) {
	request := d.client.Patch(kind).Body(patch)
	for _, stage := range options.DryRun {
		request.Param("dryRun", stage)
	}
	if options.FieldManager != "" {
		request.Param("fieldManager", options.FieldManager)
	}
	if options.FieldValidation != "" {
		request.Param("fieldValidation", options.FieldValidation)
	}
	if options.Force != nil {
		request.Param("force", strconv.FormatBool(*options.Force))
	}
	return d.send(ctx, request, name, subresources)
}

func (d direct) send(ctx context.Context, request *rest.Request, name string, subresources []string) (*Object, error) {
	if problems := rest.IsValidPathSegmentName(d.namespace); len(problems) > 0 {
		return nil, fmt.Errorf("invalid namespace %q: %v", d.namespace, problems)
	}
	if name == "" {
		return nil, errors.New("name is required")
	} else if problems := rest.IsValidPathSegmentName(name); len(problems) > 0 {
		return nil, fmt.Errorf("invalid resource name %q: %v", name, problems)
	}
	path := pathOf(d.resource.GroupVersion())
	if d.namespace != "" {
		path += "/namespaces/" + d.namespace
	}
	request.AbsPath(append([]string{path, d.resource.Resource, name}, subresources...)...)
	var code int
	result := request.Do(ctx).StatusCode(&code)
	body, err := result.Raw()
	if err != nil {
		var status metav1.Status
		if code == http.StatusNotFound && utiljson.Unmarshal(body, &status) == nil && status.Kind == "Status" && status.Status == metav1.StatusFailure {
			return nil, &apierrors.StatusError{ErrStatus: status}
		}
		return nil, result.Error()
	}
	object := &Object{}
	if utiljson.Unmarshal(body, &object.Object) != nil || object.GetKind() == "" {
		return nil, errNoObject
	}
	return object, nil
}
