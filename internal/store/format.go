package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
)

// FormatKey has the store's format in the metadata of Desired, where any release can read it, however the messages change.
const FormatKey = "tender.dev/format"

var (
	// ErrFormat says that a newer release has written the store.
	ErrFormat = errors.New("the store is of a newer format")
	// ErrMigrating says that the store has part of an earlier format, and part of this release's.
	ErrMigrating = errors.New("the store is being migrated to a new format, which a planner does by itself; its log shows how far it has come")
	// ErrRestoring says that the store has part of a backup.
	ErrRestoring = errors.New("a restore is under way or was cut short, and nothing is planned or deployed until `tender restore` has finished")
)

// FormatOf reads the format from the settings of Desired. A stream that names none, such as one that an operator has
// made, has the first.
func FormatOf(stream jetstream.Stream) (int, error) {
	text, recorded := stream.CachedInfo().Config.Metadata[FormatKey]
	if !recorded {
		return 1, nil
	}
	format, err := strconv.Atoi(text)
	if err != nil || format > wire.Format {
		return 0, fmt.Errorf("%w, %.20s, and this release of Tender reads format %d: run the release that wrote it, or a later one. Nothing was changed", ErrFormat, text, wire.Format)
	}
	return format, nil
}

// Migrated reports whether all of the store has this release's format. It returns ErrFormat for a newer one.
func Migrated(ctx context.Context, b *bus.Bus) (bool, error) {
	asking, cancel := context.WithTimeout(ctx, bus.AskTimeout)
	defer cancel()
	stream, err := b.Stream(asking, bus.Desired)
	if err != nil {
		return false, err
	}
	// A migration stores its first message before it sets the format, so the two are read the other way round.
	if format, err := FormatOf(stream); format != wire.Format {
		return false, err
	}
	migration, sequence, err := bus.LastOf[wire.Migration](ctx, b, bus.Desired, wire.MigrationSubject)
	return err == nil && (sequence == 0 || migration.Done), err
}

func awaitMigration(ctx context.Context, b *bus.Bus, log *slog.Logger) error {
	// The planner of the same process mostly finishes before the first reminder.
	nextReminder := time.Now().Add(bus.AskTimeout)
	for {
		migrated, err := Migrated(ctx, b)
		if migrated || errors.Is(err, ErrFormat) || b.Conn().IsClosed() {
			return err
		}
		if err == nil && time.Now().After(nextReminder) {
			log.Warn("waiting for a planner of this release to migrate the store", "format", wire.Format)
			nextReminder = time.Now().Add(reminderInterval)
		}
		if err := clock.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// Usable returns ErrFormat, ErrMigrating or ErrRestoring if one holds. If the store does not answer it returns nil, and
// the caller's next request reports that.
func Usable(ctx context.Context, b *bus.Bus) error {
	ctx, cancel := context.WithTimeout(ctx, bus.AskTimeout)
	defer cancel()
	stream, err := b.CachedStream(ctx, bus.Desired)
	if err != nil {
		return nil
	}
	if _, err := FormatOf(stream); err != nil {
		return err
	}
	if migration, sequence, _ := bus.LastOf[wire.Migration](ctx, b, bus.Desired, wire.MigrationSubject); sequence != 0 && !migration.Done {
		return ErrMigrating
	}
	if restore, sequence, _ := bus.LastOf[wire.Restore](ctx, b, bus.Desired, wire.RestoreSubject); sequence != 0 && !restore.Done {
		return ErrRestoring
	}
	return nil
}
