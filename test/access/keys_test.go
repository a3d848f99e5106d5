package access

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnAdminSeesWhenTokensEndAndWereUsed(t *testing.T) {
	s := newSite(t)
	soon, later := s.token("soon", "viewer --expires 3d"), s.token("later", "publisher --expires 90d")
	s.token("unused", "viewer")
	s.admin().fail("", "token create past --role viewer --expires 2001-01-01", "not in the future")
	root := s.connect(s.root)
	writes := func() int {
		var info struct {
			State struct {
				Last int `json:"last_seq"`
			}
		}
		s.must(json.Unmarshal([]byte(s.request(root, "$JS.API.STREAM.INFO.TENDER_LOGINS", "")), &info))
		return info.State.Last
	}
	used := func(name string) bool { return strings.Contains(s.admin().run("get token -o yaml "+name), "lastUsed") }
	s.want(s.ask(soon, "whoami"), http.StatusOK, `"expires"`)
	s.connect(later)
	equal(s, "the tokens that were used", []bool{used("soon"), used("later"), used("unused")}, []bool{true, true, false})
	for range 5 {
		s.want(s.ask(later, "whoami"), http.StatusOK)
		s.connect(soon)
	}
	equal(s, "the writes for twelve uses of two tokens", writes(), 2)

	for _, admin := range []user{s.overNATS(s.root), s.overHTTP(s.root)} {
		s.mentions(admin.run("token list"), "EXPIRES", "USED", "never", " ago")
		status := admin.run("status")
		s.mentions(status, "The token soon expires in ")
		equal(s, "the status tells of a distant end", strings.Contains(status, "later"), false)
	}
	for _, viewer := range []user{s.overNATS(soon), s.overHTTP(soon)} {
		equal(s, "a viewer is told of tokens", strings.Contains(viewer.run("status"), "token"), false)
	}
	metrics, err := http.Get(s.server.HTTP + "/metrics")
	if err != nil {
		s.Fatal(err)
	}
	defer metrics.Body.Close()
	s.mentions(string(get(io.ReadAll(metrics.Body))(s)), `tender_token_expiry_timestamp_seconds{token="later"}`)
	s.token("soon", "viewer --replace")
	equal(s, "a new secret was used", used("soon"), false)
}

func TestRotatingAHomesSecretsKeepsItsData(t *testing.T) {
	s := newSite(t)
	s.admin().pipe(configMap("shop", "web", "1"), "apply -f -")
	viewer, oldRoot := s.token("wall", "viewer"), s.root
	s.admin().fail("", "rotate store-key", "is running")
	s.server.Kill()

	const inFile, inVariable = "the key that is in a file", "the key that is in a variable"
	file := filepath.Join(t.TempDir(), "key")
	s.must(os.WriteFile(file, []byte("\uFEFF"+inFile+"\r\n"), 0o600))
	user{s, []string{"TENDER_NATS_TOKEN=" + oldRoot}}.fail("", "rotate root-token", "would put the old token back")
	s.admin().run("rotate root-token")
	s.admin().run("rotate store-key")
	s.admin().run("rotate store-key --new-store-key-file " + file)
	s.admin().fail("", "up"+freePorts, "its key is missing")
	toVariable := user{s, []string{"TENDER_NEW_STORE_KEY=" + inVariable}}
	s.mentions(toVariable.run("rotate store-key --store-key-file "+file), "has the new key")
	s.mentions(toVariable.run("rotate store-key --store-key-file "+file), "already")
	s.admin().fail("", "up --store-key-file "+file+freePorts, "another key")

	s.tender.Env = append(s.tender.Env, "TENDER_STORE_KEY="+inVariable)
	s.up()
	equal(s, "the value", s.value("web"), "1")
	s.admin().pipe(configMap("shop", "web", "2"), "apply -f -")
	s.want(s.ask(viewer, "whoami"), http.StatusOK)
	s.want(s.ask(s.root, "whoami"), http.StatusOK)
	s.want(s.ask(oldRoot, "whoami"), http.StatusUnauthorized)
	s.overNATS(oldRoot).fail("", "status", "Authorization Violation")
}
