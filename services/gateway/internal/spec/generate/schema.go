package main

import (
	"encoding"
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/gateway/internal/spec"
)

// schemas gathers the components of one document. It keeps to what JSON Schema's drafts 7 and 2020-12 share.
type schemas struct {
	source
	components map[string]*jsonschema.Schema
}

func newSchemas(from source) *schemas { return &schemas{from, map[string]*jsonschema.Schema{}} }

func (s *schemas) all() map[string]*jsonschema.Schema { return s.components }

// named gives the templates the types that are in none of the lists of questions, events and notices.
func (s *schemas) named(name string) (*jsonschema.Schema, error) {
	for _, each := range []any{
		contract.Verdict{}, contract.Receipt{}, contract.Receipts{}, contract.ReceiptQuery{}, contract.Failure{}, contract.Identity{}, contract.Stage(""),
		contract.SignInProviders{}, contract.SignInStart{}, contract.SignInStarted{}, contract.SignInFinish{}, contract.SignedIn{},
	} {
		if t := reflect.TypeOf(each); t.Name() == name {
			return s.of(t), nil
		}
	}
	return nil, fmt.Errorf("no type is named %s", name)
}

func (s *schemas) component(name string, build func() *jsonschema.Schema) *jsonschema.Schema {
	if _, begun := s.components[name]; !begun {
		s.components[name] = nil // A type may contain itself.
		s.components[name] = build()
	}
	return &jsonschema.Schema{Ref: "#/components/schemas/" + name}
}

func qualified(t reflect.Type) string { return path.Base(t.PkgPath()) + "." + t.Name() }

func (s *schemas) nameOf(t reflect.Type) string {
	_, taken := s.comments["contract."+t.Name()]
	switch {
	case strings.HasPrefix(t.PkgPath(), "k8s.io/"):
		return "Kubernetes" + t.Name()
	case taken && qualified(t) != "contract."+t.Name():
		return "Object" + t.Name()
	}
	return t.Name()
}

func (s *schemas) of(t reflect.Type) *jsonschema.Schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return s.of(t.Elem())
	case t == reflect.TypeFor[time.Time]():
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case t == reflect.TypeFor[metav1.Time]():
		return &jsonschema.Schema{Types: []string{"string", "null"}, Format: "date-time"}
	case t == reflect.TypeFor[metav1.Duration]():
		return &jsonschema.Schema{Type: "string", Examples: []any{"1m30s"}}
	case t == reflect.TypeFor[[]byte]():
		return &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()), t.Kind() == reflect.Interface:
		return &jsonschema.Schema{Description: "Its form is not described here."}
	case t.PkgPath() == "":
		return s.shape(t)
	}
	return s.component(s.nameOf(t), func() *jsonschema.Schema {
		schema := s.shape(t)
		schema.Description = s.comments[qualified(t)]
		// Other sets of values are open: they grow, or take templates.
		if slices.Contains([]string{"contract.Stage", "contract.EventState", "contract.Refusal", "contract.Effect", "api.Role"}, qualified(t)) {
			schema.Enum = s.constants[qualified(t)]
		} else if t != reflect.TypeFor[contract.Type]() {
			schema.Examples = s.constants[qualified(t)]
		}
		return schema
	})
}

func (s *schemas) shape(t reflect.Type) *jsonschema.Schema {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String, t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return &jsonschema.Schema{Type: "string"}
	case t.Kind() == reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case zero.CanInt(), zero.CanUint():
		return &jsonschema.Schema{Type: "integer"}
	case zero.CanFloat():
		return &jsonschema.Schema{Type: "number"}
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return &jsonschema.Schema{Type: "array", Items: s.of(t.Elem())}
	case t.Kind() == reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: s.of(t.Elem())}
	}
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	inDocument := path.Base(t.PkgPath()) != "contract" && t != reflect.TypeFor[api.UnitID]() && t != reflect.TypeFor[api.ObjectID]()
	s.addFields(schema, t, !inDocument)
	if t == reflect.TypeFor[contract.Listing]() {
		schema.Properties["items"].Items = s.object()
	}
	return schema
}

// addFields gets require as false for a document, in which users may leave out what Tender would write.
func (s *schemas) addFields(schema *jsonschema.Schema, t reflect.Type, require bool) {
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Pointer:
			s.addFields(schema, field.Type.Elem(), false)
			continue
		case name == "" && field.Anonymous:
			s.addFields(schema, field.Type, require)
			continue
		case name == "-", !field.IsExported():
			continue
		case name == "":
			name = field.Name
		}
		property := s.of(field.Type)
		kind := field.Type.Kind()
		if !strings.Contains(options, "omit") {
			if kind == reflect.Slice || kind == reflect.Map || kind == reflect.Pointer {
				property = orNull(property)
			}
			if require {
				schema.Required = append(schema.Required, name)
			}
		}
		if comment := s.comments[qualified(t)+"."+field.Name]; comment != "" {
			property.Description = comment
		}
		schema.Properties[name] = property
	}
}

func orNull(schema *jsonschema.Schema) *jsonschema.Schema {
	if schema.Type == "" {
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{schema, {Type: "null"}}}
	}
	schema.Type, schema.Types = "", []string{schema.Type, "null"}
	return schema
}

func (s *schemas) object() *jsonschema.Schema {
	return s.component("Object", func() *jsonschema.Schema {
		schema := &jsonschema.Schema{Description: "A document of any kind that Tender stores or reports."}
		for _, kind := range s.constants["api.Kind"] {
			if object := api.New(api.Kind(kind.(string))); object != nil {
				schema.OneOf = append(schema.OneOf, &jsonschema.Schema{
					AllOf: []*jsonschema.Schema{s.of(reflect.TypeOf(object))}, Required: []string{"apiVersion", "kind", "metadata"},
					Properties: map[string]*jsonschema.Schema{"kind": {Const: &kind}},
				})
			}
		}
		return schema
	})
}

// data is the schema of an event's data.
func (s *schemas) data(event contract.EventDescription) *jsonschema.Schema {
	if event.Data != nil {
		return s.of(event.Data)
	}
	return s.component("Documents", func() *jsonschema.Schema {
		list := &jsonschema.Schema{Type: "object", Required: []string{"kind", "items"}, Properties: map[string]*jsonschema.Schema{
			"apiVersion": {Type: "string"}, "kind": {Enum: []any{"List"}}, "items": {Type: "array", Items: s.object()},
		}}
		return &jsonschema.Schema{
			Description: "One object, a List, or YAML text with any number of them.",
			AnyOf:       []*jsonschema.Schema{s.object(), list, {Type: "string"}},
		}
	})
}

type parameter struct {
	Name        string             `json:"name"`
	In          string             `json:"in"`
	Description string             `json:"description,omitempty"`
	Required    bool               `json:"required,omitempty"`
	Schema      *jsonschema.Schema `json:"schema"`
}

func (s *schemas) parameters(query reflect.Type) []parameter {
	body, list := s.shape(query), []parameter{}
	for _, param := range spec.ParamsOf(query) {
		list = append(list, parameter{
			Name: param.Name, In: "query", Description: body.Properties[param.Name].Description,
			Required: slices.Contains(body.Required, param.Name), Schema: s.of(param.Field.Type),
		})
	}
	return list
}
