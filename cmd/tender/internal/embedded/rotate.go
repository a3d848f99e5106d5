package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/limits"
)

// A rotation of the store's key makes a whole copy of the store under the new key, and then puts it in the store's place.
const (
	// draftFolder holds the copy until it is checked and on disk. Up to then the old key is the one that counts.
	draftFolder = "store/rotation.draft"
	// rotationFolder is the draft's name from then on. Whoever opens the store next finishes the rotation.
	rotationFolder = "store/rotation"
	// keyElsewhereFile, in that folder, says that the new key is not kept in the home.
	keyElsewhereFile = "key-elsewhere"
)

// ErrRotated says that the store has the new key already, as it may after a rotation that was killed.
var ErrRotated = errors.New("the store has the new key already")

// RotateRootToken gives a home that nothing serves a new root token.
func RotateRootToken(home connect.Home) error {
	s, err := lockExisting(home)
	if err != nil {
		return err
	}
	defer s.Close()
	_, err = home.EnsureToken(rand.Text())
	return err
}

// RotateStoreKey encrypts the store of a home that nothing serves with the key next. With none, it makes one and keeps
// it in the home. It needs only Home, StoreKey and Log of the config.
func RotateStoreKey(ctx context.Context, config Config, next string) error {
	switch {
	case next == "" && config.StoreKey != "":
		return errors.New("the store's key is kept outside the home, so give the new one too, with --new-store-key-file or TENDER_NEW_STORE_KEY")
	case next != "" && len(next) < shortestKey:
		return fmt.Errorf("the store's new key must have at least %d characters", shortestKey)
	}
	s, err := lockExisting(config.Home)
	if err != nil {
		return err
	}
	defer s.Close()
	config = config.withDefaults()
	logger := newLogger(config.Log)
	old, err := s.openStore(config, logger, nil)
	s.shutDown()
	if err != nil && next != "" {
		config.StoreKey = next
		if _, nextErr := s.openStore(config, logger, nil); nextErr == nil {
			return ErrRotated
		}
	}
	switch {
	case err != nil:
		return err
	case old == next:
		return ErrRotated
	}
	r := rotation{home: s.home, old: old, next: next, config: config}
	if err := r.prepare(ctx); err != nil {
		return errors.Join(fmt.Errorf("the store keeps its old key: %w", err), abandonRotation(s.home))
	}
	if err := runSteps(config.afterStep, step{"commit", func() error { return rename(s.home, draftFolder, rotationFolder) }}); err != nil {
		return err
	}
	return finishRotation(s.home, config.afterStep)
}

func lockExisting(home connect.Home) (*Server, error) {
	if _, err := os.Stat(home.Path("store")); err != nil {
		return nil, fmt.Errorf("%s has no store; name another folder with --home", home)
	}
	return lock(home)
}

// step is one action on the disk. A kill between any two, or in one, leaves a store that opens.
type step struct {
	name string
	do   func() error
}

func runSteps(after func(name string), steps ...step) error {
	for _, s := range steps {
		if err := s.do(); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		after(s.name)
	}
	return nil
}

// rotation prepares the draft. It changes nothing of the store.
type rotation struct {
	home      connect.Home
	old, next string
	config    Config
}

func (r rotation) prepare(ctx context.Context) error {
	store, draft := r.home.Path("store"), r.home.Path(draftFolder)
	size, err := sizeOf(store)
	if err != nil {
		return err
	}
	if free, needed := storeSpace(r.home, r.config.free), size+limits.DiskToStart; free < needed {
		return fmt.Errorf("its copy needs %d MiB, and the disk has %d free", needed>>20, free>>20)
	}
	next := cmp.Or(r.next, newStoreKey())
	return runSteps(r.config.afterStep,
		step{"copy the store", func() error { return copyStore(store, draft) }},
		step{"encrypt the copy", func() error { return convert(ctx, store, draft, r.old, next) }},
		step{"compare the copy", func() error { return compare(ctx, keyedStore{store, r.old}, keyedStore{draft, next}) }},
		step{"keep the new key", func() error {
			// The home's key is dropped if the new one is elsewhere, but that file may be where the new one was read.
			kept, err := r.home.StoreKey()
			if err != nil {
				return err
			}
			if r.next != "" && r.next != kept {
				return os.WriteFile(r.home.Path(draftFolder+"/"+keyElsewhereFile), nil, 0o600)
			}
			return r.home.SetNextStoreKey(next)
		}},
		step{"sync the copy", func() error { return syncTree(draft) }},
	)
}

// settleRotation takes a rotation that was killed to one of its two ends.
func settleRotation(home connect.Home) error {
	if exists(home, rotationFolder) {
		return finishRotation(home, func(string) {})
	}
	return abandonRotation(home)
}

func abandonRotation(home connect.Home) error {
	return errors.Join(os.RemoveAll(home.Path(draftFolder)), home.DropNextStoreKey())
}

// finishRotation may be repeated from any point.
func finishRotation(home connect.Home, after func(step string)) error {
	const live, copied, retired = "store/jetstream", rotationFolder + "/jetstream", rotationFolder + "/old"
	return runSteps(after,
		step{"move the old store aside", func() error {
			if exists(home, copied) && exists(home, live) {
				return rename(home, live, retired)
			}
			return nil
		}},
		step{"put the copy in its place", func() error {
			if exists(home, copied) {
				return rename(home, copied, live)
			}
			return nil
		}},
		step{"replace the home's key", func() error {
			if exists(home, rotationFolder+"/"+keyElsewhereFile) {
				return home.DropStoreKey()
			}
			return home.UseNextStoreKey()
		}},
		step{"delete the old store", func() error {
			return errors.Join(os.RemoveAll(home.Path(rotationFolder)), connect.SyncPath(home.Path("store")))
		}},
	)
}

// exists takes a file that cannot be looked at to be there, so that the step on it fails and is not skipped.
func exists(home connect.Home, name string) bool {
	_, err := os.Stat(home.Path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// rename moves something into, out of or onto the rotation's folder, and returns once that is on disk.
func rename(home connect.Home, from, to string) error {
	if err := os.Rename(home.Path(from), home.Path(to)); err != nil {
		return err
	}
	return errors.Join(connect.SyncPath(home.Path(rotationFolder)), connect.SyncPath(home.Path("store")))
}
