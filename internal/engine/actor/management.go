package actor

import (
	"sync"

	"github.com/tenderfleet/tender/internal/engine/drift"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// management is the connection of the cluster's Local units. Most clusters have none, so it is made when first needed.
type management struct {
	local         *kube.Client
	localUsable   bool
	localObserver *drift.Observer
}

// managementWatch serves the Local units of all the worker's clusters, so that the management cluster has one watch for a
// kind from each worker, and not from each cluster.
type managementWatch struct {
	mu         sync.Mutex
	client     *kube.Client
	monitor    *drift.Monitor
	kubeconfig api.Digest
}

// managementMonitor switches to the kubeconfig, and returns nil if there is no client.
func (s *Shared) managementMonitor(kubeconfig []byte) *drift.Monitor {
	w := &s.managementWatch
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.client == nil {
		client, err := kube.New(s.lease.Permit, func() {})
		if err != nil {
			return nil
		}
		client.Meter = s.fleetMeters.of(api.ManagementCluster()).forRequests()
		w.client, w.monitor = client, drift.New(client, s.logger)
	}
	if digest := wire.Sum(kubeconfig); digest != w.kubeconfig && w.client.Use(kubeconfig, s.AllowExec) == nil {
		w.kubeconfig = digest
	}
	return w.monitor
}

// Close ends what the actors have shared.
func (s *Shared) Close() {
	if w := &s.managementWatch; w.client != nil {
		w.monitor.Wait()
		w.client.Close()
	}
}

func (a *Actor) relinkManagement() {
	if a.local == nil && a.managementKubeconfig != nil {
		var err error
		if a.local, err = kube.New(a.lease.Permit, func() {}); err != nil {
			a.local = nil
		} else {
			a.local.ReadOnly, a.local.Meter = a.ReadOnly, a.meters.forRequests()
		}
	}
	a.localUsable = a.local != nil && a.local.Use(a.managementKubeconfig, a.AllowExec) == nil
	if !a.localUsable {
		return
	}
	if monitor := a.managementMonitor(a.managementKubeconfig); monitor != nil && a.localObserver == nil {
		a.localObserver = monitor.Observer(a.sight)
	}
}

func (a *Actor) watchManagement(wanted interests) {
	if !a.localUsable {
		wanted = nil
	}
	if a.localObserver != nil {
		a.localObserver.Watch(wanted)
	}
}

// managementClient returns nil if there is no way to the management cluster.
func (a *Actor) managementClient() *kube.Client {
	if !a.localUsable {
		return nil
	}
	return a.local
}

func (a *Actor) closeManagement() {
	a.watchManagement(nil)
	if a.local != nil {
		a.local.Close()
	}
}
