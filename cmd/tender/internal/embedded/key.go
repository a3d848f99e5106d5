package embedded

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tenderfleet/tender/internal/connect"
)

const shortestKey = 16

// storeKey returns the given key, or else the home's. It makes a key for a store that is not encrypted yet.
func storeKey(home connect.Home, given string) (key string, err error) {
	key = given
	if key == "" {
		if key, err = home.StoreKey(); err != nil {
			return "", fmt.Errorf("read the store's key: %w", err)
		}
	}
	encrypted := anyStreamHas(home, server.JetStreamMetaFileKey)
	switch {
	case key == "" && encrypted:
		return "", fmt.Errorf("the store in %s is encrypted, and its key is missing: put store-key back, or give --store-key-file or TENDER_STORE_KEY. Nothing was changed", home)
	case key == "":
		key = newStoreKey()
		return key, home.SetStoreKey(key)
	case !encrypted && len(key) < shortestKey:
		return "", fmt.Errorf("the store's key must have at least %d characters", shortestKey)
	}
	return key, nil
}

func newStoreKey() string { return rand.Text() + rand.Text() }

// checkKey fails if NATS has opened none of the store's streams. It passes over a stream that it cannot decrypt, and
// Tender would then make the stream anew.
func checkKey(home connect.Home, nats *server.Server) error {
	// NATS writes the sum last, so a stream that a kill has left half made has none.
	whole := anyStreamHas(home, server.JetStreamMetaFileKey) && anyStreamHas(home, server.JetStreamMetaFileSum)
	if whole && nats.GlobalAccount().JetStreamUsage().Streams == 0 {
		return fmt.Errorf("the store in %s is encrypted with another key: give the one that it was made with, or was last rotated to. Nothing was changed", home)
	}
	return nil
}

func anyStreamHas(home connect.Home, file string) bool {
	found, _ := fs.Glob(os.DirFS(streamsFolder(home)), path.Join("*", file)) // Only a bad pattern is an error.
	return len(found) > 0
}
