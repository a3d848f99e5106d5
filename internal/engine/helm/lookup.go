package helm

import (
	"context"
	"encoding/binary"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
)

// lookupHost is never dialled: the cluster's client puts its own address in.
const lookupHost = "http://cluster"

// lookups serves a chart's lookup function in a child, which has no credentials. Its question is a path to get, and the
// answer is the status in two bytes and then the body.
type lookups struct{ call *renderer.Call }

func (l lookups) RoundTrip(request *http.Request) (*http.Response, error) {
	answer := l.call.Ask(request.URL.EscapedPath())
	return jsonResponse(request, int(binary.BigEndian.Uint16(answer)), answer[2:]), nil
}

// lookUp is the parent's side of lookups. It can only read.
func (r *Release) lookUp(ctx context.Context, path string) (_ []byte, err error) {
	defer fault.Recover(&err)
	if r.Secrets.Review && !discoveryPath.MatchString(path) {
		r.Secrets.Missed = true
		return append(binary.BigEndian.AppendUint16(nil, http.StatusNotFound), nothingFound...), nil
	}
	status, body, err := r.get(ctx, path)
	if err == nil && status == http.StatusOK {
		body, err = showSecrets(body, func(secret map[string]any) {
			r.Secrets.Read = true
			if r.Secrets.Decoys {
				redact.PlantDecoys(secret)
			}
		})
	}
	if err != nil {
		return nil, redact.Errorf("a lookup of the chart failed: %w", err)
	}
	return append(binary.BigEndian.AppendUint16(nil, uint16(status)), body...), nil
}

func (r *Release) get(ctx context.Context, path string) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, lookupHost+path, nil)
	if err != nil {
		return 0, nil, err
	}
	request.Header = http.Header{"Accept": {"application/json"}, "User-Agent": {"tender"}}
	response, err := r.Cluster.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	// The renderer fails the job for the one byte too many.
	body, err = io.ReadAll(io.LimitReader(response.Body, limits.LookupBytes+1))
	return response.StatusCode, body, err
}

// showSecrets passes each Secret in an answer to saw, and returns the answer as saw has left it.
func showSecrets(body []byte, saw func(secret map[string]any)) ([]byte, error) {
	const secret, secretList = string(api.KindSecret), string(api.KindSecret) + "List"
	var head struct {
		Kind string `json:"kind"`
	}
	if err := json.Unmarshal(body, &head); err != nil || head.Kind != secret && head.Kind != secretList {
		return body, nil //nolint:nilerr // The child reports an answer that is not JSON.
	}
	var answer map[string]any
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, err
	}
	secrets, _ := answer["items"].([]any)
	if head.Kind == secret {
		secrets = []any{answer}
	}
	for _, each := range secrets {
		if object, isObject := each.(map[string]any); isObject {
			saw(object)
		}
	}
	return json.Marshal(answer)
}
