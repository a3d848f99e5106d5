package admission

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func (p profileRules) checkSet(c *fields.Checker, spec *api.SetSpec) {
	at := field.NewPath("spec")
	c.Selector(at.Child("clusterSelector"), spec.ClusterSelector)
	for i := range spec.ClusterRefs {
		p.checkClusterRef(c, at.Child("clusterRefs").Index(i), &spec.ClusterRefs[i])
	}
	if spec.MaxReplicas < 0 {
		c.Refuse(at.Child("maxReplicas"), "must not be negative")
	}
}

func checkSetRefs(c *fields.Checker, list *field.Path, names []string) {
	for i, name := range names {
		c.Required(list.Index(i), name)
		c.Name(list.Index(i), name)
	}
}

// MirroredChoice lists, once each, the clusters that a set of the management cluster has in its status.
func MirroredChoice(m wire.Mirrored) (chosen []api.Key) {
	var live api.Set
	_ = json.Unmarshal(m.Object, &live) // What cannot be read is not chosen.
	for _, cluster := range live.Chosen() {
		if cluster.Kind.IsCluster() && !slices.Contains(chosen, cluster) {
			chosen = append(chosen, cluster)
		}
	}
	return chosen
}
