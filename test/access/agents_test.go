package access

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/test/sandbox"
)

// agentSite is a machine with an agent, whose cluster refuses everything.
type agentSite struct {
	site       *site
	tender     sandbox.Tender
	kubeconfig string
}

func (s *site) newAgentSite() agentSite {
	cluster := httptest.NewServer(http.NotFoundHandler())
	s.Cleanup(cluster.Close)
	a := agentSite{site: s, tender: sandbox.Tender{Binary: binary, Dir: s.TempDir()}}
	a.kubeconfig = filepath.Join(a.tender.Dir, "kubeconfig")
	const text = "{apiVersion: v1, kind: Config, current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}"
	s.must(os.WriteFile(a.kubeconfig, fmt.Appendf(nil, text, cluster.URL), 0o600))
	return a
}

func (a agentSite) start(flags ...string) *sandbox.Server {
	a.site.Helper()
	return a.site.keep(a.tender.Serve(a.site.Context(), append([]string{"agent", "--kubeconfig", a.kubeconfig}, flags...)...))
}

func (s *site) joinToken(name string) string {
	s.Helper()
	return strings.TrimSpace(s.admin().run("cluster add " + name + " --pull --print-token"))
}

func (s *site) awaitLog(process *sandbox.Server, text string) {
	s.Helper()
	s.eventually(text, func() bool { return strings.Contains(process.Log(), text) })
}

const connected = "connected to the hub"

// checkAgent joins an agent, and deletes its cluster.
func (s *site) checkAgent() {
	s.Helper()
	agent := s.newAgentSite().start("--server", s.server.HTTP, "--join-token", s.joinToken("shop"))
	s.awaitLog(agent, connected)
	s.admin().run("delete cluster shop")
	s.awaitLog(agent, "the cluster has been deleted")
}

func TestJoiningAndComingBackAfterARestore(t *testing.T) {
	s := newStoppedSite(t)
	s.must(sandbox.WriteCertificate(s.tender.Dir))
	file := func(name string) string { return filepath.Join(s.tender.Dir, name) }
	secure := []string{"--tls-cert", file("tls.crt"), "--tls-key", file("tls.key")}
	s.up(secure...)
	// The agent keeps one address, whichever port the hub gets.
	way := get(sandbox.NewProxy(strings.TrimPrefix(s.server.HTTP, "https://")))(s)
	t.Cleanup(way.Close)
	hub := []string{"--server", "https://" + way.Address(), "--ca", file("ca.crt")}

	wide := s.elsewhere("TENDER_SERVER="+s.server.HTTP, "TENDER_CA="+file("ca.crt"),
		"TENDER_TOKEN="+s.token("ci", "publisher --grant-kinds SveltosCluster,Secret --grant-namespaces default"))
	wide.fail("", "cluster add shop --pull", "only an admin")
	s.admin().fail("", "cluster add shop --pull --kubeconfig a", "--kubeconfig does not go with --pull")
	s.admin().fail("", "cluster add shop --print-token", "without --pull")
	s.admin().fail("", "cluster add shop --pull --hub http://tender.example", "in the clear")
	s.admin().fail("", "agent --server http://tender.example", "in the clear")
	s.admin().fail("", "agent --server https://tender.example --join-token "+s.root, "no join token")
	equal(s, "clusters after the refusals", s.admin().run("get clusters --no-headers"), "")

	machine := s.newAgentSite()
	agent := machine.start(append(hub, "--join-token", s.joinToken("shop"))...)
	s.awaitLog(agent, connected)
	s.admin().run("backup " + file("backup"))
	agent.Kill()

	// A second join brings a key that the backup lacks.
	agent = machine.start(append(hub, "--join-token", s.joinToken("shop"))...)
	s.awaitLog(agent, connected)
	s.server.Kill()
	agent.Kill()
	agent = machine.start(hub...)

	s.must(os.RemoveAll(s.tender.Home()))
	s.up(secure...)
	way.PointAt(strings.TrimPrefix(s.server.HTTP, "https://"))
	s.awaitLog(agent, "knows neither")
	s.admin().run("restore " + file("backup"))
	s.awaitLog(agent, connected)

	s.admin().run("delete cluster shop")
	s.awaitLog(agent, "the cluster has been deleted")
}
