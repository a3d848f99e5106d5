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
	"path/filepath"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// rewrapConsumerKeys puts the key of each consumer on disk under the store's new key. NATS does not try its previous key
// on a consumer, and would drop it. Tender's own are in memory, so these are an admin's.
func rewrapConsumerKeys(store, old, next string) error {
	names, _ := fs.Glob(os.DirFS(store), "jetstream/*/streams/*/obs/*/"+server.JetStreamMetaFileKey) // Only a bad pattern is an error.
	for _, name := range names {
		parts := strings.Split(name, "/")
		account, stream, consumer := parts[1], parts[3], parts[5]
		if err := rewrap(filepath.Join(store, name), account+stream+"."+consumer, old, next); err != nil {
			return fmt.Errorf("consumer %s of %s: %w", consumer, stream, err)
		}
	}
	return nil
}

// rewrap takes a key file as NATS writes it: a nonce, and then the sealed key.
func rewrap(path, owner, old, next string) error {
	wrapped, readErr := os.ReadFile(path)
	opener, oldErr := keyWrapper(old, owner)
	sealer, nextErr := keyWrapper(next, owner)
	if err := errors.Join(readErr, oldErr, nextErr); err != nil {
		return err
	}
	if len(wrapped) < aes.BlockSize {
		return errors.New("its key file is cut short")
	}
	key, err := opener.Open(nil, wrapped[:aes.BlockSize], wrapped[aes.BlockSize:], nil)
	if err != nil {
		return err
	}
	nonce := make([]byte, aes.BlockSize)
	_, _ = rand.Read(nonce) // It never fails.
	return os.WriteFile(path, sealer.Seal(nonce, nonce, key, nil), 0o600)
}

func keyWrapper(storeKey, owner string) (cipher.AEAD, error) {
	derived := hmac.New(sha256.New, []byte(storeKey))
	derived.Write([]byte(owner))
	block, err := aes.NewCipher(derived.Sum(nil))
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithNonceSize(block, aes.BlockSize)
}
