package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/store"
)

// extents gives the last sequence number of each stream that has had a message. They are noted beside the streams,
// whose files cannot tell that their end is missing.
type extents map[bus.Stream]uint64

// extentsFile is inside the store, so that it goes wherever that is moved.
const extentsFile = "store/written.json"

// dispensable says what it costs to lose each of the streams that Tender can go on without.
var dispensable = map[bus.Stream]string{
	bus.Events:   "the events that wait for the planner",
	bus.Verdicts: "the memory of which events have come before",
	bus.Notices:  "the past notices",
	bus.Notified: "the memory of which notices were sent",
}

func streamFolder(home connect.Home, stream bus.Stream) string {
	return filepath.Join(home.Path("store"), "jetstream", server.DEFAULT_GLOBAL_ACCOUNT, "streams", string(stream))
}

// inspect returns what the store's files hold, or an error if that is less than was written to them.
func inspect(home connect.Home, key string, log *slog.Logger) (extents, error) {
	written, found := extents{}, extents{}
	if text, err := os.ReadFile(home.Path(extentsFile)); err == nil && json.Unmarshal(text, &written) != nil {
		log.Warn("the note of how far the store was written is unreadable, so the store is not checked against it", "file", home.Path(extentsFile))
	}
	for _, stream := range slices.Sorted(maps.Keys(written)) {
		_, err := os.Stat(streamFolder(home, stream))
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case missing && dispensable[stream] != "":
			log.Warn("a stream is gone, and is made anew", "stream", stream, "lost", dispensable[stream])
			continue
		case missing:
			err = errors.New("its folder is missing")
		case err == nil:
			found[stream], err = readStream(streamFolder(home, stream), key, written[stream])
		}
		if errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("the store in %s is not this user's to read: %w", home, err)
		} else if err != nil {
			return nil, damage(home, stream, err)
		}
	}
	return found, nil
}

// checkOpened fails for a stream that NATS has passed over, which Tender would otherwise make anew.
func checkOpened(home connect.Home, found, opened extents) error {
	for _, stream := range slices.Sorted(maps.Keys(found)) {
		if opened[stream] == 0 {
			return damage(home, stream, errors.New("NATS cannot open it, and the log says why"))
		}
	}
	return nil
}

func damage(home connect.Home, stream bus.Stream, cause error) error {
	remedy := fmt.Sprintf("Move %s aside, and then %s", home.Path("store"), store.Remedy)
	if loss := dispensable[stream]; loss != "" {
		remedy = fmt.Sprintf("To go on without %s, delete '%s'", loss, streamFolder(home, stream))
	}
	return fmt.Errorf("%w: stream %s: %w. No cluster was touched. %s", store.ErrDamaged, stream, cause, remedy)
}

// extentsOf leaves out the streams that are kept in memory.
func extentsOf(nats *server.Server) (extents, error) {
	info, err := nats.JszAccount(&server.JSzOptions{Account: server.DEFAULT_GLOBAL_ACCOUNT, Streams: true, Config: true})
	if err != nil {
		return nil, fmt.Errorf("list the streams: %w", err)
	}
	now := extents{}
	for _, stream := range info.Streams {
		if stream.State.LastSeq > 0 && stream.Config.Storage == server.FileStorage {
			now[bus.Stream(stream.Name)] = stream.State.LastSeq
		}
	}
	return now, nil
}

// within is as far as both go.
func (e extents) within(other extents) extents {
	common := extents{}
	for stream, last := range e {
		last = min(last, other[stream])
		if last > 0 {
			common[stream] = last
		}
	}
	return common
}

func (e extents) note(home connect.Home) error {
	text, err := json.Marshal(e)
	if err != nil {
		return err
	}
	draft := home.Path(extentsFile + ".new")
	if err := writeSynced(draft, text); err != nil {
		return err
	}
	return os.Rename(draft, home.Path(extentsFile))
}
