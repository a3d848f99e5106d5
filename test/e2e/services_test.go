package e2e

import (
	"bufio"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

func TestUpIsHealthyAndPrivate(t *testing.T) {
	f := newFleet(t)
	for _, path := range []string{"/healthz", "/readyz"} {
		response, err := http.Get(f.server.HTTP + path)
		f.must(err)
		response.Body.Close()
		equal(f, path, response.StatusCode, http.StatusOK)
	}
	for name, want := range map[string]fs.FileMode{".": 0o700, "token": 0o600} {
		info, err := os.Stat(filepath.Join(f.tender.Home(), name))
		f.must(err)
		equal(f, "mode of "+name, info.Mode().Perm(), want)
	}
	token, err := os.ReadFile(filepath.Join(f.tender.Home(), "token"))
	f.must(err)
	f.omits(f.server.Log(), strings.TrimSpace(string(token)))
}

func TestNATSRequiresCredentials(t *testing.T) {
	f := newFleet(t)
	for _, options := range []string{`{}`, `{"auth_token": "wrong"}`} {
		connection, err := net.Dial("tcp", strings.TrimPrefix(f.server.NATS, "nats://"))
		f.must(err)
		defer connection.Close()
		f.must(connection.SetDeadline(time.Now().Add(*patience)))
		lines := bufio.NewScanner(connection)
		lines.Scan()
		f.mentions(lines.Text(), `"auth_required":true`)
		fmt.Fprintf(connection, "CONNECT %s\r\nPING\r\n", options)
		lines.Scan()
		f.mentions(lines.Text(), "Authorization Violation")
	}
}

func TestSecondUpOnOneHomeIsRefused(t *testing.T) {
	f := newFleet(t)
	f.mentions(f.fail("", "up", "--http", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0"), f.tender.Home())
	f.apply(profile("web"))
}

func TestServicesRunAloneAndDieAlone(t *testing.T) {
	f := newFleet(t, "--services=")
	running := map[string]*sandbox.Server{}
	services := []string{"deployer", "status", "planner"}
	for _, service := range services {
		running[service] = f.serve(service)
	}
	c := f.addCluster("a", bare)
	f.deploy(addon("steady", "1"), chartProfile(release{name: "chart"}, dependsOn("steady")))
	c.settle()

	deployed := time.Now()
	for _, service := range services {
		running[service].Kill()
		running[service] = f.serve(service)
		f.deploy(addon("web", service, everywhere, dependsOn("chart")))
		equal(f, "after a restart of the "+service, c.values()["web"], service)
	}
	c.settle()
	equal(f, "writes", c.writes().Since(deployed).Names(), []string{"web", "web", "web"})
	equal(f, "summaries", len(list[api.ClusterSummary](f, "clustersummary")), 3)
	for _, service := range services {
		f.must(running[service].Stop())
	}
	f.mentions(f.fail("", "run", "planer"), "planner")
}
