package embedded

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
)

// These files are inside the store, so that they go wherever it is moved.
const (
	checkpointFile = "store/written.json"
	// cleanStopFile exists from a clean stop until the next start has checked the store. It holds the store's fingerprint.
	cleanStopFile = "store/stopped"
)

// checkpoint gives the last sequence number of each stream that has had a message. It is kept beside the streams,
// because NATS cannot tell that the end of a stream is missing.
type checkpoint map[bus.Stream]uint64

// loadCheckpoint returns an empty one for a new store.
func loadCheckpoint(home connect.Home, log *slog.Logger) checkpoint {
	saved := checkpoint{}
	text, err := os.ReadFile(home.Path(checkpointFile))
	if err == nil && json.Unmarshal(text, &saved) != nil {
		log.Warn("the record of how far the store was written is unreadable, so the store is not checked against it", "file", home.Path(checkpointFile))
	}
	return saved
}

// currentCheckpoint leaves out the streams that are kept in memory.
func currentCheckpoint(nats *server.Server) (checkpoint, error) {
	info, err := nats.JszAccount(&server.JSzOptions{Account: server.DEFAULT_GLOBAL_ACCOUNT, Streams: true, Config: true})
	if err != nil {
		return nil, fmt.Errorf("list the streams: %w", err)
	}
	now := checkpoint{}
	for _, stream := range info.Streams {
		if stream.State.LastSeq > 0 && stream.Config.Storage == server.FileStorage {
			now[bus.Stream(stream.Name)] = stream.State.LastSeq
		}
	}
	return now, nil
}

// within gives the lower of the two numbers for each stream.
func (c checkpoint) within(other checkpoint) checkpoint {
	common := checkpoint{}
	for stream, last := range c {
		last = min(last, other[stream])
		if last > 0 {
			common[stream] = last
		}
	}
	return common
}

func (c checkpoint) save(home connect.Home) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	draft := home.Path(checkpointFile + ".new")
	if err := writeSynced(draft, text); err != nil {
		return err
	}
	return os.Rename(draft, home.Path(checkpointFile))
}
