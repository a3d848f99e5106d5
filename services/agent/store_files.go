package agent

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
)

const (
	// The folder's own files begin with a dot, which no name does.
	lockFile      = ".lock"
	keyCheckFile  = ".key-check"
	partialPrefix = ".partial-"
)

// Files is a Store of encrypted files in one folder, which one process has at a time.
type Files struct {
	folder, place string
	cipher        cipher.AEAD
	lock          *flock.Flock
}

// OpenFiles makes the folder if need be, and locks it until Close. It refuses another key than the folder's first.
func OpenFiles(folder, key string) (*Files, error) {
	if key == "" {
		return nil, errors.New("the agent's store needs a key")
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	f := &Files{folder: folder, lock: flock.New(filepath.Join(folder, lockFile))}
	locked, err := f.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another agent is running in %s", folder)
	}
	if err := f.open(key); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *Files) open(key string) error {
	derived, err := hkdf.Key(sha256.New, []byte(key), nil, "tender agent store", 32)
	if err != nil {
		return err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return err
	}
	if f.cipher, err = cipher.NewGCMWithRandomNonce(block); err != nil {
		return err
	}
	lock, err := os.Stat(f.lock.Path())
	if err != nil {
		return err
	}
	f.place = fmt.Sprintf("files/%d", lock.Sys().(*syscall.Stat_t).Ino)

	_, err = f.Get(context.Background(), keyCheckFile)
	if errors.Is(err, ErrNotStored) {
		err = f.Put(context.Background(), keyCheckFile, nil)
	}
	if errors.Is(err, errDamaged) {
		return fmt.Errorf("the agent's store in %s was encrypted with another key. Nothing was changed", f.folder)
	}
	if err != nil {
		return err
	}
	return f.removePartial()
}

// removePartial removes what kills have left of writes.
func (f *Files) removePartial() error {
	entries, err := os.ReadDir(f.folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), partialPrefix) {
			err = errors.Join(err, os.Remove(filepath.Join(f.folder, entry.Name())))
		}
	}
	return err
}

// Close gives up the lock.
func (f *Files) Close() error { return f.lock.Close() }

// Place implements Store. A copy of the folder has a lock file with another inode.
func (f *Files) Place() string { return f.place }

// Get implements Store.
func (f *Files) Get(_ context.Context, name string) ([]byte, error) {
	sealed, err := os.ReadFile(filepath.Join(f.folder, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotStored
	}
	if err != nil {
		return nil, err
	}
	data, err := f.cipher.Open(sealed[:0], nil, sealed, []byte(name))
	if err != nil {
		return nil, fmt.Errorf("the file %s %w", filepath.Join(f.folder, name), errDamaged)
	}
	return data, nil
}

// Put implements Store.
func (f *Files) Put(_ context.Context, name string, data []byte) error {
	partial, err := os.CreateTemp(f.folder, partialPrefix)
	if err != nil {
		return err
	}
	_, err = partial.Write(f.cipher.Seal(nil, nil, data, []byte(name)))
	if err = errors.Join(err, partial.Sync(), partial.Close()); err == nil {
		err = os.Rename(partial.Name(), filepath.Join(f.folder, name))
	}
	if err != nil {
		return errors.Join(err, os.Remove(partial.Name()))
	}
	return f.syncFolder()
}

// Delete implements Store.
func (f *Files) Delete(_ context.Context, name string) error {
	if err := os.Remove(filepath.Join(f.folder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return f.syncFolder()
}

func (f *Files) syncFolder() error {
	folder, err := os.Open(f.folder)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// List implements Store.
func (f *Files) List(context.Context) (names []string, err error) {
	entries, err := os.ReadDir(f.folder)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
