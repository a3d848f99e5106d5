// Package sandbox runs real Kubernetes control planes on loopback, with no container engine, and what goes with
// them: an audit log, a chart repository, a faulty network and the tender binary.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/test/sandbox/tools"
)

// ClusterOptions describe one cluster.
type ClusterOptions struct {
	Name string
	// Workloads adds a controller manager, a scheduler and a simulated node, on which pods turn Ready and Jobs
	// complete. No container runs.
	Workloads bool
	// RequireAccounts refuses a pod whose ServiceAccount does not exist, as a real cluster does. Without it, pods need not
	// wait for a controller to make their namespace's default account.
	RequireAccounts bool
}

// Sandbox is a set of clusters that share one etcd.
type Sandbox struct {
	// Dir holds certificates, data and logs until Close.
	Dir      string
	Clusters []*Cluster
	Tools    tools.Box

	authority *authority
	etcdURL   string

	mu        sync.Mutex
	processes []*Process
}

// Start returns once every cluster is ready. It installs the programs that are missing.
func Start(ctx context.Context, clusters ...ClusterOptions) (*Sandbox, error) {
	box, err := tools.Open()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "tender-sandbox-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Dir: dir, Tools: box, Clusters: make([]*Cluster, len(clusters))}
	if err := s.start(ctx, clusters); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context, clusters []ClusterOptions) error {
	if err := s.writeServerFiles(); err != nil {
		return err
	}
	if err := withFreePorts(func() error { return s.startEtcd(ctx) }); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, options := range clusters {
		group.Go(func() (err error) {
			if s.Clusters[i], err = s.startCluster(ctx, options); err != nil {
				return fmt.Errorf("cluster %s: %w", options.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// Close ends every process and removes Dir.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, process := range slices.Backward(s.processes) {
		process.Kill()
	}
	return os.RemoveAll(s.Dir)
}

func (s *Sandbox) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *Sandbox) writeServerFiles() (err error) {
	if s.authority, err = newAuthority(); err != nil {
		return err
	}
	server, err := s.authority.server()
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"ca.crt":            s.authority.pem.cert,
		"server.crt":        server.cert,
		"server.key":        server.key,
		"audit-policy.yaml": []byte(auditPolicy),
		"egress.yaml":       deadEndConfig(),
	} {
		if err := os.WriteFile(s.path(name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sandbox) startEtcd(ctx context.Context) error {
	client, peer := freeAddress(), freeAddress()
	s.etcdURL = "http://" + client
	etcd, err := s.run(ctx, tools.Etcd, "shared",
		"--data-dir="+s.path("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls="+s.etcdURL, "--advertise-client-urls="+s.etcdURL, "--listen-peer-urls=http://"+peer)
	if err != nil {
		return err
	}
	// Its own word, because an open port might be somebody else's.
	return etcd.await(ctx, func(context.Context) error {
		if !strings.Contains(etcd.Log(), "ready to serve client requests") {
			return errors.New("not serving yet")
		}
		return nil
	})
}

func (s *Sandbox) run(ctx context.Context, tool tools.Tool, owner string, args ...string) (*Process, error) {
	path, err := s.Tools.Path(ctx, tool)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...)
	cmd.Dir = s.Dir
	// Without the user's environment and home, no program picks up settings meant for a real cluster.
	// etcd 3.4 refuses to start on Arm without the last variable.
	cmd.Env = []string{"HOME=" + s.Dir, "ETCD_UNSUPPORTED_ARCH=arm64"}
	process, err := StartProcess(cmd, s.path(owner+"-"+string(tool)+".log"))
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes = append(s.processes, process)
	return process, nil
}

// handedOut has every address that freeAddress has returned: its server may not listen yet, or be down for a while.
var handedOut sync.Map

// freeAddress picks a port below the ephemeral range, where no outgoing connection takes it before the server does.
func freeAddress() (address string) {
	for range 100 {
		address = net.JoinHostPort("127.0.0.1", strconv.Itoa(15000+rand.IntN(15000)))
		if _, taken := handedOut.LoadOrStore(address, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			break
		}
	}
	return address
}

// withFreePorts repeats start if another server took its port first.
func withFreePorts(start func() error) (err error) {
	for range 3 {
		if err = start(); err == nil || !strings.Contains(err.Error(), "address already in use") {
			break
		}
	}
	return err
}
