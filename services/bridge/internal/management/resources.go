package management

import "k8s.io/apimachinery/pkg/runtime/schema"

// Secrets is the resource of that name.
func Secrets() schema.GroupVersionResource {
	return schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
}

func configMaps() schema.GroupVersionResource {
	return Secrets().GroupVersion().WithResource("configmaps")
}

// Namespaces is the resource of that name.
func Namespaces() schema.GroupVersionResource {
	return Secrets().GroupVersion().WithResource("namespaces")
}

func definitions() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
}
