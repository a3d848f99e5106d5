package agent

import (
	"context"
	"errors"
)

// ErrNotStored is the answer of a Store that has nothing under a name.
var ErrNotStored = errors.New("not stored")

// Store keeps named byte strings across restarts. A name has at most 100 lowercase letters, digits and dashes.
// The agent uses "state" and the names that begin with "plan", "record-" and "blob-", and leaves all others alone.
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

// errDamaged marks data that is there, and that no later try will be able to read.
var errDamaged = errors.New("is damaged")
