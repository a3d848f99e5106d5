package main

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	crd "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/wire"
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

// openObject keeps the fields that it does not name. Pruning would hide from the planner what it must refuse, and take
// from Sveltos what it needs on the way back.
func openObject() crd.JSONSchemaProps {
	return crd.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
}

// schemaOf describes a type. Only what users write gets more than types: reports may have been written by Sveltos.
func schemaOf(t reflect.Type, authored bool) crd.JSONSchemaProps {
	switch t {
	case reflect.TypeFor[metav1.Time]():
		return crd.JSONSchemaProps{Type: "string", Format: "date-time"}
	case reflect.TypeFor[[]byte]():
		return crd.JSONSchemaProps{Type: "string", Format: "byte"}
	case reflect.TypeFor[metav1.Duration](), reflect.TypeFor[api.Key]():
		return crd.JSONSchemaProps{Type: "string"}
	case reflect.TypeFor[intstr.IntOrString]():
		return crd.JSONSchemaProps{XIntOrString: true}
	case reflect.TypeFor[api.ClusterAPI]():
		return openObject()
	case reflect.TypeFor[api.ProfileSpec]():
		if !authored {
			return openObject()
		}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), authored)
	case reflect.Struct:
		return structSchema(t, authored)
	case reflect.Map:
		return crd.JSONSchemaProps{Type: "object", AdditionalProperties: &crd.JSONSchemaPropsOrBool{Schema: new(schemaOf(t.Elem(), authored))}}
	case reflect.Slice:
		return crd.JSONSchemaProps{Type: "array", Items: &crd.JSONSchemaPropsOrArray{Schema: new(schemaOf(t.Elem(), authored))}}
	case reflect.Bool:
		return crd.JSONSchemaProps{Type: "boolean"}
	case reflect.Int, reflect.Int32, reflect.Int64:
		return crd.JSONSchemaProps{Type: "integer"}
	case reflect.Uint32:
		return crd.JSONSchemaProps{Type: "integer", Minimum: new(0.0)}
	case reflect.String:
		if authored {
			return crd.JSONSchemaProps{Type: "string", Enum: choicesOf(t)}
		}
		return crd.JSONSchemaProps{Type: "string"}
	default:
		panic("no schema for " + t.String())
	}
}

func structSchema(t reflect.Type, authored bool) crd.JSONSchemaProps {
	schema := openObject()
	schema.Properties = map[string]crd.JSONSchemaProps{}
	for name, field := range fieldsOf(t) {
		property := schemaOf(field.Type, authored)
		if authored {
			if !strings.Contains(field.Tag.Get("json"), ",omit") {
				schema.Required = append(schema.Required, name)
			}
			if name == "tier" {
				property.Minimum = new(1.0)
			}
			if value, has := defaults()[name]; has {
				property.Default = &crd.JSON{Raw: wire.Canonical(value)}
			}
		}
		schema.Properties[name] = property
	}
	slices.Sort(schema.Required)
	return schema
}

func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field
		} else if field.Anonymous {
			maps.Copy(fields, fieldsOf(field.Type))
		}
	}
	return fields
}

// defaults are for a Sveltos that reads the same objects, and takes its defaults from the CRD. Tender has its own.
func defaults() map[string]any {
	return map[string]any{
		"syncMode": api.SyncContinuous, "stopMatchingBehavior": api.WithdrawPolicies, "tier": 100,
		"deploymentType": api.DeploymentRemote, "helmChartAction": api.HelmInstall,
		"createNamespace": true, "replace": true, "maxHistory": 2, "consecutiveFailureThreshold": 3, "cloudEventAction": "Create",
	}
}

func choicesOf(t reflect.Type) (choices []crd.JSON) {
	for _, choice := range []any{
		api.SyncContinuous, api.SyncDriftDetection, api.SyncOneTime, api.SyncDryRun,
		api.WithdrawPolicies, api.LeavePolicies,
		api.FeatureHelm, api.FeatureResources, api.FeatureKustomize,
		api.DeploymentRemote, api.DeploymentLocal,
		api.HelmInstall, api.HelmUninstall,
		api.PostRenderCombined, api.PostRenderSeparate, api.PostRenderNoHooks,
		api.LabelEqual, api.LabelDifferent, api.LabelHas, api.LabelDoesNotHave,
	} {
		if reflect.TypeOf(choice) == t {
			choices = append(choices, crd.JSON{Raw: wire.Canonical(choice)})
		}
	}
	return choices
}
