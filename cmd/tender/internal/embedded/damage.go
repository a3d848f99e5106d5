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
	bus.Logins:   "the last use of each token",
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
	// unchanged says that every file is as that clean stop left it.
	unchanged bool
	blocks    map[bus.Stream][]block
}

func newInspection(home connect.Home, log *slog.Logger) *inspection {
	in := &inspection{home: home, written: loadCheckpoint(home, log), blocks: map[bus.Stream][]block{}}
	if atStop, err := os.ReadFile(home.Path(cleanStopFile)); err == nil {
		now, err := fingerprint(home)
		in.cleanStop = true
		in.unchanged = err == nil && now == string(atStop)
	}
	return in
}

func (in *inspection) close() {
	for _, blocks := range in.blocks {
		for _, b := range blocks {
			_ = b.file.Close() // It was not written to.
		}
	}
}

// begin fails for the damage that shows before NATS opens the store.
func (in *inspection) begin(log *slog.Logger) error {
	for _, stream := range slices.Sorted(maps.Keys(in.written)) {
		folder := streamFolder(in.home, stream)
		_, err := os.ReadDir(folder)
		if err == nil {
			in.blocks[stream], err = openBlocks(folder)
		}
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case missing && dispensable[stream] != "":
			log.Warn("a stream is gone, and is made anew", "stream", stream, "lost", dispensable[stream])
			delete(in.written, stream)
		case missing:
			return in.damaged(stream, errors.New("its folder is missing"))
		case err != nil:
			return fmt.Errorf("the store in %s is not this user's to read: %w", in.home, err)
		}
		if found, err := os.ReadFile(filepath.Join(folder, damageFile)); err == nil {
			return in.damaged(stream, errors.New(string(found)))
		}
	}
	return nil
}

// finish asks NATS what it has opened, and fails if that is less than was written.
func (in *inspection) finish(ctx context.Context, b *bus.Bus) error {
	var damage, unopened error
	// Every stream is examined, since its damage may show only at this start.
	for _, stream := range slices.Sorted(maps.Keys(in.written)) {
		finding, err := in.examine(ctx, b, stream)
		finding = cmp.Or(finding, in.findCut(stream))
		switch {
		case finding != "":
			damage = cmp.Or(damage, in.record(stream, finding))
		case errors.Is(err, jetstream.ErrStreamNotFound):
			unopened = in.damaged(stream, errNotOpened)
		case err != nil:
			return fmt.Errorf("check stream %s: %w", stream, err)
		}
	}
	if err := cmp.Or(damage, unopened); err != nil {
		return err
	}
	if !in.unchanged {
		finding, err := store.FindLostPlan(ctx, b)
		if err != nil {
			return fmt.Errorf("check the plans: %w", err)
		}
		if finding != "" {
			return in.record(bus.Desired, finding)
		}
	}
	if in.cleanStop {
		return os.Remove(in.home.Path(cleanStopFile))
	}
	return nil
}

// findCut names a block that NATS has cut off, or returns "". After a crash the newest block may end in a write that
// was never acknowledged, so examine judges that block by the checkpoint.
func (in *inspection) findCut(stream bus.Stream) string {
	blocks := in.blocks[stream]
	for i, b := range blocks {
		if b.wasCut() && (in.cleanStop || i < len(blocks)-1) {
			return fmt.Sprintf("a part of msgs/%s is unreadable", filepath.Base(b.file.Name()))
		}
	}
	return ""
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
	// NATS's index remembers the last number even if the message is lost. Nothing purges the last message of these two
	// streams, so it must be there if it was synced and has not expired. After a cut, its age is no excuse.
	synced := in.cleanStop || state.LastSeq == in.written[name]
	mayHaveExpired := time.Since(state.LastTime) > bus.TTL-time.Hour && !slices.ContainsFunc(in.blocks[name], block.wasCut)
	if synced && !mayHaveExpired && (name == bus.Desired || name == bus.Outcomes) {
		_, err := stream.GetMsg(ctx, state.LastSeq)
		if errors.As(err, new(*jetstream.APIError)) || errors.Is(err, jetstream.ErrMsgNotFound) {
			return fmt.Sprintf("its last message, number %d, is unreadable", state.LastSeq), nil
		}
	}
	// These two have a message for each unit and each event, and a restart after a crash should not wait for them.
	if !in.cleanStop && (name == bus.Outcomes || name == bus.Verdicts) {
		return "", nil
	}
	// The desired state decides what is removed, so it is also read for damage that came about before the stop.
	if in.unchanged && name != bus.Desired {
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
