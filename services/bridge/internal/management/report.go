package management

import (
	"cmp"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
)

// ClusterOf is the cluster that a report is about, whether Tender or Sveltos wrote the report.
func ClusterOf(report *Object) api.Key {
	key := api.Key{Kind: api.KindCluster, Namespace: report.GetNamespace(), Name: report.Text("spec", "clusterName")}
	clusterType := cmp.Or(report.Text("spec", "clusterType"), report.GetLabels()[api.LabelClusterType])
	if api.Kind(report.GetKind()) == api.KindClusterConfiguration {
		clusterType, key.Name, _ = strings.Cut(report.GetName(), "--")
	}
	if strings.EqualFold(clusterType, "capi") {
		key.Kind = api.KindCAPICluster
	}
	return key
}

// ProfileOf is the profile that a report is about, or the zero key for a ClusterConfiguration.
func ProfileOf(report *Object) (key api.Key) {
	if api.Kind(report.GetKind()) == api.KindClusterConfiguration || key.UnmarshalText([]byte(report.Text("spec", "profile"))) == nil {
		return key
	}
	if name := report.GetLabels()[api.LabelProfileName]; name != "" {
		return api.Key{Kind: api.KindProfile, Namespace: report.GetNamespace(), Name: name}
	}
	return api.Key{Kind: api.KindClusterProfile, Name: report.GetLabels()[api.LabelClusterProfileName]}
}
