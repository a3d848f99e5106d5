// Package simulated stands in for API servers in the benchmarks.
package simulated

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
)

// Clusters answers as API servers that hold one Node and accept everything.
type Clusters struct{}

const (
	coreResources = `{"kind":"APIResourceList","groupVersion":"v1","resources":[{"name":"configmaps","namespaced":true,"kind":"ConfigMap"},{"name":"namespaces","kind":"Namespace"},` +
		`{"name":"nodes","kind":"Node","verbs":["list","watch"]}]}`
	nodes = `{"kind":"PartialObjectMetadataList","apiVersion":"meta.k8s.io/v1","metadata":{"resourceVersion":"1"},"items":[` +
		`{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":{"name":"n1","resourceVersion":"1","labels":{"accelerator":"gpu"}}}]}`
	notFound     = `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","details":{"name":%q,"kind":"configmaps"},"code":404}`
	serverFields = `"metadata":{"uid":"0b9c5d6e-8f0a-4c1b-9d2e-3f4a5b6c7d8e","resourceVersion":"1","creationTimestamp":"2026-01-01T00:00:00Z",` +
		`"managedFields":[{"manager":%q,"operation":"Apply","apiVersion":"v1","time":"2026-01-01T00:00:00Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:content":{}}}}],`
)

// RoundTrip implements http.RoundTripper.
func (Clusters) RoundTrip(request *http.Request) (*http.Response, error) {
	var body string
	code := http.StatusOK
	switch address := request.URL.Path; {
	case request.Method == http.MethodPatch:
		sent, err := io.ReadAll(request.Body)
		request.Body.Close()
		if err != nil {
			return nil, err
		}
		body = strings.Replace(string(sent), `"metadata":{`, fmt.Sprintf(serverFields, request.URL.Query().Get("fieldManager")), 1)
	case address == "/version":
		body = `{"major":"1","minor":"34","gitVersion":"v1.34.0"}`
	case address == "/api/v1/nodes" && request.URL.Query().Has("watch"):
		return silentWatch(request), nil
	case address == "/api/v1/nodes":
		body = nodes
	case address == "/api/v1":
		body = coreResources
	case address == "/api/v1/namespaces/kube-system":
		body = fmt.Sprintf(`{"kind":"Namespace","apiVersion":"v1","metadata":{"name":"kube-system","uid":%q}}`, request.URL.Host)
	default:
		code, body = http.StatusNotFound, fmt.Sprintf(notFound, path.Base(address))
	}
	return &http.Response{
		StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body)), Request: request,
	}, nil
}

// silentWatch tells of no change, for as long as its request lasts.
func silentWatch(request *http.Request) *http.Response {
	events, feed := io.Pipe()
	context.AfterFunc(request.Context(), func() { feed.CloseWithError(request.Context().Err()) })
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: events, Request: request}
}
