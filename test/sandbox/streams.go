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
	var report struct {
		Accounts []struct {
			Streams []StreamCopy `json:"stream_detail"`
		} `json:"account_details"`
	}
	err = node.readMonitor(ctx, "/jsz?streams=true&config=true", &report)
	for _, account := range report.Accounts {
		streams = append(streams, account.Streams...)
	}
	return streams, err
}

// Connection is a client's, to one node.
type Connection struct {
	node string
	id   uint64
}

// Traffic is what NATS has sent on a connection.
type Traffic struct{ Messages, Bytes int64 }

// Traffic has each client that is connected now.
func (n *NATS) Traffic(ctx context.Context) (map[Connection]Traffic, error) {
	all := map[Connection]Traffic{}
	for _, node := range n.Nodes {
		var report struct {
			Connections []struct {
				ID       uint64 `json:"cid"`
				Messages int64  `json:"out_msgs"`
				Bytes    int64  `json:"out_bytes"`
			} `json:"connections"`
		}
		if err := node.readMonitor(ctx, "/connz", &report); err != nil {
			return nil, err
		}
		for _, c := range report.Connections {
			all[Connection{node.Name, c.ID}] = Traffic{c.Messages, c.Bytes}
		}
	}
	return all, nil
}

func (node *NATSNode) readMonitor(ctx context.Context, path string, report any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+node.monitor+path, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(report)
}
