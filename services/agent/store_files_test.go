package agent

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openFiles(t *testing.T, folder string) *Files {
	t.Helper()
	files, err := OpenFiles(folder, "the key")
	must(t, err)
	t.Cleanup(func() { files.Close() })
	return files
}

func TestFilesAreEncryptedLockedAndWhole(t *testing.T) {
	folder, secret := t.TempDir(), []byte("a Secret's value")
	files := openFiles(t, folder)
	must(t, files.Put(t.Context(), "plan", secret))
	onDisk, err := os.ReadFile(filepath.Join(folder, "plan"))
	if err != nil || bytes.Contains(onDisk, secret) {
		t.Fatalf("the file has %q, %v", onDisk, err)
	}
	if _, err := OpenFiles(folder, "the key"); err == nil || !strings.Contains(err.Error(), "another agent") {
		t.Errorf("a second agent gets %v", err)
	}
	must(t, files.Close())
	if _, err := OpenFiles(folder, "another key"); err == nil || !strings.Contains(err.Error(), "another key") {
		t.Errorf("another key gets %v", err)
	}

	torn := filepath.Join(folder, partialPrefix+"1")
	must(t, errors.Join(os.WriteFile(torn, onDisk[:5], 0o600), os.WriteFile(filepath.Join(folder, "record"), onDisk, 0o600)))
	reopened := openFiles(t, folder)
	if data, err := reopened.Get(t.Context(), "plan"); err != nil || !bytes.Equal(data, secret) {
		t.Errorf("after a restart it has %q, %v", data, err)
	}
	if _, err := reopened.Get(t.Context(), "record"); !errors.Is(err, errDamaged) {
		t.Errorf("another name's file gives %v", err)
	}
	if _, err := os.Stat(torn); err == nil {
		t.Error("a torn write stays")
	}
	if names, err := reopened.List(t.Context()); err != nil || !slices.Equal(names, []string{"plan", "record"}) {
		t.Errorf("the names are %q, %v", names, err)
	}

	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(folder)))
	if reopened.Place() != files.Place() || openFiles(t, copied).Place() == files.Place() {
		t.Error("the place must outlast a restart, and not pass to a copy")
	}
}
