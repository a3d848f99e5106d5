package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Blobs is the planner's view of the Blobs stream, from which it drops the content that nothing uses.
type Blobs struct{ bus *bus.Bus }

// BlobsOf returns the blobs behind a bus.
func BlobsOf(b *bus.Bus) Blobs { return Blobs{b} }

// Stored lists the blobs that are whole.
func (s Blobs) Stored(ctx context.Context) (map[api.Digest]bool, error) {
	subjects, err := s.bus.Subjects(ctx, bus.Blobs, wire.BlobSubject("*", 0))
	if err != nil {
		return nil, err
	}
	stored := map[api.Digest]bool{}
	for subject := range subjects {
		digest, _ := wire.BlobOf(subject)
		stored[digest] = true
	}
	return stored, nil
}

// Inventory is what the Blobs stream held at one moment.
type Inventory struct {
	// Through is the stream's last sequence number at that moment. A blob that is stored again later gets a higher number.
	Through uint64
	// Loose has the blobs, whole or not, that are no stored message's body.
	Loose map[api.Digest]bool
}

// Inventory lists the blobs that may be dropped unless the planner itself needs them.
func (s Blobs) Inventory(ctx context.Context) (inventory Inventory, err error) {
	subjects, err := s.bus.Subjects(ctx, bus.Blobs, wire.AllBlobs)
	if err != nil {
		return inventory, err
	}
	if inventory.Through, err = s.bus.LastSequence(ctx, bus.Blobs); err != nil {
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
		inUse, err := s.isInUse(ctx, digest, subject)
		if err != nil {
			return inventory, fmt.Errorf("look for the message whose body is %s: %w", digest, err)
		}
		if inUse {
			bodies = append(bodies, digest)
		}
	}
	for _, digest := range bodies {
		delete(inventory.Loose, digest)
	}
	return inventory, nil
}

// isInUse reports whether the message that a body was stored for may still be in its stream.
func (s Blobs) isInUse(ctx context.Context, body api.Digest, holderSubject string) (bool, error) {
	holder, sequence, err := bus.LastOf[string](ctx, s.bus, bus.Blobs, holderSubject)
	if err != nil || sequence == 0 {
		return false, err
	}
	name, err := s.bus.JetStream().StreamNameBySubject(ctx, holder)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil // A migration has closed the subject, and dropped its messages.
	}
	if err != nil {
		return false, err
	}
	stream, err := s.bus.CachedStream(ctx, bus.Stream(name))
	if err != nil {
		return false, err
	}
	switch last, err := stream.GetLastMsgForSubject(ctx, holder); {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return false, nil
	case err != nil:
		return false, err
	default:
		// Where a subject has many messages, any of them may have this body.
		return stream.CachedInfo().Config.MaxMsgsPerSubject != 1 || last.Header.Get("ce-dataref") == string(body), nil
	}
}

// Drop removes as much of a blob as was stored up to a sequence number.
func (s Blobs) Drop(ctx context.Context, digest api.Digest, through uint64) error {
	return s.bus.Purge(ctx, bus.Blobs, strings.TrimSuffix(wire.BlobSubject(digest, 0), "0")+"*", through+1)
}
