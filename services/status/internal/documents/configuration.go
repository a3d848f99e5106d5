package documents

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

func findConfigurations(f fold.View, q Filter, found *selection) {
	for _, c := range f.Clusters.Sorted() {
		if !q.mayName(c) {
			continue
		}
		key := catalog.ConfigurationKey(c.Key)
		if q.names(key) && (q.Labels.Empty() || q.selects(new(clusterHead(c, key)))) && hasInventory(f, c) {
			found.add(entry{Place: Place{Namespace: key.Namespace, Name: key.Name}, cluster: c})
		}
	}
}

// hasInventory is false for a cluster that has nothing deployed, and so no ClusterConfiguration.
func hasInventory(f fold.View, c *fold.Cluster) bool {
	for _, outcomes := range c.Outcomes() {
		if inventory(f, c, outcomes) != nil {
			return true
		}
	}
	return false
}

// configurationStatus goes by the outcomes and not by the plan, so it also has what no job accounts for.
func configurationStatus(f fold.View, c *fold.Cluster) (status api.ClusterConfigurationStatus) {
	for profile, outcomes := range c.Outcomes() {
		switch deployed := inventory(f, c, outcomes); {
		case deployed == nil:
		case profile.Kind == api.KindProfile:
			status.ProfileResources = append(status.ProfileResources, api.ProfileResources{ProfileName: profile.Name, Features: deployed})
		default:
			status.ClusterProfileResources = append(status.ClusterProfileResources, api.ProfileResources{ClusterProfileName: profile.Name, Features: deployed})
		}
	}
	return status
}

func inventory(f fold.View, c *fold.Cluster, outcomes map[api.UnitID]*wire.Outcome) (deployed []api.FeatureInventory) {
	units := slices.SortedFunc(maps.Keys(outcomes), api.UnitID.Compare)
	for _, feature := range features {
		inventory := api.FeatureInventory{FeatureID: feature}
		for _, id := range units {
			switch o := outcomes[id]; {
			case id.Feature != feature || !c.Is(o.Incarnation):
			case feature != api.FeatureHelm:
				inventory.Resources = append(inventory.Resources, resources(o)...)
			case fold.Runs(o):
				inventory.Charts = append(inventory.Charts, chart(f, c, o))
			}
		}
		if inventory.Resources != nil || inventory.Charts != nil {
			deployed = append(deployed, inventory)
		}
	}
	return deployed
}

// appliedAt is zero unless the outcome is that of a real, whole apply.
func appliedAt(o *wire.Outcome) metav1.Time {
	if o.State != api.StateProvisioned || o.Inputs.DryRun {
		return metav1.Time{}
	}
	return metav1.NewTime(o.Time)
}

func resources(o *wire.Outcome) (objects []api.Resource) {
	for _, owned := range o.Objects {
		objects = append(objects, api.Resource{
			Group: owned.Group, Version: owned.Version, Kind: owned.Kind, Namespace: owned.Namespace, Name: owned.Name,
			LastAppliedTime: appliedAt(o), DeploymentType: o.Unit.DeploymentType(),
		})
	}
	return objects
}

func chart(f fold.View, c *fold.Cluster, o *wire.Outcome) api.Chart {
	namespace, name, _ := releaseName(o.Unit)
	release := f.ReleaseOf(c, o)
	running := release.Chart()
	chart := api.Chart{
		ReleaseName: name, Namespace: namespace, LastAppliedTime: appliedAt(o),
		RepoURL: release.Origin().URL, ChartVersion: running.Version, AppVersion: running.AppVersion,
	}
	if running.Name != redact.Hidden {
		chart.Icon = o.Release.Icon
	}
	return chart
}
