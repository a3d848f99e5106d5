package admission

import (
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
)

// Purpose is whom a document was written for, as far as its head shows.
type Purpose int

// The purposes.
const (
	// ForNobody is for data that is no object, such as a chart's values.
	ForNobody Purpose = iota
	// ForTender is for one of Tender's own kinds, and for what a slip has made of one.
	ForTender
	// ForEither is for the kinds that both Tender and clusters store, such as ConfigMap.
	ForEither
	// ForClusters is for any other object.
	ForClusters
)

// PurposeOf takes a document for Tender's if either its kind or its API group is, so that one slip hides no document.
func PurposeOf(content map[string]any) Purpose {
	word, _ := content["kind"].(string)
	apiVersion, _ := content["apiVersion"].(string)
	kind, group := api.Kind(word), GroupOf(apiVersion)
	if apiVersion == "v1" && misspeltKind(kind).APIVersion() == apiVersion {
		return ForEither
	}
	applied := appliedKinds()
	switch {
	case slices.Contains(applied, kind) && kind.Group() == "":
		return ForEither
	case slices.Contains(applied, kind), group != "" && slices.ContainsFunc(applied, func(k api.Kind) bool { return k.Group() == group }):
		return ForTender
	case kind != "" && apiVersion != "":
		return ForClusters
	case apiVersion == "v1" && content["metadata"] != nil:
		return ForEither
	}
	return ForNobody
}
