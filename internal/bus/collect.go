package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Inventory is what the Blobs stream held at one moment.
type Inventory struct {
	// Through is the stream's last sequence number then. What is stored again later has a higher one.
	Through uint64
	// Loose has the blobs, whole or not, that are no stored message's body.
	Loose map[api.Digest]bool
}

// Inventory lists the blobs that only the planner can have a use for.
func (b *Bus) Inventory(ctx context.Context) (inventory Inventory, err error) {
	subjects, err := b.Subjects(ctx, Blobs, wire.AllBlobs)
	if err == nil {
		inventory.Through, err = b.LastSequence(ctx, Blobs)
	}
	if err != nil {
		return inventory, err
	}
	inventory.Loose = map[api.Digest]bool{}
	var bodies []api.Digest
	for subject := range subjects {
		digest, isHolder := wire.BlobOf(subject)
		inventory.Loose[digest] = true
		if !isHolder {
			continue
		}
		if held, err := b.isHeld(ctx, digest, subject); err != nil {
			return inventory, fmt.Errorf("look for the message whose body is %s: %w", digest, err)
		} else if held {
			bodies = append(bodies, digest)
		}
	}
	for _, digest := range bodies {
		delete(inventory.Loose, digest)
	}
	return inventory, nil
}

// isHeld reports whether the message that a body was stored for may still be in its stream.
func (b *Bus) isHeld(ctx context.Context, body api.Digest, holderSubject string) (bool, error) {
	holder, sequence, err := LastOf[string](ctx, b, Blobs, holderSubject)
	if err != nil || sequence == 0 {
		return false, err
	}
	name, err := b.js.StreamNameBySubject(ctx, holder)
	if err != nil {
		return false, err
	}
	stream, err := b.knownStream(ctx, Stream(name))
	if err != nil {
		return false, err
	}
	switch last, err := stream.GetLastMsgForSubject(ctx, holder); {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return false, nil
	case err != nil:
		return false, err
	default:
		// Where a subject has many messages, any of them may be the one.
		return stream.CachedInfo().Config.MaxMsgsPerSubject != 1 || last.Header.Get("ce-dataref") == string(body), nil
	}
}

// DropBlob removes as much of a blob as was stored up to a sequence number.
func (b *Bus) DropBlob(ctx context.Context, digest api.Digest, through uint64) error {
	return b.Purge(ctx, Blobs, strings.TrimSuffix(wire.BlobSubject(digest, 0), "0")+"*", through+1)
}
