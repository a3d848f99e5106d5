package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"filippo.io/age"

	"github.com/tenderfleet/tender/internal/bus"
)

// Take writes a backup while the services go on.
func Take(ctx context.Context, b *bus.Bus, to io.Writer, lock Lock) (Taken, error) {
	if len(lock) == 0 {
		return take(ctx, b, to)
	}
	encrypted, err := age.Encrypt(to, lock...)
	if err != nil {
		return Taken{}, fmt.Errorf("encrypt the backup: %w", err)
	}
	taken, err := take(ctx, b, encrypted)
	if err != nil {
		return taken, err
	}
	return taken, encrypted.Close()
}

// Save is Take into a file that only its owner can read. It replaces an earlier backup only with a whole one.
func Save(ctx context.Context, b *bus.Bus, path string, lock Lock) (Taken, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	replaces, err := isReplaceable(path, lock)
	if err != nil {
		return Taken{}, err
	}
	removeAbandonedDrafts(path)
	draft, err := newDraft(path)
	if err != nil {
		return Taken{}, err
	}
	defer draft.discard()
	taken, err := Take(ctx, b, draft, lock)
	if err != nil {
		return taken, err
	}
	// A nightly job must not follow the loss of the store with the loss of its backup.
	if replaces && taken.Change == 0 {
		return taken, fmt.Errorf("the store is empty, so %s is left as it is", path)
	}
	if err := errors.Join(draft.Sync(), draft.Close()); err != nil {
		return taken, err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return taken, err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync() // Not every file system can.
		_ = folder.Close()
	}
	return taken, nil
}

// isReplaceable reports whether a path has an earlier backup, and refuses one that has something else.
func isReplaceable(path string, lock Lock) (bool, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case !info.Mode().IsRegular():
		return false, fmt.Errorf("%s is no regular file; name one, or - for standard output", path)
	case info.Size() == 0:
		return false, nil
	}
	old, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer old.Close()
	err = checkStart(old)
	switch {
	case errors.Is(err, errNoBackup):
		return false, fmt.Errorf("%s exists and is no backup, so it is left as it is", path)
	// A nightly job that has lost its passphrase must not write the Secrets in the clear.
	case errors.Is(err, ErrEncrypted) && len(lock) == 0:
		return false, fmt.Errorf("%s is encrypted, and this backup would not be, so it is left as it is; give a passphrase or --recipient, or name another file", path)
	}
	return true, nil
}
