package management

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/internal/content/document"
)

// Manager is the bridge's name as a user agent, a field manager and a source of Events.
const Manager = "tender-bridge"

// LoadConfig reads a kubeconfig file or, with no path, the pod's own credentials.
func LoadConfig(path string) (*rest.Config, error) {
	if path == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, errors.New("name the management cluster with --kubeconfig; only a pod with a service account's token needs none")
		}
		return config, nil
	}
	data, err := os.ReadFile(path)
	if err == nil {
		// The errors of client-go's parser may quote a credential; those of document never do.
		_, err = document.ReadMap(path, data)
	}
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	file, err := clientcmd.LoadFromFile(path)
	if err != nil || clientcmd.ResolveLocalPaths(file) != nil {
		return nil, fmt.Errorf("--kubeconfig %s is not a kubeconfig", path)
	}
	if file.Contexts[file.CurrentContext] == nil {
		return nil, fmt.Errorf("--kubeconfig %s has no current context", path)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err == nil {
		_, err = rest.TLSConfigFor(config)
	}
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig %s: %w", path, err)
	}
	return config, nil
}

// Kubeconfig is the bridge's own access, with what its files hold now inlined.
func (c *Cluster) Kubeconfig() ([]byte, error) {
	own := c.config
	cluster := &clientcmdapi.Cluster{
		Server: own.Host, TLSServerName: own.ServerName, InsecureSkipTLSVerify: own.Insecure,
		CertificateAuthority: own.CAFile, CertificateAuthorityData: own.CAData,
	}
	user := &clientcmdapi.AuthInfo{
		ClientCertificate: own.CertFile, ClientCertificateData: own.CertData, ClientKey: own.KeyFile, ClientKeyData: own.KeyData,
		Token: own.BearerToken, Username: own.Username, Password: own.Password, Exec: own.ExecProvider,
		Impersonate: own.Impersonate.UserName, ImpersonateUID: own.Impersonate.UID,
		ImpersonateGroups: own.Impersonate.Groups, ImpersonateUserExtra: own.Impersonate.Extra,
	}
	if own.BearerTokenFile != "" {
		token, err := os.ReadFile(own.BearerTokenFile)
		if err != nil {
			return nil, err
		}
		user.Token = strings.TrimSpace(string(token))
	}
	const name = "mgmt"
	config := clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
	}
	if err := clientcmdapi.FlattenConfig(&config); err != nil {
		return nil, err
	}
	return clientcmd.Write(config)
}
