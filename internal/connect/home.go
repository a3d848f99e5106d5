package connect

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Home is the folder that holds the embedded store, the admin token and where to connect.
type Home string

// FindHome returns the folder that was asked for, or else tender under the user's state directory.
func FindHome(asked string) (Home, error) {
	if asked != "" {
		return Home(asked), nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return Home(filepath.Join(state, "tender")), nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("set TENDER_HOME: %w", err)
	}
	return Home(filepath.Join(user, ".local", "state", "tender")), nil
}

// Path is the place of a file in the folder.
func (h Home) Path(name string) string { return filepath.Join(string(h), name) }

// Create makes the folder, and makes it private if it exists.
func (h Home) Create() error {
	if err := errors.Join(os.MkdirAll(string(h), 0o700), os.Chmod(string(h), 0o700)); err != nil {
		return fmt.Errorf("make TENDER_HOME: %w", err)
	}
	return nil
}

// EnsureToken returns the admin token. A given token replaces the home's. With neither, it makes one.
func (h Home) EnsureToken(given string) (string, error) {
	token, err := h.read("token")
	unchanged := token != "" && (given == "" || given == token)
	if err != nil || unchanged {
		return token, err
	}
	token = cmp.Or(given, rand.Text())
	return token, h.writeSynced("token", token)
}

// StoreKey is the key that the home keeps for its store, or "".
func (h Home) StoreKey() (string, error) { return h.read("store-key") }

// SetStoreKey returns once the key is on disk. The store is synced with each write, and would be lost without its key.
func (h Home) SetStoreKey(key string) error { return h.writeSynced("store-key", key) }

// DropStoreKey is for a store whose key is now kept elsewhere.
func (h Home) DropStoreKey() error { return h.syncChange(os.Remove(h.Path("store-key"))) }

const nextStoreKey = "store-key.rotation-draft"

// SetNextStoreKey keeps a key beside the store's until a rotation is over.
func (h Home) SetNextStoreKey(key string) error { return h.writeSynced(nextStoreKey, key) }

// UseNextStoreKey makes that key the store's. A second call does nothing.
func (h Home) UseNextStoreKey() error {
	return h.syncChange(os.Rename(h.Path(nextStoreKey), h.Path("store-key")))
}

// DropNextStoreKey forgets that key, if there is one.
func (h Home) DropNextStoreKey() error { return h.syncChange(os.Remove(h.Path(nextStoreKey))) }

// Pin records the certificate that the embedded server shows.
func (h Home) Pin(certificate []byte) error {
	return h.write("certificate-sha256", fingerprint(certificate))
}

func (h Home) checkPin(state tls.ConnectionState) error {
	pinned, err := h.read("certificate-sha256")
	if err == nil && pinned != fingerprint(state.PeerCertificates[0].Raw) {
		return errors.New("the server's certificate is not the one that the home names")
	}
	return err
}

func fingerprint(certificate []byte) string { return fmt.Sprintf("%x", sha256.Sum256(certificate)) }

// SetURL records where the embedded server listens.
func (h Home) SetURL(url string) error { return h.write("url", url) }

// ForgetURL records that the server has stopped.
func (h Home) ForgetURL() { _ = os.Remove(h.Path("url")) }

// read returns "" for a file that does not exist.
func (h Home) read(name string) (string, error) {
	data, err := os.ReadFile(h.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(data)), err
}

// write replaces a file whole, so that no reader sees half of it.
func (h Home) write(name, text string) error {
	draft := h.Path(name + ".new")
	if err := os.WriteFile(draft, []byte(text+"\n"), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, h.Path(name))
}

// writeSynced is write, after which a power cut too leaves the old text or the new.
func (h Home) writeSynced(name, text string) error {
	draft := h.Path(name + ".new")
	if err := errors.Join(os.WriteFile(draft, []byte(text+"\n"), 0o600), SyncPath(draft)); err != nil {
		return err
	}
	return errors.Join(os.Rename(draft, h.Path(name)), SyncPath(string(h)))
}

// syncChange takes the result of renaming or removing a file, which may be gone already.
func (h Home) syncChange(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, SyncPath(string(h)))
}

// SyncPath returns once a file, or a folder's list of names, is on disk.
func SyncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
