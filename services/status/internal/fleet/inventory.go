package fleet

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// configuration goes by the outcomes and not the plan, so it also has what no job accounts for. It is nil for a
// cluster that has nothing, or that the query does not want.
func (f *Fleet) configuration(m *member, q filter) *api.ClusterConfiguration {
	key := catalog.ConfigurationKey(m.key)
	c := &api.ClusterConfiguration{TypeMeta: api.KindClusterConfiguration.TypeMeta(), ObjectMeta: m.head(key)}
	if !q.names(key) || !q.selects(c) {
		return nil
	}
	status, outcomes := &c.Status, progress.Outcomes{}
	for _, o := range m.outcomes {
		if profile := o.common.Profile; outcomes[profile] == nil {
			outcomes[profile] = store{member: m}.Of(profile)
		}
	}
	for _, profile := range slices.SortedFunc(maps.Keys(outcomes), api.Key.Compare) {
		switch deployed := f.inventory(m, outcomes[profile]); {
		case deployed == nil:
		case profile.Kind == api.KindProfile:
			status.ProfileResources = append(status.ProfileResources, api.ProfileResources{ProfileName: profile.Name, Features: deployed})
		default:
			status.ClusterProfileResources = append(status.ClusterProfileResources, api.ProfileResources{ClusterProfileName: profile.Name, Features: deployed})
		}
	}
	if status.ProfileResources == nil && status.ClusterProfileResources == nil {
		return nil
	}
	return c
}

func (f *Fleet) inventory(m *member, outcomes map[api.UnitID]*wire.Outcome) (deployed []api.FeatureInventory) {
	units := slices.SortedFunc(maps.Keys(outcomes), api.UnitID.Compare)
	for _, feature := range features {
		inventory := api.FeatureInventory{FeatureID: feature}
		for _, id := range units {
			switch o := outcomes[id]; {
			case id.Feature != feature || o.Incarnation != m.object.UID:
			case feature != api.FeatureHelm:
				inventory.Resources = append(inventory.Resources, resources(o)...)
			case o.Release != nil && slices.ContainsFunc(o.Objects, wire.OwnedObject.IsRelease):
				inventory.Charts = append(inventory.Charts, f.chart(m, o))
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
	for _, held := range o.Objects {
		objects = append(objects, api.Resource{
			Group: held.Group, Version: held.Version, Kind: held.Kind, Namespace: held.Namespace, Name: held.Name,
			LastAppliedTime: appliedAt(o), DeploymentType: o.Unit.DeploymentType(),
		})
	}
	return objects
}

func (f *Fleet) chart(m *member, o *wire.Outcome) api.Chart {
	namespace, name, _ := releaseName(o.Unit)
	chart := api.Chart{
		ReleaseName: name, Namespace: namespace, LastAppliedTime: appliedAt(o),
		ChartVersion: o.Release.Version, AppVersion: o.Release.AppVersion, Icon: o.Release.Icon,
	}
	if at, planned := f.position(m, o.Profile); planned {
		if revision := f.revision(m.cells[at].job.Revision); revision != nil {
			for _, u := range revision.Units {
				if u.ID == o.Unit && u.Release != nil {
					chart.RepoURL = u.Release.Origin.URL
				}
			}
		}
	}
	return chart
}
