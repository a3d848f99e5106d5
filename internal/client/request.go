package client

import (
	"context"
	"encoding/base64"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Request is an event that may be previewed before it is sent.
type Request struct {
	kind        contract.Type
	data        json.RawMessage
	prune       string
	withObjects bool
	// sync is set for a commit, which can only be previewed.
	sync api.Key
}

// NewRequest is for any of Tender's types.
func NewRequest[Body any](t contract.Type, body Body) Request {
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
	request := NewRequest(contract.TypeApply, listOf(objects))
	request.prune = prune
	return request
}

// Deleting deletes objects as one change.
func Deleting(keys []api.Key) Request {
	heads := make([]metav1.PartialObjectMetadata, len(keys))
	for i, key := range keys {
		heads[i].TypeMeta, heads[i].Namespace, heads[i].Name = key.Kind.TypeMeta(), key.Namespace, key.Name
	}
	return NewRequest(contract.TypeDelete, listOf(heads))
}

// Committing stands for the next commit of the repository that a FleetSync follows, with all its files in a tar.gz.
func Committing(sync api.Key, packed []byte) Request {
	return Request{sync: sync, data: base64.StdEncoding.AppendEncode(nil, packed)}
}

// WithObjects has a deletion cover the objects of the FleetSyncs that it deletes.
func (r Request) WithObjects() Request {
	r.withObjects = true
	return r
}

// Consent says which removals that a request causes need no further approval.
type Consent int

// The degrees of consent.
const (
	NoConsent Consent = iota
	ConsentToMassRemoval
	// ConsentToAll covers volumes too, if the request is a deletion.
	ConsentToAll
)

// Depth says how much a preview asks of the clusters.
type Depth int

// The depths.
const (
	StepsOnly Depth = iota
	// DeletionsOnly has a dry run on the clusters that may lose something.
	DeletionsOnly
	WithDiffs
)

// Do sends a request and waits for its verdict.
func (c *Client) Do(ctx context.Context, request Request, consent Consent) (contract.Verdict, error) {
	extensions := map[string]string{}
	if request.prune != "" {
		extensions[contract.ExtensionPrune] = request.prune
	}
	if request.withObjects {
		extensions[contract.ExtensionWithObjects] = "true"
	}
	if consent != NoConsent {
		extensions[contract.ExtensionApprove] = "true"
	}
	if consent == ConsentToAll && request.kind == contract.TypeDelete {
		extensions[contract.ExtensionDeleteVolumes] = "true"
	}
	return Send(ctx, c, request.kind, request.data, extensions)
}

// Preview says what a request would do.
func (c *Client) Preview(ctx context.Context, request Request, depth Depth) (contract.Preview, error) {
	return Ask(ctx, c, contract.AskPreview, contract.PreviewQuery{
		Type: request.kind, Data: string(request.data), Prune: request.prune, Force: c.Force, Diffs: depth == WithDiffs, Deletions: depth == DeletionsOnly,
		WithObjects: request.withObjects, Sync: request.sync,
	})
}
