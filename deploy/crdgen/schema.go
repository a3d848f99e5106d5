package main

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	crd "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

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
