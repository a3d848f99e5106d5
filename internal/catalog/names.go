package catalog

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenderfleet/tender/internal/wire"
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

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// LabelValue makes a label value of any text, with - for /. Text that is too long or has other
// characters keeps its start, and ends in a hash of the whole.
func LabelValue(text string) string {
	const hashLength = 10
	value := strings.ReplaceAll(text, "/", "-")
	if len(value) <= validation.LabelValueMaxLength && !notInLabel.MatchString(value) && strings.Trim(value, "-_.") == value {
		return value
	}
	value = notInLabel.ReplaceAllString(value, "-")
	start := strings.Trim(value[:min(len(value), validation.LabelValueMaxLength-hashLength-1)], "-_.")
	return strings.TrimPrefix(start+"-", "-") + string(wire.Sum([]byte(text))[:hashLength])
}
