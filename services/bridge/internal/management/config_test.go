package management

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const kubeconfig = `apiVersion: v1
kind: Config
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: a, user: {tokenFile: token}}]
`

func save(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheOwnKubeconfigFollowsItsTokenFile(t *testing.T) {
	for _, form := range []string{kubeconfig, "\ufeff" + strings.ReplaceAll(kubeconfig, "\n", "\r\n")} {
		dir := t.TempDir()
		save(t, dir, "token", "first\n")
		config, err := LoadConfig(save(t, dir, "config", form))
		if err != nil {
			t.Fatal(err)
		}
		save(t, dir, "token", "second\n")
		own, err := (&Cluster{config: config}).Kubeconfig()
		if err != nil || !strings.Contains(string(own), "token: second\n") || strings.Contains(string(own), dir) {
			t.Errorf("got %s, %v", own, err)
		}
	}
}

func TestABadKubeconfigIsNamedAndNotQuoted(t *testing.T) {
	for content, cause := range map[string]string{
		"users: [hunter2":  "config",
		"users: hunter2":   "is not a kubeconfig",
		"kind: Config":     "no current context",
		kubeconfig + "#\n": "token",
	} {
		if _, err := LoadConfig(save(t, t.TempDir(), "config", content)); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", content, err, cause)
		}
	}
}
