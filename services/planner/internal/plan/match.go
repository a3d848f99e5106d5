package plan

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
)

// profile is a stored profile as it is in force.
type profile struct {
	key           api.Key
	spec          *api.ProfileSpec
	prerequisites []api.Key
	selector      labels.Selector
	named         map[api.Key]bool
	// frozen keeps the profile on the clusters that it has, and paused stops its work there.
	frozen, paused bool
}

func newProfile(entry *catalog.Entry) *profile {
	object := *entry.Object.(*api.Profile)
	if entry.Frozen != nil {
		object.Spec = *entry.Frozen
	}
	p := &profile{
		key: api.KeyOf(&object), spec: &object.Spec, prerequisites: admission.Prerequisites(&object),
		selector: labels.Nothing(), named: map[api.Key]bool{}, frozen: entry.Frozen != nil,
	}
	_, p.paused = object.Annotations[api.AnnotationPaused]
	// An empty selector matches no cluster, unlike elsewhere in Kubernetes.
	if selector, err := metav1.LabelSelectorAsSelector(p.spec.ClusterSelector); err == nil && !selector.Empty() {
		p.selector = selector
	}
	for _, ref := range p.spec.ClusterRefs {
		namespace := cmp.Or(p.key.Namespace, ref.Namespace, metav1.NamespaceDefault)
		p.named[api.Key{Kind: api.Kind(ref.Kind), Namespace: namespace, Name: ref.Name}] = true
	}
	return p
}

func (p *profile) matches(key api.Key, cluster api.Object) bool {
	if p.key.Namespace != "" && p.key.Namespace != key.Namespace {
		return false
	}
	return p.named[key] || p.selector.Matches(labels.Set(cluster.GetLabels()))
}
