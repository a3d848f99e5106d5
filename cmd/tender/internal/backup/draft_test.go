package backup

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyAbandonedDraftsAreRemoved(t *testing.T) {
	var start bytes.Buffer
	zip := gzip.NewWriter(&start)
	_, err := zip.Write([]byte(signature))
	if err := errors.Join(err, zip.Flush()); err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	backup := filepath.Join(folder, "fleet")
	running, err := newDraft(backup)
	if err != nil {
		t.Fatal(err)
	}
	defer running.discard()
	files := []struct {
		name, content string
		stays         bool
	}{
		{".fleet.1.partial", "\x1f", false},
		{".monday.2.partial", start.String(), false},
		{".tuesday.3.partial", ageSignature, false},
		{".film.4.partial", "another program's", true},
		{".fleet.5.partial", "", true},
		{"monday", start.String(), true},
		{filepath.Base(running.Name()), start.String(), true},
	}
	for _, file := range files {
		if err := os.WriteFile(filepath.Join(folder, file.name), []byte(file.content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	removeAbandonedDrafts(backup)
	for _, file := range files {
		if _, err := os.Stat(filepath.Join(folder, file.name)); (err == nil) != file.stays {
			t.Errorf("%s: want it to stay: %t, got %v", file.name, file.stays, err)
		}
	}
}
