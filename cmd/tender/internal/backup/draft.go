package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gofrs/flock"
)

// draftName matches the name of a file that becomes a backup once it is whole. The group is the backup's name.
var draftName = regexp.MustCompile(`^\.(.+)\.\d+\.partial$`)

// lockDelay is longer than a new draft can be without its lock.
const lockDelay = time.Minute

// draft is locked while it is written. The lock ends with its process, so an unlocked draft is from a killed backup.
type draft struct {
	*os.File
	lock *flock.Flock
}

func newDraft(path string) (*draft, error) {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.partial")
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot write in %s: %w", filepath.Dir(path), cause.Err)
	}
	d := &draft{File: file, lock: lockOf(file.Name())}
	_ = d.lock.Lock() // Where a file system has no locks, no draft is taken for abandoned either.
	return d, nil
}

func lockOf(path string) *flock.Flock { return flock.New(path, flock.SetFlag(os.O_RDWR)) }

// discard removes the draft, unless it has been renamed.
func (d *draft) discard() {
	_ = d.Close()
	_ = os.Remove(d.Name())
	_ = d.lock.Unlock()
}

// removeAbandonedDrafts clears a backup's folder of what killed backups have left. It cannot fail the backup.
func removeAbandonedDrafts(backup string) {
	entries, _ := os.ReadDir(filepath.Dir(backup))
	for _, entry := range entries {
		name := draftName.FindStringSubmatch(entry.Name())
		if name == nil || !entry.Type().IsRegular() {
			continue
		}
		path := filepath.Join(filepath.Dir(backup), entry.Name())
		lock := lockOf(path)
		free, _ := lock.TryLock()
		if free && isDraft(path, name[1] == filepath.Base(backup)) {
			_ = os.Remove(path)
		}
		_ = lock.Unlock()
	}
}

// isDraft reports whether an unlocked file with a draft's name may be removed. If the name is that of another backup,
// the file must also begin like a backup, since another program may have made it.
func isDraft(path string, sameBackup bool) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false
	}
	if sameBackup {
		return info.Size() > 0 || time.Since(info.ModTime()) > lockDelay
	}
	err = checkStart(file)
	return err == nil || errors.Is(err, ErrEncrypted)
}

// checkStart reads as far as the signature of a backup.
func checkStart(file *os.File) error {
	plain, err := decrypt(file, nil)
	if err == nil {
		_, err = unzip(plain)
	}
	return err
}
