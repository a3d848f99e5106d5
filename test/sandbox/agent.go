package sandbox

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Agent is a tender agent beside its cluster. It keeps its home from one start to the next.
type Agent struct {
	// Server is the latest process, and nil before the first.
	*Server

	// Link is its only way to the gateway.
	Link   *Proxy
	Tender Tender

	args []string
}

// NewAgent starts the link to the gateway, whose URL is given, and no process. The token is what
// tender cluster add --pull --print-token has printed.
func NewAgent(tender Tender, gateway, token string, access Access, flags ...string) (*Agent, error) {
	kubeconfig, err := access.Kubeconfig()
	if err != nil {
		return nil, err
	}
	if tender.Dir, err = os.MkdirTemp(tender.Dir, "agent-"); err != nil {
		return nil, err
	}
	file := filepath.Join(tender.Dir, "kubeconfig")
	if err := os.WriteFile(file, kubeconfig, 0o600); err != nil {
		return nil, err
	}
	link, err := NewProxy(hostOf(gateway))
	if err != nil {
		return nil, err
	}
	args := []string{"agent", "--server", "http://" + link.Address(), "--join-token", strings.TrimSpace(token), "--kubeconfig", file}
	return &Agent{Link: link, Tender: tender, args: slices.Concat(args, flags)}, nil
}

func hostOf(gateway string) string { return strings.TrimPrefix(gateway, "http://") }

// Start returns once a new process is ready, which is before it has reached the hub.
func (a *Agent) Start(ctx context.Context) error {
	server, err := a.Tender.Serve(ctx, a.args...)
	if err == nil {
		a.Server = server
	}
	return err
}

// Follow leads the link to a gateway that has started on another port.
func (a *Agent) Follow(gateway string) { a.Link.PointAt(hostOf(gateway)) }

// Close kills the latest process, and ends the link.
func (a *Agent) Close() {
	if a.Server != nil {
		a.Kill()
	}
	a.Link.Close()
}

// WithoutLeases drops the requests by which agents and workers settle who writes to a cluster.
func (rs Requests) WithoutLeases() Requests {
	return rs.Where(func(r Request) bool { return r.Resource != "leases" || !strings.HasPrefix(r.Name, "tender-agent-") })
}
