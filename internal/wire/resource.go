package wire

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/pkg/api"
)

// ResourceKey names an object of any kind. The namespace is as referred to, and means nothing if the kind has none.
func ResourceKey(kind schema.GroupVersionKind, namespace, name string) api.Key {
	return api.Key{Kind: api.KindResource, Namespace: namespace, Name: kind.Kind + "." + kind.Version + "." + kind.Group + ":" + name}
}

// ResourceOf undoes ResourceKey.
func ResourceOf(key api.Key) (kind schema.GroupVersionKind, name string) {
	dotted, name, _ := strings.Cut(key.Name, ":")
	kind.Kind, dotted, _ = strings.Cut(dotted, ".")
	kind.Version, kind.Group, _ = strings.Cut(dotted, ".")
	return kind, name
}
