package e2e

import (
	"flag"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/test/sandbox"
)

var pull = flag.Bool("pull", false, "give each cluster an agent, where a test would register its kubeconfig")

// pulls reports whether cluster.add starts an agent.
func (f *fleet) pulls() bool { return *pull || strings.HasPrefix(f.t.Name(), "TestInPullMode/") }

// addPullCluster is addCluster with an agent, in either mode of the suite.
func (f *fleet) addPullCluster(name string, on plane, agentFlags ...string) *cluster {
	f.t.Helper()
	c := f.newCluster(name, on)
	c.invite(nil, agentFlags...)
	c.startAgent()
	return c
}

// invite is tender cluster add --pull with some flags. It readies an agent, which takes the place of any earlier one.
func (c *cluster) invite(flags []string, agentFlags ...string) {
	f := c.f
	f.t.Helper()
	if c.agent != nil && c.agent.Server != nil {
		f.must(c.agent.Stop())
	}
	token := f.run(append([]string{"cluster", "add", c.name, "-n", c.namespace, "--pull", "--print-token", "--label", "env=test"}, flags...)...)
	// All tests share the API servers, and most call their cluster the same.
	agentFlags = slices.Concat([]string{"--lease-scope", f.ns}, f.engineFlags(), agentFlags)
	var err error
	c.agent, err = sandbox.NewAgent(sandbox.Tender{Binary: suite.binary, Dir: f.tender.Dir}, f.server.HTTP, token, c.access, agentFlags...)
	f.must(err)
	f.t.Cleanup(c.agent.Link.Close)
	if !slices.Contains(f.pulled, c) {
		f.pulled = append(f.pulled, c)
	}
}

// engineFlags are those of the fleet that an agent takes too.
func (f *fleet) engineFlags() []string {
	return slices.DeleteFunc(slices.Clone(f.flags), func(given string) bool {
		name, _, _ := strings.Cut(given, "=")
		return !slices.Contains([]string{"--retry-base", "--probe-interval", "--concurrency", "--shutdown-grace"}, name)
	})
}

func (c *cluster) startAgent() *sandbox.Server {
	c.f.t.Helper()
	c.f.must(c.agent.Start(c.f.t.Context()))
	c.f.servers = append(c.f.servers, c.agent.Server)
	return c.agent.Server
}

// restartAgent ends the agent with SIGKILL and starts it again.
func (c *cluster) restartAgent() {
	c.f.t.Helper()
	c.agent.Kill()
	c.startAgent()
}
