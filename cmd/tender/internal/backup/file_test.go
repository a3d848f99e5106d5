package backup_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/tenderfleet/tender/cmd/tender/internal/backup"
)

func verify(file []byte, keys backup.Keys) error {
	_, err := backup.Verify(bytes.NewReader(file), keys)
	return err
}

func TestAFileThatIsNotWholeIsRefused(t *testing.T) {
	whole := sample()
	text := unzipped(whole)
	lines := strings.SplitAfter(text, "\n")
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"empty":              {nil, "it is empty"},
		"YAML":               {[]byte("kind: ClusterProfile\n"), "no backup"},
		"another gzip":       {zipped("kind: ClusterProfile\nmetadata: {name: web}\n"), "no backup"},
		"a newer format":     {zipped(strings.Replace(lines[0], `"format":1`, `"format":3`, 1) + "anything"), "format 3, and this release of Tender reads format 2"},
		"a garbled outcome":  {zipped(strings.Replace(text, `{"kind":"outcome","body":{`, `{"kind":"outcome","body":{"attempts":"x",`, 1)), "cannot read"},
		"no end":             {zipped(strings.Join(lines[:len(lines)-2], "")), "cut short"},
		"a line is lost":     {zipped(strings.Join(slices.Delete(slices.Clone(lines), 3, 4), "")), "damaged"},
		"two backups in one": {slices.Concat(whole, whole), "something follows its end"},
		"an unknown entry":   {zipped(strings.Replace(text, `{"kind":"history"`, `{"kind":"future"`, 1)), `"future"`},
		"a garbled object":   {zipped(strings.Replace(text, `{"kind":"object","body":{`, `{"kind":"object","body":{"rollback":7,`, 1)), "cannot read"},
		"an unknown object":  {zipped(strings.Replace(text, `"kind":"WebhookSink"`, `"kind":"Future"`, 2)), `"Future"`},
	} {
		wantError(t, name, verify(c.file, nil), c.want)
	}
	for length := 1; length < len(whole); length += 1 + min(length, len(whole)-length)/10 {
		wantError(t, "the first bytes", verify(whole[:length], nil), "cut short")
	}
	// The first ten bytes are gzip's own head, of which some mean nothing.
	for at := 10; at < len(whole); at += 1 + min(at, len(whole)-at)/10 {
		flipped := slices.Clone(whole)
		flipped[at] ^= 0xff
		wantError(t, "a flipped byte", verify(flipped, nil), "it ")
	}
}

func TestOnlyTheRightKeyOpensABackup(t *testing.T) {
	s := newStore(t)
	must(s.restore(sample()))
	own, other := must(age.GenerateX25519Identity()), must(age.GenerateX25519Identity())
	var file bytes.Buffer
	must(backup.Take(t.Context(), s.Bus, &file, must(backup.NewLock("", []string{own.Recipient().String()}))))
	right := must(backup.NewKeys("", "# a comment\n"+own.String()))
	if err := verify(file.Bytes(), right); err != nil {
		t.Error(err)
	}
	wantError(t, "no key", verify(file.Bytes(), nil), "it is encrypted")
	wantError(t, "another key", verify(file.Bytes(), must(backup.NewKeys("a passphrase", other.String()))), "another passphrase or key")
	wantError(t, "its last byte is lost", verify(file.Bytes()[:file.Len()-1], right), "damaged")
	if _, err := backup.NewLock("", []string{own.String()}); err == nil || strings.Contains(err.Error(), own.String()) {
		t.Errorf("a private key as a recipient: got %v", err)
	}
}

func TestAFileIsPrivateAndReplacedOnlyByAWholeBackup(t *testing.T) {
	s, folder := newStore(t), t.TempDir()
	path := filepath.Join(folder, "fleet.backup")
	save := func(from *testStore) error { _, err := backup.Save(t.Context(), from.Bus, path, nil); return err }
	keeps := func(what string, content []byte, from *testStore, why string) {
		t.Helper()
		must(0, os.WriteFile(path, content, 0o644))
		wantError(t, what, save(from), why)
		if !bytes.Equal(must(os.ReadFile(path)), content) || len(must(os.ReadDir(folder))) != 1 {
			t.Errorf("%s: the file has changed, or a draft is left", what)
		}
	}
	keeps("an empty store", sample(), s, "the store is empty")
	must(s.restore(sample()))
	keeps("a user's file", []byte("kind: ClusterProfile\n"), s, "is no backup")
	var encrypted bytes.Buffer
	lock := backup.Lock{must(age.GenerateX25519Identity()).Recipient()}
	must(backup.Take(t.Context(), s.Bus, &encrypted, lock))
	keeps("an encrypted file", encrypted.Bytes(), s, "is encrypted, and this backup would not be")
	must(backup.Save(t.Context(), s.Bus, path, lock))
	lost := newStore(t)
	lost.Conn().Close()
	keeps("a lost connection", sample(), lost, "closed")

	if err := save(s); err != nil {
		t.Fatal(err)
	}
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("the mode is %v", mode)
	}
	if err := verify(must(os.ReadFile(path)), nil); err != nil {
		t.Error(err)
	}
}
