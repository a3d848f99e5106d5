package sandbox

import (
	"context"
	"encoding/json"
	"net/http"
)

// StreamCopy is a node's replica of a stream.
type StreamCopy struct {
	Name   string
	Config struct {
		Replicas int `json:"num_replicas"`
		Storage  string
	}
}

// Streams lists the streams that the node holds a replica of.
func (node *NATSNode) Streams(ctx context.Context) (streams []StreamCopy, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+node.monitor+"/jsz?streams=true&config=true", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var report struct {
		Accounts []struct {
			Streams []StreamCopy `json:"stream_detail"`
		} `json:"account_details"`
	}
	err = json.NewDecoder(response.Body).Decode(&report)
	for _, account := range report.Accounts {
		streams = append(streams, account.Streams...)
	}
	return streams, err
}
