package access

import (
	"bytes"
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/test/sandbox"
)

const upFlags = "up --services=status,gateway --http=127.0.0.1:0 --nats-listen=127.0.0.1:0 "

func TestBothListenersTakeTLSAndARenewedCertificate(t *testing.T) {
	s := newStoppedSite(t)
	dir := t.TempDir()
	s.must(sandbox.WriteCertificate(dir))
	s.admin().fail("", upFlags+"--tls-cert "+dir+"/tls.crt", "go together")
	s.admin().fail("", upFlags+"--tls-cert "+dir+"/tls.crt --tls-key "+dir+"/ca.crt", "cannot use --tls-cert")
	s.up("--tls-cert", dir+"/tls.crt", "--tls-key", dir+"/tls.key")
	s.mentions(s.server.NATS+s.server.HTTP, "tls://", "https://")
	token := s.token("wall", "viewer")
	for range 2 {
		for _, viewer := range []user{s.overHTTP(token), s.overNATS(token)} {
			viewer.fail("", "wait", "certificate")
			viewer.run("wait --ca " + dir + "/ca.crt")
		}
		s.admin().run("wait")
		s.must(sandbox.WriteCertificate(dir))
	}
	s.elsewhere().fail("", "wait --token x --server "+strings.Replace(s.server.HTTP, "https", "http", 1), "HTTPS server")
}

func TestPlaintextBeyondLoopbackNeedsAFlag(t *testing.T) {
	s := newStoppedSite(t)
	for _, flag := range []string{"--http=0.0.0.0:0", "--http=:0", "--nats-listen=0.0.0.0:0"} {
		s.admin().fail("", upFlags+flag, "--allow-plaintext")
	}
	s.up("--http=0.0.0.0:0", "--nats-listen=0.0.0.0:0", "--allow-plaintext")
	s.admin().fail("", "run gateway --http=0.0.0.0:0", "--allow-plaintext")
	s.keep(s.tender.Serve(t.Context(), "run", "status", "--http=0.0.0.0:0"))
}

func (s *site) filesOfHome() map[string][]byte {
	files, home := map[string][]byte{}, os.DirFS(s.tender.Home())
	s.must(fs.WalkDir(home, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = fs.ReadFile(home, path)
		}
		return err
	}))
	return files
}

func TestTheStoreIsEncryptedAndAWrongKeyHarmsNothing(t *testing.T) {
	s := newSite(t)
	s.admin().pipe(secret, "apply -f -")
	s.post(s.root, "", event("1", applyType, `"`+strings.Replace(secret, "db", "other", 1)+`"`))
	s.server.Kill()
	encoded := base64.StdEncoding.EncodeToString([]byte(secretValue))
	stored := 0
	for path, content := range s.filesOfHome() {
		if strings.HasSuffix(path, ".blk") {
			stored += len(content)
		}
		for _, clear := range []string{secretValue, encoded, "password"} {
			if bytes.Contains(content, []byte(clear)) {
				t.Errorf("%s holds %q", path, clear)
			}
		}
	}
	equal(s, "messages are on disk", stored > 1000, true)

	key, moved := filepath.Join(s.tender.Home(), "store-key"), filepath.Join(t.TempDir(), "key")
	text := strings.TrimSpace(string(get(os.ReadFile(key))(s)))
	s.must(os.WriteFile(moved, []byte("\uFEFF"+text+"\r\n"), 0o600))
	s.must(os.Remove(key))
	s.must(os.Remove(filepath.Join(s.tender.Home(), "url")))
	before := s.filesOfHome()
	s.admin().fail("", upFlags, "its key is missing")
	user{s, []string{"TENDER_STORE_KEY=another-key-that-is-long-enough"}}.fail("", upFlags, "another key")
	s.admin().fail("", upFlags+"--store-key-file "+moved+"x", "no such file")
	equal(s, "the home is as it was", s.filesOfHome(), before)

	s.up("--store-key-file", moved)
	s.mentions(s.admin().run("get secret db -n shop -o json"), encoded)
	s.server.Kill()
	s.tender.Env = []string{"TENDER_STORE_KEY=" + text}
	s.up()
	s.mentions(s.admin().run("get secret db -n shop -o json"), encoded)
	if _, err := os.Stat(key); err == nil {
		t.Error("the key is back in the home")
	}
}
