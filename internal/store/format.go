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

// formatKey has the store's format in the metadata of Desired, where it can be read whatever becomes of the messages.
const formatKey = "tender.dev/format"

var (
	// ErrFormat says that a newer release has written the store.
	ErrFormat = errors.New("the store is of a newer format")
	// ErrRestoring says that the store has part of a backup.
	ErrRestoring = errors.New("a restore is under way or was cut short, and nothing is planned or deployed until `tender restore` has finished")
)

// checkFormat takes a stream that an operator has made, and so has no format, for one of the first.
func checkFormat(stream jetstream.Stream) error {
	text, recorded := stream.CachedInfo().Config.Metadata[formatKey]
	if format, err := strconv.Atoi(text); recorded && (err != nil || format > wire.Format) {
		return fmt.Errorf("%w, %.20s, and this release of Tender reads format %d: run the release that wrote it, or a later one. Nothing was changed", ErrFormat, text, wire.Format)
	}
	return nil
}

// Usable returns ErrFormat or ErrRestoring if either holds. A store that does not answer is left to the next request.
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
