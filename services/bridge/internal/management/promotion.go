package management

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/pkg/api"
)

// PromotionOf is the promotion that a ClusterProfile's label names, whether Tender or Sveltos has generated the profile.
func PromotionOf(profile metav1.Object) (promotion api.Key, labelled bool) {
	name := profile.GetLabels()[api.LabelPromotion]
	return api.Key{Kind: api.KindClusterPromotion, Name: name}, name != ""
}

// Preserves reports whether a promotion's profiles are to outlast it.
func Preserves(promotion *Object) bool {
	preserves, _, _ := unstructured.NestedBool(promotion.Object, "spec", "preserveClusterProfilesOnDelete")
	return preserves
}

// StagesOf lists the names of a promotion's stages.
func StagesOf(promotion *Object) (names []string) {
	stages, _, _ := unstructured.NestedSlice(promotion.Object, "spec", "stages")
	for _, stage := range stages {
		fields, _ := stage.(map[string]any)
		if name, named := fields["name"].(string); named {
			names = append(names, name)
		}
	}
	return names
}
