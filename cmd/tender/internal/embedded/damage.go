package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/store"
)

// dispensable says what it costs to lose each of the streams that Tender can go on without.
var dispensable = map[bus.Stream]string{
	bus.Events:   "the events that wait for the planner",
	bus.Verdicts: "the memory of which events have come before",
	bus.Notices:  "the past notices",
	bus.Notified: "the memory of which notices were sent",
}

// damageFile, in a stream's folder, says what an earlier start has found. NATS cuts the damage off as it opens a
// stream, so the stream would look sound at the next start.
const damageFile = "damaged.txt"

// errNotOpened is the damage of a stream that NATS has passed over, and that Tender would otherwise make anew.
var errNotOpened = errors.New("NATS cannot open it, and the log says why")

func streamsFolder(home connect.Home) string {
	return filepath.Join(home.Path("store"), "jetstream", server.DEFAULT_GLOBAL_ACCOUNT, "streams")
}

func streamFolder(home connect.Home, stream bus.Stream) string {
	return filepath.Join(streamsFolder(home), string(stream))
}

// inspection checks a store at the start, before any client can reach it.
type inspection struct {
	home connect.Home
	// written is what the streams must hold, at least.
	written checkpoint
	// cleanStop says that the last run cannot have left a write half done.
	cleanStop bool
}

// beginInspection fails for the damage that shows before NATS opens the store.
func beginInspection(home connect.Home, log *slog.Logger) (*inspection, error) {
	_, err := os.Stat(home.Path(cleanStopFile))
	in := &inspection{home: home, written: loadCheckpoint(home, log), cleanStop: err == nil}
	for _, stream := range slices.Sorted(maps.Keys(in.written)) {
		folder := streamFolder(home, stream)
		_, err := os.ReadDir(folder)
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case missing && dispensable[stream] != "":
			log.Warn("a stream is gone, and is made anew", "stream", stream, "lost", dispensable[stream])
			delete(in.written, stream)
		case missing:
			return nil, in.damaged(stream, errors.New("its folder is missing"))
		case err != nil:
			return nil, fmt.Errorf("the store in %s is not this user's to read: %w", home, err)
		}
		if found, err := os.ReadFile(filepath.Join(folder, damageFile)); err == nil {
			return nil, in.damaged(stream, errors.New(string(found)))
		}
	}
	return in, nil
}

// finish asks NATS what it has opened, and fails if that is less than was written.
func (in *inspection) finish(ctx context.Context, b *bus.Bus) error {
	var damage, unopened error
	// Every stream is examined, since its damage may show only at this start.
	for _, stream := range slices.Sorted(maps.Keys(in.written)) {
		finding, err := in.examine(ctx, b, stream)
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound):
			unopened = in.damaged(stream, errNotOpened)
		case err != nil:
			return fmt.Errorf("check stream %s: %w", stream, err)
		case finding != "":
			damage = cmp.Or(damage, in.record(stream, finding))
		}
	}
	if err := cmp.Or(damage, unopened); err != nil {
		return err
	}
	finding, err := store.FindLostPlan(ctx, b)
	switch {
	case err != nil:
		return fmt.Errorf("check the plans: %w", err)
	case finding != "":
		return in.record(bus.Desired, finding)
	case in.cleanStop:
		return os.Remove(in.home.Path(cleanStopFile))
	}
	return nil
}

// record keeps a finding for later starts, and returns it as an error.
func (in *inspection) record(stream bus.Stream, finding string) error {
	err := writeSynced(filepath.Join(streamFolder(in.home, stream), damageFile), []byte(finding))
	return errors.Join(in.damaged(stream, errors.New(finding)), err)
}

// examine returns what is wrong with a stream, or "".
func (in *inspection) examine(ctx context.Context, b *bus.Bus, name bus.Stream) (finding string, err error) {
	stream, err := b.Stream(ctx, name)
	if err != nil {
		return "", err
	}
	state := stream.CachedInfo().State
	if state.LastSeq < in.written[name] {
		return fmt.Sprintf("it ends at message %d, and %d were written", state.LastSeq, in.written[name]), nil
	}
	// After a clean stop, NATS remembers the last number even if it has lost the message. Nothing purges the last
	// message of these two streams, so it must be there unless it has expired.
	mayHaveExpired := time.Since(state.LastTime) > bus.TTL-time.Hour
	if in.cleanStop && !mayHaveExpired && (name == bus.Desired || name == bus.Outcomes) {
		_, err := stream.GetMsg(ctx, state.LastSeq)
		if errors.As(err, new(*jetstream.APIError)) || errors.Is(err, jetstream.ErrMsgNotFound) {
			return fmt.Sprintf("its last message, number %d, is unreadable", state.LastSeq), nil
		}
	}
	// These two have a message for each unit and each event, and a restart after a crash should not wait for them.
	if !in.cleanStop && (name == bus.Outcomes || name == bus.Verdicts) {
		return "", nil
	}
	return store.FindUnreadable(ctx, b, name)
}

func (in *inspection) damaged(stream bus.Stream, cause error) error {
	remedy := fmt.Sprintf("Move %s aside, and then %s", in.home.Path("store"), store.Remedy)
	if loss := dispensable[stream]; loss != "" {
		remedy = fmt.Sprintf("To go on without %s, delete '%s'", loss, streamFolder(in.home, stream))
	}
	return fmt.Errorf("%w: stream %s: %w. No cluster was touched. %s", store.ErrDamaged, stream, cause, remedy)
}
