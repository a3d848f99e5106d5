package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/internal/wire"
)

// longestQuote bounds what an error quotes of an answer that is not the API server's.
const longestQuote = 2048

var (
	errNoObject = errors.New("the answer is not a Kubernetes object")
	// errFallBack has the dynamic client take a request over: it refuses bad names, follows redirects, and retries.
	errFallBack = errors.New("the request is for the dynamic client")
)

var answers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// direct is the dynamic client with its own forms of the two verbs that every object needs, at half the cost.
// That client builds each address several times, and decodes each answer several times.
type direct struct {
	dynamic.ResourceInterface
	client    *Client
	resource  Resource
	namespace string
}

func (d direct) Get(ctx context.Context, name string, options metav1.GetOptions, subresources ...string) (*Object, error) {
	if options.ResourceVersion == "" {
		if object, err := d.send(ctx, name, subresources, call{method: http.MethodGet}); !errors.Is(err, errFallBack) {
			return object, err
		}
	}
	return d.ResourceInterface.Get(ctx, name, options, subresources...)
}

func (d direct) Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (*Object, error) {
	if object, err := d.send(ctx, name, subresources, patchCall(kind, patch, options)); !errors.Is(err, errFallBack) {
		return object, err
	}
	return d.ResourceInterface.Patch(ctx, name, kind, patch, options, subresources...)
}

// call is a request whose answer is JSON.
type call struct {
	method, path, query string
	kind                types.PatchType
	body                []byte
}

func patchCall(kind types.PatchType, patch []byte, options metav1.PatchOptions) call {
	query := make([]string, 0, 4)
	for _, stage := range options.DryRun {
		query = append(query, "dryRun="+url.QueryEscape(stage))
	}
	if options.FieldManager != "" {
		query = append(query, "fieldManager="+url.QueryEscape(options.FieldManager))
	}
	if options.FieldValidation != "" {
		query = append(query, "fieldValidation="+url.QueryEscape(options.FieldValidation))
	}
	if options.Force != nil {
		query = append(query, "force="+strconv.FormatBool(*options.Force))
	}
	return call{method: http.MethodPatch, query: strings.Join(query, "&"), kind: kind, body: patch}
}

func (d direct) send(ctx context.Context, name string, subresources []string, c call) (*Object, error) {
	if name == "" || len(rest.IsValidPathSegmentName(name))+len(rest.IsValidPathSegmentName(d.namespace)) > 0 {
		return nil, errFallBack
	}
	parent := pathOf(d.resource.GroupVersion())
	if d.namespace != "" {
		parent += "/namespaces/" + d.namespace
	}
	c.path = parent + "/" + d.resource.Resource + "/" + name
	for _, subresource := range subresources {
		c.path = path.Join(c.path, subresource)
	}
	object := &Object{}
	err := d.client.do(ctx, c, func(answer []byte) (err error) {
		if object.Object, err = decode(answer); err != nil || object.GetKind() == "" {
			return errNoObject
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return object, nil
}

// do makes a call, and lends the body of a successful answer to read.
func (c *Client) do(ctx context.Context, call call, read func(answer []byte) error) error {
	var body io.Reader
	if call.body != nil {
		body = bytes.NewReader(call.body)
	}
	request, err := http.NewRequestWithContext(ctx, call.method, placeholderHost, body)
	if err != nil {
		return err
	}
	request.URL.Path, request.URL.RawQuery = call.path, call.query
	request.Header["Accept"] = []string{"application/json"}
	if call.kind != "" {
		request.Header["Content-Type"] = []string{string(call.kind)}
	}
	// An http.Client would only add the cost of getting ready for redirects.
	response, err := c.RoundTrip(request)
	if err != nil {
		lost := utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
		if lost && call.method == http.MethodGet && !isProbe(ctx) {
			return errFallBack
		}
		return &url.Error{Op: call.method[:1] + strings.ToLower(call.method[1:]), URL: request.URL.String(), Err: err}
	}
	buffer := answers.Get().(*bytes.Buffer)
	defer answers.Put(buffer)
	buffer.Reset()
	_, err = buffer.ReadFrom(response.Body)
	_ = response.Body.Close()
	switch {
	case err != nil:
		return fmt.Errorf("read the answer: %w", err)
	case response.StatusCode/100 == 2:
		return read(buffer.Bytes())
	case response.StatusCode/100 == 3:
		return errFallBack
	}
	return refusal(ctx, call.method, response, buffer.Bytes())
}

// refusal gives the error that client-go would. If the server asks for a pause, it makes that, but not for a probe.
func refusal(ctx context.Context, method string, response *http.Response, answer []byte) error {
	code := response.StatusCode
	if !isProbe(ctx) && (code == http.StatusTooManyRequests || code >= http.StatusInternalServerError) {
		if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
			select {
			case <-time.After(time.Duration(seconds) * time.Second):
				return errFallBack
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	if status, err := wire.Decode[metav1.Status](answer); err == nil && status.Status == metav1.StatusFailure {
		return &apierrors.StatusError{ErrStatus: *status}
	}
	message := "unknown"
	if media := response.Header.Get("Content-Type"); media == "" || strings.HasPrefix(media, "text/") {
		message = strings.TrimSpace(string(answer[:min(len(answer), longestQuote)]))
	}
	return apierrors.NewGenericServerResponse(code, method, schema.GroupResource{}, "", message, 0, true)
}
