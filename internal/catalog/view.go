package catalog

import (
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// View is a cluster as templates see it. It leaves out what changes with a pause, so that pausing renders nothing again.
func View(cluster *api.Cluster) []byte {
	if capi := cluster.Status.ClusterAPI; capi != nil {
		view := AsMap(capi.Cluster)
		view[template.InfrastructureKey], view[template.ControlPlaneKey] = AsMap(capi.Infrastructure), AsMap(capi.ControlPlane)
		return wire.Canonical(view)
	}
	view := *cluster
	view.ResourceVersion, view.Generation, view.Spec.Paused = "", 0, false
	return wire.Canonical(view)
}
