package catalog

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Profile is a stored profile as it is in force.
type Profile struct {
	Key           api.Key
	Tenant        api.Tenant
	Spec          *api.ProfileSpec
	Prerequisites []api.Key
	// Selector matches nothing if the spec has none, and Named holds the clusters of its clusterRefs.
	Selector labels.Selector
	Named    map[api.Key]bool
	// Sets is empty until WithSets.
	Sets Choice
	// Frozen keeps the profile on the clusters that it has, and Paused stops its work there.
	Frozen, Paused bool
	// DeleteVolumes consents to the deletion of the profile's volumes.
	DeleteVolumes bool
	// Inherited says that a trigger has taken the profile over from Sveltos, and has not rendered it yet.
	Inherited bool
	// RolesOf is set if a RoleRequest has generated the profile.
	RolesOf api.Tenant
	// Staged is nil unless a promotion has generated the profile.
	Staged *wire.Staged
	ahead  []stageAhead
}

// NewProfile reads the entry of a ClusterProfile or Profile.
func NewProfile(entry *Entry) *Profile {
	object := *entry.Object.(*api.Profile)
	if entry.Frozen != nil {
		object.Spec = *entry.Frozen
	}
	p := &Profile{
		Key: api.KeyOf(&object), Tenant: api.TenantOf(&object), Spec: &object.Spec, Prerequisites: admission.Prerequisites(&object),
		Selector: ClusterSelector(object.Spec.ClusterSelector), Named: map[api.Key]bool{}, Frozen: entry.Frozen != nil,
	}
	p.Staged, p.ahead = entry.Staged, stagesAhead(entry.Staged)
	p.Inherited = entry.Generated != nil && entry.Generated.Inherited
	if entry.Roles != nil {
		p.RolesOf = entry.Roles.Tenant
	}
	_, p.Paused = object.Annotations[api.AnnotationPaused]
	p.DeleteVolumes = object.Annotations[api.AnnotationDeleteVolumes] == "true"
	for _, ref := range p.Spec.ClusterRefs {
		namespace := cmp.Or(p.Key.Namespace, ref.Namespace, metav1.NamespaceDefault)
		p.Named[api.Key{Kind: api.Kind(ref.Kind), Namespace: namespace, Name: ref.Name}] = true
	}
	return p
}

// Matches reports whether the profile itself asks for a cluster.
func (p *Profile) Matches(key api.Key, cluster api.Object) bool {
	if p.Key.Namespace != "" && p.Key.Namespace != key.Namespace || p.yields(cluster.GetLabels()) {
		return false
	}
	return p.Named[key] || p.Selector.Matches(labels.Set(cluster.GetLabels()))
}
