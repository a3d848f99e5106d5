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
	// errFallBack has the dynamic client take a request over: it refuses bad names, and retries.
	errFallBack = errors.New("the request is for the dynamic client")
)

var answers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// direct is the dynamic client with its own forms of the two verbs that every object needs, at half the cost.
// That client builds each address several times, and decodes each answer several times.
type direct struct {
	dynamic.ResourceInterface
	client    *http.Client
	resource  Resource
	namespace string
}

func (d direct) Get(ctx context.Context, name string, options metav1.GetOptions, subresources ...string) (*Object, error) {
	if options.ResourceVersion == "" {
		if object, err := d.send(ctx, http.MethodGet, name, subresources, nil, "", nil); !errors.Is(err, errFallBack) {
			return object, err
		}
	}
	return d.ResourceInterface.Get(ctx, name, options, subresources...)
}

func (d direct) Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (*Object, error) {
	query := url.Values{"dryRun": options.DryRun}
	if options.FieldManager != "" {
		query.Set("fieldManager", options.FieldManager)
	}
	if options.FieldValidation != "" {
		query.Set("fieldValidation", options.FieldValidation)
	}
	if options.Force != nil {
		query.Set("force", strconv.FormatBool(*options.Force))
	}
	if object, err := d.send(ctx, http.MethodPatch, name, subresources, query, kind, bytes.NewReader(patch)); !errors.Is(err, errFallBack) {
		return object, err
	}
	return d.ResourceInterface.Patch(ctx, name, kind, patch, options, subresources...)
}

func (d direct) send(ctx context.Context, method, name string, subresources []string, query url.Values, kind types.PatchType, body io.Reader) (*Object, error) {
	if name == "" || len(rest.IsValidPathSegmentName(name))+len(rest.IsValidPathSegmentName(d.namespace)) > 0 {
		return nil, errFallBack
	}
	request, err := http.NewRequestWithContext(ctx, method, placeholderHost, body)
	if err != nil {
		return nil, err
	}
	parent := pathOf(d.resource.GroupVersion())
	if d.namespace != "" {
		parent += "/namespaces/" + d.namespace
	}
	request.URL.Path, request.URL.RawQuery = path.Join(parent, d.resource.Resource, name, path.Join(subresources...)), query.Encode()
	request.Header.Set("Accept", "application/json")
	if kind != "" {
		request.Header.Set("Content-Type", string(kind))
	}
	response, err := d.client.Do(request)
	if err != nil {
		if method == http.MethodGet && (utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)) {
			return nil, errFallBack
		}
		return nil, err
	}
	buffer := answers.Get().(*bytes.Buffer)
	defer answers.Put(buffer)
	buffer.Reset()
	_, err = buffer.ReadFrom(response.Body)
	_ = response.Body.Close()
	if err != nil {
		return nil, fmt.Errorf("read the answer: %w", err)
	}
	answer := buffer.Bytes()
	if response.StatusCode/100 != 2 {
		return nil, refusal(ctx, method, response, answer)
	}
	object := &Object{}
	if object.Object, err = wire.DecodeUnstructured(answer); err != nil || object.GetKind() == "" {
		return nil, errNoObject
	}
	return object, nil
}

// refusal gives the error that client-go would. If the server asks for a pause, it makes that.
func refusal(ctx context.Context, method string, response *http.Response, answer []byte) error {
	code := response.StatusCode
	if code == http.StatusTooManyRequests || code >= http.StatusInternalServerError {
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
