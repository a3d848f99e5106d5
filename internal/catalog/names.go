package catalog

import "github.com/tenderfleet/tender/pkg/api"

// SummaryKey is the key of the ClusterSummary of a profile on a cluster, as Sveltos names it.
func SummaryKey(profile, cluster api.Key) api.Key {
	return api.Key{Kind: api.KindClusterSummary, Namespace: cluster.Namespace, Name: prefixed(profile) + "-sveltos-" + cluster.Name}
}

// ReportKey is the key of the ClusterReport of a profile on a cluster.
func ReportKey(profile, cluster api.Key) api.Key {
	return api.Key{Kind: api.KindClusterReport, Namespace: cluster.Namespace, Name: prefixed(profile) + "--sveltos--" + cluster.Name}
}

// ConfigurationKey is the key of a cluster's ClusterConfiguration.
func ConfigurationKey(cluster api.Key) api.Key {
	return api.Key{Kind: api.KindClusterConfiguration, Namespace: cluster.Namespace, Name: "sveltos--" + cluster.Name}
}

func prefixed(profile api.Key) string {
	if profile.Kind == api.KindProfile {
		return "p--" + profile.Name
	}
	return profile.Name
}
