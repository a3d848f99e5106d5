package sharder

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

func writeKubeconfig(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDefaultsHoldNoCredentials(t *testing.T) {
	d := Deployments{Image: "tender", Kubeconfig: writeKubeconfig(t, `{current-context: a, contexts: [{name: a, context: {cluster: a, namespace: fleet}}],
  clusters: [{name: a, cluster: {server: "https://cluster.invalid"}}]}`)}
	_, workers, err := d.resolve(nats.Options{Servers: []string{"tls://user:p@ss@c:1", "token@b:1", "nats://a:1"}})
	if want := "nats://a:1,nats://b:1,tls://c:1"; err != nil || workers.NATS != want || workers.Namespace != "fleet" {
		t.Errorf("got %+v, %v; want %s in the namespace fleet", workers, err, want)
	}
}

func TestBadSettingsNameTheirFlag(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for want, d := range map[string]Deployments{
		"need --image":                  {Patches: "patches"},
		"white space":                   {Image: "tender "},
		"--worker-secret":               {Image: "tender", NATS: "nats://hunter2@a:1"},
		`--namespace "A"`:               {Image: "tender", Namespace: "A"},
		`--shard-components-config "/"`: {Image: "tender", Patches: "/"},
		"needs --worker-nats":           {Image: "tender"},
		"needs --kubeconfig":            {Image: "tender", NATS: "a"},
		"no such file":                  {Image: "tender", NATS: "a", Kubeconfig: filepath.Join(t.TempDir(), "none")},
		"no current context":            {Image: "tender", NATS: "a", Kubeconfig: writeKubeconfig(t, "")},
	} {
		err := d.check()
		if err == nil {
			_, _, err = d.resolve(nats.Options{InProcessServer: &server.Server{}})
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want %q", d, err, want)
		}
	}
}
