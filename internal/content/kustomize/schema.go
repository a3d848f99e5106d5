package kustomize

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Kustomize keeps its OpenAPI schema in a global, reads it without a lock, and lets a kustomization replace it. So
// everything that uses the library goes through this package and holds this lock.
var (
	schemaLock sync.RWMutex
	// loadSchema fills the global before anybody reads it.
	loadSchema = newSchemaLoader()
)

func newSchemaLoader() func() { return sync.OnceFunc(func() { openapi.Schema() }) }

// shareSchema keeps the built-in schema in place until release is called.
func shareSchema() (release func()) {
	schemaLock.RLock()
	loadSchema()
	return schemaLock.RUnlock
}

// replaceSchema lets one build, alone, bring its own schema.
func replaceSchema() (release func()) {
	schemaLock.Lock()
	openapi.ResetOpenAPI()
	return func() {
		openapi.ResetOpenAPI()
		loadSchema = newSchemaLoader()
		schemaLock.Unlock()
	}
}

// ClusterScoped reports whether a kind is one of Kubernetes's own and has no namespace.
func ClusterScoped(kind schema.GroupVersionKind) bool {
	defer shareSchema()()
	return openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind})
}
