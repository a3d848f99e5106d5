package agent

import (
	"context"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/internal/agentlease"
)

// apiServer is the agent's way to its cluster.
type apiServer struct {
	// An engine reads no file that a kubeconfig names, and a pod's token is a file that is renewed. So the engine gets a
	// kubeconfig with only the address, and a transport that has the credentials.
	kubeconfig []byte
	transport  http.RoundTripper
	leases     agentlease.Leases
	namespaces typedcorev1.NamespaceInterface
}

func newAPIServer(given *rest.Config) (*apiServer, error) {
	config := rest.CopyConfig(given)
	config.QPS, config.DisableCompression, config.UserAgent = -1, true, "tender-agent"
	address, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	s := &apiServer{}
	s.kubeconfig, err = clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "own",
		Contexts:       map[string]*clientcmdapi.Context{"own": {Cluster: "own"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"own": {Server: address.String()}},
	})
	if err != nil {
		return nil, err
	}
	if s.transport, err = rest.TransportFor(config); err != nil {
		return nil, err
	}
	if s.leases, err = agentlease.In(config); err != nil {
		return nil, err
	}
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	s.namespaces = core.Namespaces()
	return s, nil
}

// identity is as in wire.Connection. It is empty if the cluster does not tell.
func (s *apiServer) identity(ctx context.Context) types.UID {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	namespace, err := s.namespaces.Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return namespace.UID
}
