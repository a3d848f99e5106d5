package sandbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/test/sandbox/tools"
)

// NATS is the three-node cluster of compose.yaml, as processes on loopback. Their commands, environment and configuration
// are those of the containers, but for host names, ports and folders.
type NATS struct {
	Nodes []*NATSNode
	// Token is what clients must show.
	Token string
	// Compose has all the services of compose.yaml, with this cluster's secrets. See Localize.
	Compose map[string]ComposeService
}

// NATSNode is one server. Process is its latest run, with Kill, Stop, PID and Log. It is not safe for concurrent use.
type NATSNode struct {
	*Process

	Name string
	// Address is the host and port for clients.
	Address string

	route, monitor string
	dir            string
	command, env   []string
}

// StartNATS returns once JetStream has a leader. The data and the logs go into dir, which the caller removes after Close.
func StartNATS(ctx context.Context, dir string) (*NATS, error) {
	box, err := tools.Open()
	if err != nil {
		return nil, err
	}
	program, err := box.Path(ctx, tools.NATS)
	if err != nil {
		return nil, err
	}
	// A digit comes first because NATS's configuration takes such a text for a number, unless it is quoted.
	n := &NATS{Token: "1" + rand.Text()}
	if n.Compose, err = ReadCompose(ctx, box, "TENDER_NATS_TOKEN="+n.Token, "NATS_ROUTE_PASSWORD=2"+rand.Text()); err != nil {
		return nil, err
	}
	if err := withFreePorts(func() error { return n.start(ctx, program, dir) }); err != nil {
		return nil, err
	}
	return n, nil
}

func (n *NATS) start(ctx context.Context, program, dir string) (err error) {
	if dir, err = os.MkdirTemp(dir, "nats-"); err != nil {
		return err
	}
	n.Nodes = nil
	for ports := range slices.Chunk(FreeAddresses(9), 3) {
		name := fmt.Sprint("nats-", len(n.Nodes)+1)
		n.Nodes = append(n.Nodes, &NATSNode{Name: name, Address: ports[0], route: ports[1], monitor: ports[2], dir: filepath.Join(dir, name)})
	}
	defer func() {
		if err != nil {
			n.Close()
		}
	}()
	for _, node := range n.Nodes {
		if err := n.prepare(node, program); err != nil {
			return err
		}
		if err := node.Start(ctx); err != nil {
			return err
		}
	}
	return n.Await(ctx)
}

// FreeAddresses returns different loopback addresses on which nothing listens.
func FreeAddresses(count int) (addresses []string) {
	for range count {
		addresses = append(addresses, freeAddress())
	}
	return addresses
}

// prepare gives a node a folder that stands in for its container's file system.
func (n *NATS) prepare(node *NATSNode, program string) error {
	service := n.Compose[node.Name]
	if len(service.Command) == 0 || service.Command[0] != string(tools.NATS) {
		return fmt.Errorf("compose.yaml has no service %s that runs %s", node.Name, tools.NATS)
	}
	pairs := []string{"0.0.0.0:4222", node.Address, "0.0.0.0:6222", node.route, "127.0.0.1:8222", node.monitor}
	for _, volume := range service.Volumes {
		pairs = append(pairs, volume.Target, filepath.Join(node.dir, filepath.Base(volume.Target)))
	}
	own := strings.NewReplacer(pairs...)
	if err := os.Mkdir(node.dir, 0o700); err != nil {
		return err
	}
	for _, volume := range service.Volumes {
		if volume.Type != "bind" {
			continue
		}
		content, err := os.ReadFile(volume.Source)
		if err != nil {
			return err
		}
		if err := os.WriteFile(own.Replace(volume.Target), []byte(own.Replace(string(content))), 0o600); err != nil {
			return err
		}
	}
	node.command, node.env = []string{program}, n.Localize(service.Environment)
	for _, argument := range service.Command[1:] {
		node.command = append(node.command, own.Replace(argument))
	}
	return nil
}

// Localize turns a container's environment into a process's, with the nodes' addresses in place of their host names.
func (n *NATS) Localize(environment map[string]string) (variables []string) {
	var pairs []string
	for _, node := range n.Nodes {
		pairs = append(pairs, node.Name+":4222", node.Address, node.Name+":6222", node.route)
	}
	hosts := strings.NewReplacer(pairs...)
	for name, value := range environment {
		variables = append(variables, name+"="+hosts.Replace(value))
	}
	slices.Sort(variables)
	return variables
}

// URL names all the nodes, as --nats takes them.
func (n *NATS) URL() string {
	urls := make([]string, len(n.Nodes))
	for i, node := range n.Nodes {
		urls[i] = node.URL()
	}
	return strings.Join(urls, ",")
}

// Await returns once every running node knows a leader, and has caught up with its streams.
func (n *NATS) Await(ctx context.Context) error {
	for _, node := range n.Nodes {
		if node.Exited() {
			continue
		}
		if err := node.awaitHealth(ctx, ""); err != nil {
			return err
		}
	}
	return nil
}

// Close kills the nodes.
func (n *NATS) Close() {
	for _, node := range n.Nodes {
		if node.Process != nil {
			node.Kill()
		}
	}
}

// URL is where clients connect to this node alone.
func (node *NATSNode) URL() string { return "nats://" + node.Address }

// Start runs a node that has ended, on the same ports and data. It returns once the node takes connections, which needs
// no other node; NATS.Await waits for more.
func (node *NATSNode) Start(ctx context.Context) error {
	cmd := exec.Command(node.command[0], node.command[1:]...)
	cmd.Env = node.env
	process, err := StartProcess(cmd, filepath.Join(node.dir, "log"))
	if err != nil {
		return err
	}
	node.Process = process
	return node.awaitHealth(ctx, "?js-enabled-only=true")
}

func (node *NATSNode) awaitHealth(ctx context.Context, query string) error {
	return node.await(ctx, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+node.monitor+"/healthz"+query, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s is not healthy: %s", node.Name, response.Status)
		}
		return nil
	})
}
