package sandbox

import (
	"context"
	"net"
	"os"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/test/sandbox/tools"
)

// adminUser is the user of the sandbox's own controllers and of Cluster.Client. The audit log leaves it out.
const adminUser = "sandbox-admin"

// Cluster is one API server.
type Cluster struct {
	Name string
	// Address is the server's host and port.
	Address string
	// Client, and the kubeconfig file at AdminKubeconfig, can do anything and leave no trace in Audit.
	Client          kubernetes.Interface
	AdminKubeconfig string
	Audit           *AuditLog

	authority *authority
}

// Access is what a kubeconfig says: where a cluster is, and who is calling.
type Access struct {
	Context     string
	Address     string
	Authority   []byte
	Credentials clientcmdapi.AuthInfo
}

// User returns access as an administrator of that name, by which the audit log tells callers apart.
// The credentials are good for every cluster of the sandbox.
func (c *Cluster) User(name string) (Access, error) {
	pair, err := c.authority.administrator(name)
	return Access{
		Context:     c.Name,
		Address:     c.Address,
		Authority:   c.authority.pem.cert,
		Credentials: clientcmdapi.AuthInfo{ClientCertificateData: pair.cert, ClientKeyData: pair.key},
	}, err
}

// Config returns the access as a kubeconfig with one context.
func (a Access) Config() clientcmdapi.Config {
	return clientcmdapi.Config{
		CurrentContext: a.Context,
		Contexts:       map[string]*clientcmdapi.Context{a.Context: {Cluster: a.Context, AuthInfo: a.Context}},
		Clusters:       map[string]*clientcmdapi.Cluster{a.Context: {Server: "https://" + a.Address, CertificateAuthorityData: a.Authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{a.Context: &a.Credentials},
	}
}

// Kubeconfig returns the content of a kubeconfig file.
func (a Access) Kubeconfig() ([]byte, error) { return clientcmd.Write(a.Config()) }

// REST returns a client configuration without client-go's rate limit.
func (a Access) REST() (*rest.Config, error) {
	config, err := clientcmd.NewDefaultClientConfig(a.Config(), nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}

func (s *Sandbox) startCluster(ctx context.Context, options ClusterOptions) (*Cluster, error) {
	c := &Cluster{
		Name:            options.Name,
		AdminKubeconfig: s.path(options.Name + ".kubeconfig"),
		Audit:           &AuditLog{path: s.path(options.Name + "-audit.log")},
		authority:       s.authority,
	}
	if err := withFreePorts(func() error { return s.startAPIServer(ctx, c, options) }); err != nil {
		return nil, err
	}
	if options.Workloads {
		return c, s.startWorkloads(ctx, c)
	}
	return c, nil
}

func (s *Sandbox) startAPIServer(ctx context.Context, c *Cluster, options ClusterOptions) error {
	c.Address = freeAddress()
	host, port, err := net.SplitHostPort(c.Address)
	if err != nil {
		return err
	}
	if err := c.connect(); err != nil {
		return err
	}
	accounts := "--disable-admission-plugins=ServiceAccount"
	if options.RequireAccounts {
		accounts = "--enable-admission-plugins=ServiceAccount"
	}
	server, err := s.run(ctx, tools.APIServer, c.Name,
		"--etcd-servers="+s.etcdURL, "--etcd-prefix=/"+c.Name,
		"--bind-address="+host, "--secure-port="+port, "--advertise-address="+host, "--endpoint-reconciler-type=none",
		"--tls-cert-file="+s.path("server.crt"), "--tls-private-key-file="+s.path("server.key"),
		"--client-ca-file="+s.path("ca.crt"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+s.path("server.crt"), "--service-account-signing-key-file="+s.path("server.key"),
		"--service-cluster-ip-range=10.96.0.0/16", "--allow-privileged",
		"--egress-selector-config-file="+s.path("egress.yaml"),
		accounts,
		// etcd 3.4 cannot serve streaming lists, and with them on, every watch from no resource version fails. kwok's are such.
		"--feature-gates=WatchList=false",
		"--audit-policy-file="+s.path("audit-policy.yaml"), "--audit-log-path="+c.Audit.path, "--audit-log-maxsize=100000")
	if err != nil {
		return err
	}
	return server.await(ctx, func(ctx context.Context) error {
		for _, path := range []string{"/readyz", "/api/v1/namespaces/kube-system", "/api/v1/namespaces/default"} {
			if err := c.Client.CoreV1().RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error(); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Cluster) connect() error {
	admin, err := c.User(adminUser)
	if err != nil {
		return err
	}
	kubeconfig, err := admin.Kubeconfig()
	if err != nil {
		return err
	}
	config, err := admin.REST()
	if err != nil {
		return err
	}
	if c.Client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	return os.WriteFile(c.AdminKubeconfig, kubeconfig, 0o600)
}
