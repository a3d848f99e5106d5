package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"
)

const (
	credentialFile    = "credential.json"
	credentialVersion = "client.authentication.k8s.io/v1"
)

// Member is one tender run of a Fleet, with its own route to NATS and its own user in the audit logs.
type Member struct {
	*Server

	Service, User string

	route []*Proxy
}

// Start returns once the service is ready.
func (f *Fleet) Start(ctx context.Context, service string, flags ...string) (_ *Member, err error) {
	tender := f.tender
	if tender.Dir, err = os.MkdirTemp(tender.Dir, service+"-"); err != nil {
		return nil, err
	}
	m := &Member{Service: service, User: f.name + "-" + filepath.Base(tender.Dir)}
	defer func() {
		if err != nil {
			m.close()
		}
	}()
	var urls []string
	for _, node := range f.NATS.Nodes {
		proxy, err := NewProxy(node.Address)
		if err != nil {
			return nil, err
		}
		m.route, urls = append(m.route, proxy), append(urls, "nats://"+proxy.Address())
	}
	args := []string{"run", service, "--nats", strings.Join(urls, ","), "--nats-token", f.NATS.Token}
	if service == "deployer" {
		args = append(args, "--allow-exec", "sh")
		if err := f.writeCredential(tender.Home(), m.User); err != nil {
			return nil, err
		}
	}
	if m.Server, err = tender.Serve(ctx, slices.Concat(args, flags)...); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.members = append(f.members, m)
	return m, nil
}

func (f *Fleet) writeCredential(home, user string) error {
	pair, err := f.box.authority.administrator(user)
	if err != nil {
		return err
	}
	credential, err := json.Marshal(authentication.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: credentialVersion, Kind: "ExecCredential"},
		Status:   &authentication.ExecCredentialStatus{ClientCertificateData: string(pair.cert), ClientKeyData: string(pair.key)},
	})
	if err != nil {
		return err
	}
	if err := os.Mkdir(home, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(home, credentialFile), credential, 0o600)
}

// SetRoute switches the member's connections to all the NATS nodes.
func (m *Member) SetRoute(mode Mode) {
	for _, proxy := range m.route {
		proxy.Set(mode)
	}
}

var joined = regexp.MustCompile(`"the worker has joined".* worker=(\S+)`)

// WorkerNames lists the names under which a deployer has joined, oldest first. It takes a new one after losing a lease.
func (m *Member) WorkerNames() (names []string) {
	for _, match := range joined.FindAllStringSubmatch(m.Log(), -1) {
		names = append(names, match[1])
	}
	return names
}

func (m *Member) String() string { return m.User }

func (m *Member) close() {
	if m.Server != nil {
		m.Kill()
	}
	for _, proxy := range m.route {
		proxy.Close()
	}
}

// Freeze sends SIGSTOP.
func (p *Process) Freeze() error { return p.signal(syscall.SIGSTOP) }

// Thaw sends SIGCONT.
func (p *Process) Thaw() error { return p.signal(syscall.SIGCONT) }

func (p *Process) signal(signal syscall.Signal) error {
	if err := p.cmd.Process.Signal(signal); err != nil {
		return fmt.Errorf("signal %s: %w", filepath.Base(p.cmd.Path), err)
	}
	return nil
}
