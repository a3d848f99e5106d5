package embedded

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tenderfleet/tender/internal/connect"
)

const shortestKey = 16

// storeKey returns the given key, or else the home's, which it makes for a store that is not encrypted yet.
//
// It tries the key first. NATS passes over a stream that it cannot decrypt, and Tender would then make it anew.
func storeKey(home connect.Home, given string) (key string, err error) {
	key = given
	if key == "" {
		if key, err = home.StoreKey(); err != nil {
			return "", fmt.Errorf("read the store's key: %w", err)
		}
	}
	files := os.DirFS(home.Path("store"))
	sealed, err := fs.Glob(files, path.Join("jetstream", server.DEFAULT_GLOBAL_ACCOUNT, "streams", "*", server.JetStreamMetaFileKey))
	switch {
	case err != nil:
		return "", err
	case key == "" && len(sealed) > 0:
		return "", fmt.Errorf("the store in %s is encrypted, and its key is missing: put store-key back, or give --store-key-file or TENDER_STORE_KEY. Nothing was changed", home)
	case key == "":
		key = rand.Text() + rand.Text()
		return key, home.SetStoreKey(key)
	case len(sealed) == 0 && len(key) < shortestKey:
		return "", fmt.Errorf("the store's key must have at least %d characters", shortestKey)
	}
	// A kill can leave one stream half made, so one that opens is proof enough.
	for _, file := range sealed {
		content, err := fs.ReadFile(files, file)
		if err != nil {
			return "", fmt.Errorf("read the store: %w", err)
		}
		if _, err := unseal(key, path.Base(path.Dir(file)), content); err == nil {
			return key, nil
		}
	}
	if len(sealed) > 0 {
		return "", fmt.Errorf("the store in %s is encrypted with another key: give the one that it was made with. Nothing was changed", home)
	}
	return key, nil
}

// unseal opens the own key of a stream or block as NATS does with the AES cipher.
func unseal(key, owner string, sealed []byte) ([]byte, error) {
	derived := hmac.New(sha256.New, []byte(key))
	derived.Write([]byte(server.DEFAULT_GLOBAL_ACCOUNT + owner))
	block, err := aes.NewCipher(derived.Sum(nil))
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCMWithNonceSize(block, block.BlockSize())
	if err != nil {
		return nil, err
	}
	if len(sealed) < gcm.NonceSize() {
		return nil, errors.New("the file is cut short")
	}
	return gcm.Open(nil, sealed[:gcm.NonceSize()], sealed[gcm.NonceSize():], nil)
}
