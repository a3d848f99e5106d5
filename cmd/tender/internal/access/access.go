// Package access turns a user's kubeconfig into one that works on another machine.
package access

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/internal/content/document"
)

// Access is one context of a kubeconfig, which names no file.
type Access struct {
	config  *clientcmdapi.Config
	timeout time.Duration
}

// Load reads a kubeconfig, or with no path the one that kubectl would. The timeout is for each request.
func Load(path, contextName string, timeout time.Duration) (*Access, error) {
	config, err := read(path)
	if err != nil {
		return nil, err
	}
	if err := choose(config, contextName); err != nil {
		return nil, err
	}
	if err := clientcmdapi.MinifyConfig(config); err != nil {
		return nil, fmt.Errorf("the kubeconfig's context %q is incomplete: %w", config.CurrentContext, err)
	}
	if err := inline(config); err != nil {
		return nil, fmt.Errorf("inline the kubeconfig's files: %w", err)
	}
	return &Access{config: config, timeout: timeout}, nil
}

func read(path string) (*clientcmdapi.Config, error) {
	if path == "" {
		config, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
		if err != nil {
			return nil, errors.New("cannot read the kubeconfig that kubectl uses; name it with --kubeconfig to see why")
		}
		return config, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	// The errors of client-go's parser may quote a credential; those of document never do.
	if _, err := document.ReadMap(path, data); err != nil {
		return nil, err
	}
	text, err := document.Text(data)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.Load([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("%s is not a kubeconfig: check its kind, its lists of clusters, users and contexts, and that its -data fields are base64", path)
	}
	for _, cluster := range config.Clusters {
		cluster.LocationOfOrigin = path
	}
	for _, user := range config.AuthInfos {
		user.LocationOfOrigin = path
	}
	return config, clientcmd.ResolveLocalPaths(config)
}

func choose(config *clientcmdapi.Config, name string) error {
	names := slices.Sorted(maps.Keys(config.Contexts))
	switch {
	case len(names) == 0:
		return errors.New("the kubeconfig has no context; name another with --kubeconfig")
	case name != "":
		config.CurrentContext = name
	case config.CurrentContext == "" && len(names) == 1:
		config.CurrentContext = names[0]
	case config.CurrentContext == "":
		return fmt.Errorf("the kubeconfig has no current context; choose one with --context: %s", strings.Join(names, ", "))
	}
	chosen := config.Contexts[config.CurrentContext]
	if chosen == nil {
		return fmt.Errorf("the kubeconfig has no context %q; choose one with --context: %s", config.CurrentContext, strings.Join(names, ", "))
	}
	if chosen.Cluster == "" {
		return fmt.Errorf("the kubeconfig's context %q names no cluster", config.CurrentContext)
	}
	return nil
}

func inline(config *clientcmdapi.Config) error {
	for _, user := range config.AuthInfos {
		if user.TokenFile == "" {
			continue
		}
		token, err := os.ReadFile(user.TokenFile)
		if err != nil {
			return err
		}
		user.Token, user.TokenFile = strings.TrimSpace(string(token)), ""
	}
	return clientcmdapi.FlattenConfig(config)
}

// Kubeconfig is the file to store.
func (a *Access) Kubeconfig() ([]byte, error) { return clientcmd.Write(*a.config) }

// Command is the credential plugin that the kubeconfig runs, if any.
func (a *Access) Command() string {
	for _, user := range a.config.AuthInfos {
		if user.Exec != nil {
			return user.Exec.Command
		}
	}
	return ""
}

// Check fails unless the cluster answers and takes the credentials.
func (a *Access) Check(ctx context.Context) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	// Anybody may read /version. The list of API versions is for those who have signed in.
	err = client.Discovery().RESTClient().Get().AbsPath("/api").Do(ctx).Error()
	switch {
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return fmt.Errorf("the cluster of context %q refuses the credentials: %w", a.config.CurrentContext, err)
	case err != nil:
		return fmt.Errorf("cannot reach the cluster of context %q: %w", a.config.CurrentContext, err)
	}
	return nil
}

// Server is the UID of kube-system, which tells one API server from another. It is "" if that cannot be read.
func (a *Access) Server(ctx context.Context) types.UID {
	client, err := a.client()
	if err != nil {
		return ""
	}
	system, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return system.UID
}

func (a *Access) client() (client *kubernetes.Clientset, err error) {
	config, err := clientcmd.NewDefaultClientConfig(*a.config, nil).ClientConfig()
	if err == nil {
		config.Timeout, config.WarningHandler = a.timeout, rest.NoWarnings{}
		client, err = kubernetes.NewForConfig(config)
	}
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig's context %q cannot be used: %w", a.config.CurrentContext, err)
	}
	return client, nil
}
