package actor

import "github.com/tenderfleet/tender/services/deployer/internal/kube"

// management is the connection of the cluster's Local units. Most clusters have none, so it is made when first needed.
type management struct {
	local       *kube.Client
	localUsable bool
}

func (a *Actor) relinkManagement() {
	if a.local == nil && a.managementKubeconfig != nil {
		var err error
		if a.local, err = kube.New(a.lease.Permit, func() {}); err != nil {
			a.local = nil
		} else {
			a.local.ReadOnly = a.ReadOnly
		}
	}
	a.localUsable = a.local != nil && a.local.Use(a.managementKubeconfig, a.AllowExec) == nil
}

// managementClient returns nil if there is no way to the management cluster.
func (a *Actor) managementClient() *kube.Client {
	if !a.localUsable {
		return nil
	}
	return a.local
}

func (a *Actor) closeManagement() {
	if a.local != nil {
		a.local.Close()
	}
}
