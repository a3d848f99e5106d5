package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
)

// formatKey has the store's format in the metadata of Desired, where any release can read it, however the messages change.
const formatKey = "tender.dev/format"

var (
	// ErrFormat says that a newer release has written the store.
	ErrFormat = errors.New("the store is of a newer format")
	// ErrRestoring says that the store has part of a backup.
	ErrRestoring = errors.New("a restore is under way or was cut short, and nothing is planned or deployed until `tender restore` has finished")
)

// checkFormat accepts a stream with no recorded format, such as one that an operator has made.
func checkFormat(stream jetstream.Stream) error {
	text, recorded := stream.CachedInfo().Config.Metadata[formatKey]
	format, err := strconv.Atoi(text)
	if recorded && (err != nil || format > wire.Format) {
		return fmt.Errorf("%w, %.20s, and this release of Tender reads format %d: run the release that wrote it, or a later one. Nothing was changed", ErrFormat, text, wire.Format)
	}
	return nil
}

// Usable returns ErrFormat or ErrRestoring if either holds. If the store does not answer it returns nil, and
// the caller's next request reports that.
func Usable(ctx context.Context, b *bus.Bus) error {
	ctx, cancel := context.WithTimeout(ctx, bus.AskTimeout)
	defer cancel()
	stream, err := b.CachedStream(ctx, bus.Desired)
	if err != nil {
		return nil
	}
	if err := checkFormat(stream); err != nil {
		return err
	}
	if restore, sequence, _ := bus.LastOf[wire.Restore](ctx, b, bus.Desired, wire.RestoreSubject); sequence != 0 && !restore.Done {
		return ErrRestoring
	}
	return nil
}
