package client

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Request is an event that may be foreseen before it is sent.
type Request struct {
	kind  wire.Type
	data  json.RawMessage
	prune string
}

// NewRequest is for any of Tender's types.
func NewRequest[Body any](t wire.Type, body Body) Request {
	return Request{kind: t, data: wire.Canonical(body)}
}

type list[T any] struct {
	metav1.TypeMeta
	Items []T `json:"items"`
}

func listOf[T any](items []T) list[T] {
	return list[T]{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: items}
}

// Applying stores objects as one change. With a selector in prune, it also deletes the other objects that match it.
func Applying(objects []api.Object, prune string) Request {
	request := NewRequest(wire.TypeApply, listOf(objects))
	request.prune = prune
	return request
}

// Deleting deletes objects as one change.
func Deleting(keys []api.Key) Request {
	heads := make([]metav1.PartialObjectMetadata, len(keys))
	for i, key := range keys {
		heads[i].TypeMeta, heads[i].Namespace, heads[i].Name = key.Kind.TypeMeta(), key.Namespace, key.Name
	}
	return NewRequest(wire.TypeDelete, listOf(heads))
}

// Do sends a request and waits for its verdict. With approve, no removal that it causes is held.
func (c *Client) Do(ctx context.Context, request Request, approve bool) (wire.Verdict, error) {
	extensions := map[string]string{}
	if request.prune != "" {
		extensions[wire.ExtensionPrune] = request.prune
	}
	if approve {
		extensions[wire.ExtensionApprove] = "true"
	}
	return Send(ctx, c, request.kind, request.data, extensions)
}

// Foresee says what a request would do, with a dry run on each cluster if diffs is set.
func (c *Client) Foresee(ctx context.Context, request Request, diffs bool) (wire.Forecast, error) {
	return Ask(ctx, c, wire.AskForecast, wire.ForecastQuery{Type: request.kind, Data: string(request.data), Prune: request.prune, Force: c.Force, Diffs: diffs})
}
