package agent

import (
	"context"
	"errors"

	"github.com/klauspost/compress/s2"

	"github.com/tenderfleet/tender/internal/wire"
)

// ErrNotStored is the answer of a Store that has nothing under a name.
var ErrNotStored = errors.New("not stored")

// Store keeps named byte strings across restarts. A name has at most 100 lowercase letters, digits and dashes.
// The agent uses "plan", "record" and the names that begin with "blob-", and leaves all others alone.
// A Store is safe for concurrent use.
type Store interface {
	Get(ctx context.Context, name string) ([]byte, error)
	// Put returns once the data is on disk. After a kill the name has the old data or the new.
	Put(ctx context.Context, name string, data []byte) error
	// Delete succeeds for a name that is not stored.
	Delete(ctx context.Context, name string) error
	// List may include a name whose first Put was cut short.
	List(ctx context.Context) ([]string, error)
	// Place tells the store from others, and from a copy of itself.
	Place() string
}

// The names in a Store.
const (
	planName   = "plan"
	recordName = "record"
	blobPrefix = "blob-"
)

// load returns nil for a name that is not stored or is damaged, since the hub has all that the agent stores.
func load[T any](ctx context.Context, store Store, name string) (*T, error) {
	data, err := store.Get(ctx, name)
	if errors.Is(err, ErrNotStored) || errors.Is(err, errDamaged) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	data, _ = s2.Decode(nil, data)
	value, _ := wire.Decode[T](data)
	return value, nil
}

func save[T any](ctx context.Context, store Store, name string, value *T) error {
	return store.Put(ctx, name, s2.Encode(nil, wire.Canonical(value)))
}

// errDamaged marks data that is there, and that no later try will be able to read.
var errDamaged = errors.New("is damaged")
