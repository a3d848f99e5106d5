package match

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
)

// UpdatePauses reads the pauses again, and returns the scopes in which a pause has begun, ended or changed its reason.
func (m *Profiles) UpdatePauses() (changed []api.Scope) {
	before := m.pauses
	m.pauses = map[api.Scope]string{}
	for _, entry := range m.stored.All(api.KindPause) {
		spec := entry.Object.(*api.Pause).Spec
		reason := spec.String() + " is paused by " + spec.By
		if spec.Reason != "" {
			reason += ": " + spec.Reason
		}
		m.pauses[spec.Scope] = reason
		if before[spec.Scope] != reason {
			changed = append(changed, spec.Scope)
		}
		delete(before, spec.Scope)
	}
	return slices.AppendSeq(changed, maps.Keys(before))
}

// ClusterPause is the reason why a cluster takes no work, or "".
func (m *Profiles) ClusterPause(cluster *api.Cluster, windowOpen bool) string {
	if _, annotated := cluster.Annotations[api.AnnotationPaused]; cluster.Spec.Paused || annotated {
		return "Cluster is paused"
	}
	reason := cmp.Or(m.pauses[api.Scope{}], m.pauses[api.Scope{Cluster: api.KeyOf(cluster)}])
	if reason == "" && !windowOpen {
		return "Cluster is paused until its active window opens"
	}
	return reason
}

// JobPause is the reason why a profile does nothing on a cluster, or "".
func (m *Profiles) JobPause(profile, cluster api.Key) string {
	if p := m.byKey[profile]; p != nil && p.Paused {
		return string(profile.Kind) + " is paused"
	}
	reason := cmp.Or(m.pauses[api.Scope{Profile: profile}], m.pauses[api.Scope{Profile: profile, Cluster: cluster}])
	if reason != "" || m.stored.Count(api.KindClusterSummary) == 0 {
		return reason
	}
	if summary := m.stored.Get(catalog.SummaryKey(profile, cluster)); summary != nil {
		if _, paused := summary.Object.GetAnnotations()[api.AnnotationPaused]; paused {
			return "ClusterSummary is paused"
		}
	}
	return ""
}
