package engine

import (
	"sync"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/observe"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// managementWatch serves the Local units of all the engines. So the management cluster has one watch for a kind from each
// worker, and not from each cluster.
type managementWatch struct {
	mu         sync.Mutex
	client     *kube.Client
	monitor    *observe.Monitor
	kubeconfig api.Digest
}

// managementMonitor switches to the kubeconfig. It returns nil if no client can be made.
func (s *Shared) managementMonitor(kubeconfig []byte) *observe.Monitor {
	w := &s.management
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.client == nil {
		client := kube.New(s.connections.Lease.Permit, func() {})
		client.Meter = s.instruments.For(api.ManagementCluster(), s.log).Meter()
		w.client, w.monitor = client, observe.New(client, s.log)
	}
	if digest := wire.Sum(kubeconfig); digest != w.kubeconfig && w.client.Use(kubeconfig, s.connections.AllowExec) == nil {
		w.kubeconfig = digest
	}
	return w.monitor
}
