package main

import (
	"reflect"
	"strings"

	crd "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/pkg/api"
)

// shipsCRD is true for each kind that the bridge watches, but for Cluster API's, which always comes with its own CRD.
func shipsCRD(row api.KindInfo) bool {
	return row.Bridge == api.Exported || row.Bridge == api.Imported && row.Author == api.ByUsers
}

// isRanchers says that the kind is Rancher Fleet's, which may have installed a CRD for it.
func isRanchers(row api.KindInfo) bool { return row.Kind.Group() == "fleet.cattle.io" }

func definitionOf(row api.KindInfo) ([]byte, error) {
	resource := row.GroupVersionResource()
	scope := crd.ClusterScoped
	if !row.ClusterScoped {
		scope = crd.NamespaceScoped
	}
	root := crd.JSONSchemaProps{Type: "object", Properties: map[string]crd.JSONSchemaProps{
		"apiVersion": {Type: "string"}, "kind": {Type: "string"}, "metadata": {Type: "object"},
	}}
	for name, field := range fieldsOf(reflect.TypeOf(row.Type).Elem()) {
		if name == "spec" || name == "status" {
			root.Properties[name] = schemaOf(field.Type, row.Author == api.ByUsers && name == "spec")
		}
	}
	var columns []crd.CustomResourceColumnDefinition
	for _, each := range row.Columns {
		column := crd.CustomResourceColumnDefinition{Name: each.Name, Type: each.Type, JSONPath: each.JSONPath}
		if each.Wide {
			column.Priority = 1
		}
		columns = append(columns, column)
	}
	kind := string(row.Kind)
	metadata := map[string]any{"name": resource.GroupResource().String()}
	spec := crd.CustomResourceDefinitionSpec{
		Group: resource.Group, Scope: scope,
		Names: crd.CustomResourceDefinitionNames{Kind: kind, ListKind: kind + "List", Plural: resource.Resource, Singular: strings.ToLower(kind)},
		Versions: []crd.CustomResourceDefinitionVersion{{
			Name: resource.Version, Served: true, Storage: true, Schema: &crd.CustomResourceValidation{OpenAPIV3Schema: &root},
			Subresources:             &crd.CustomResourceSubresources{Status: &crd.CustomResourceSubresourceStatus{}},
			AdditionalPrinterColumns: columns,
		}},
	}
	if isRanchers(row) {
		metadata["labels"] = map[string]string{api.LabelOwnCRD: "true"}
	}
	if strings.HasSuffix(resource.Group, ".projectsveltos.io") && resource.Version != "v1alpha1" {
		// The API server refuses a CRD that lacks one of its status.storedVersions, and an old Sveltos has left this one there.
		spec.Versions = append(spec.Versions, crd.CustomResourceDefinitionVersion{Name: "v1alpha1", Schema: &crd.CustomResourceValidation{OpenAPIV3Schema: new(openObject())}})
	}
	content, err := yaml.Marshal(map[string]any{"apiVersion": crd.SchemeGroupVersion.String(), "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec})
	return append([]byte(generatedHeader), content...), err
}
