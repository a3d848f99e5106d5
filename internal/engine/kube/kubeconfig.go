package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/internal/content/document"
)

// Use replaces the kubeconfig. After an error the client has none. Only the commands in allowExec may be run for
// credentials, and no file is read: whoever stores a kubeconfig must not gain the worker's host by it.
func (c *Client) Use(kubeconfig []byte, allowExec []string) error {
	next, err := newTarget(kubeconfig, allowExec)
	c.target.Swap(next).close()
	if err != nil {
		return fmt.Errorf("the kubeconfig %w", err)
	}
	return nil
}

func newTarget(kubeconfig []byte, allowExec []string) (*target, error) {
	file, err := load(kubeconfig)
	if err != nil {
		return nil, err
	}
	current := file.Contexts[file.CurrentContext]
	if err := vet(file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo], allowExec); err != nil {
		return nil, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("is not valid: %w", err)
	}
	if config.Proxy == nil {
		// With a proxy function client-go does not keep the transport for ever, nor share it with other clusters.
		config.Proxy = http.ProxyFromEnvironment
	}
	if config.ExecProvider != nil {
		config.ExecProvider.InteractiveMode = clientcmdapi.NeverExecInteractiveMode
	}
	config.DisableCompression = true
	t := &target{lifetime: lifetimeOf(config)}
	if t.base, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return nil, errors.New("has a server that is neither a URL nor a host and a port")
	}
	if t.transport, err = rest.TransportFor(config); err != nil {
		return nil, fmt.Errorf("is not valid: %w", err)
	}
	return t, nil
}

// load returns a kubeconfig that holds its current context and nothing else.
func load(kubeconfig []byte) (*clientcmdapi.Config, error) {
	text, err := document.Text(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	file, err := clientcmd.Load([]byte(text))
	if err != nil {
		// The parser's message may quote a credential.
		return nil, errors.New("is not YAML or JSON in the form of a kubeconfig")
	}
	if file.CurrentContext == "" && len(file.Contexts) == 1 {
		for file.CurrentContext = range file.Contexts {
			break
		}
	}
	if err := clientcmdapi.MinifyConfig(file); err != nil {
		return nil, fmt.Errorf("is not valid: %w", err)
	}
	return file, nil
}

// vetAddress comes before client-go's own check, whose errors quote the address with its password.
func vetAddress(field, address string, schemes ...string) error {
	if address == "" {
		return nil
	}
	if field == "server" && !strings.Contains(address, "://") {
		address = "https://" + address
	}
	parsed, err := url.Parse(address)
	// A password with a bare / ? or # ends the host early, and would then be dialled and quoted as one.
	if err != nil || parsed.Host == "" || !slices.Contains(schemes, parsed.Scheme) || parsed.User == nil && strings.Contains(address, "@") {
		return fmt.Errorf("has a %s that is not a valid URL; its scheme is one of %s, and special characters of a password are percent-encoded",
			field, strings.Join(schemes, ", "))
	}
	return nil
}

func vet(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo, allowExec []string) error {
	if cluster == nil {
		return errors.New("names no cluster in its current context")
	}
	if err := cmp.Or(vetAddress("server", cluster.Server, "https", "http"), vetAddress("proxy-url", cluster.ProxyURL, "https", "http", "socks5")); err != nil {
		return err
	}
	if user == nil {
		user = clientcmdapi.NewAuthInfo()
	}
	for _, file := range []struct{ field, path string }{
		{"certificate-authority", cluster.CertificateAuthority}, {"client-certificate", user.ClientCertificate},
		{"client-key", user.ClientKey}, {"tokenFile", user.TokenFile},
	} {
		if file.path != "" {
			return fmt.Errorf("names a file in %s, and Tender reads none; `tender cluster add` puts files inline", file.field)
		}
	}
	if user.AuthProvider != nil {
		return fmt.Errorf("uses the auth-provider %q, which Tender lacks; try `tender cluster add --create-service-account`", user.AuthProvider.Name)
	}
	if user.Exec == nil {
		return nil
	}
	if !slices.Contains(allowExec, user.Exec.Command) {
		return fmt.Errorf("uses exec to run %q, which is not allowed; start the deployer with --allow-exec %[1]s, or use `tender cluster add --create-service-account`", user.Exec.Command)
	}
	for _, variable := range user.Exec.Env {
		if name := strings.ToUpper(variable.Name); name == "PATH" || name == "BASH_ENV" || name == "ENV" || strings.Contains(name, "=") ||
			strings.HasPrefix(name, "LD_") || strings.HasPrefix(name, "DYLD_") {
			return fmt.Errorf("sets %q for its exec command, which would change what runs", variable.Name)
		}
	}
	return nil
}
