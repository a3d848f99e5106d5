package catalog

import (
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
)

// SummaryKey is the key of the ClusterSummary of a profile on a cluster, as Sveltos names it.
func SummaryKey(profile, cluster api.Key) api.Key {
	return api.Key{Kind: api.KindClusterSummary, Namespace: cluster.Namespace, Name: prefixed(profile) + "-" + typeWord(cluster) + "-" + cluster.Name}
}

// ReportKey is the key of the ClusterReport of a profile on a cluster.
func ReportKey(profile, cluster api.Key) api.Key {
	return api.Key{Kind: api.KindClusterReport, Namespace: cluster.Namespace, Name: prefixed(profile) + "--" + typeWord(cluster) + "--" + cluster.Name}
}

// ConfigurationKey is the key of a cluster's ClusterConfiguration.
func ConfigurationKey(cluster api.Key) api.Key {
	return api.Key{Kind: api.KindClusterConfiguration, Namespace: cluster.Namespace, Name: typeWord(cluster) + "--" + cluster.Name}
}

// ClusterType is Sveltos's word for a cluster's kind.
func ClusterType(cluster api.Key) string {
	if cluster.Kind == api.KindCAPICluster {
		return "Capi"
	}
	return "Sveltos"
}

func typeWord(cluster api.Key) string { return strings.ToLower(ClusterType(cluster)) }

func prefixed(profile api.Key) string {
	if profile.Kind == api.KindProfile {
		return "p--" + profile.Name
	}
	return profile.Name
}
