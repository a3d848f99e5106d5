// Package template renders the Go templates of profiles, with Sveltos's variables and functions.
//
// Every function is safe for concurrent use, leaves its arguments unchanged, cannot reach the host and stops at fixed
// limits. Errors give the name and the line, and quote no data.
package template

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/pkg/api"
)

// Scope is what a template of a profile sees, as decoded JSON.
type Scope struct {
	Cluster map[string]any
	// Resources are the objects of templateResourceRefs, by identifier.
	Resources map[string]map[string]any
	// Unsealed says that the scope holds no event's text. A character that looks like a seal is then the user's own.
	Unsealed bool
	Draw     Draw
}

// Has reports whether text holds an action.
func Has(text string) bool { return strings.Contains(text, "{{") }

// Render renders content, values or a patch: the cluster, the resources and every function are there.
func Render(name, text string, s Scope) (string, error) {
	return newRun(fullContext(s)).render(name, text)
}

// RenderName renders the name or namespace in a reference. It sees the cluster only, and no random or clock function.
func RenderName(name, text string, cluster map[string]any) (string, error) {
	root := clusterNames(cluster)
	root["Cluster"] = cluster
	return newRun(environment{root: root, identity: true}).render(name, text)
}

// Substitute renders an object that Kustomize built, with vars as the root and nothing of the scope in sight.
func Substitute(name, text string, vars map[string]string, s Scope) (string, error) {
	return newRun(environment{root: vars, unsealed: s.Unsealed, draw: s.Draw}).render(name, text)
}

// environment is what one kind of text is rendered with.
type environment struct {
	root any
	// full offers getResource and its group.
	full bool
	// identity refuses the functions whose result changes from call to call.
	identity bool
	// event says that root holds an event.
	event bool
	// unsealed and draw are as in Scope.
	unsealed bool
	draw     Draw
}

const resourcesVariable = "MgmtResources"

// Under these keys a Cluster API Cluster brings along the objects that it refers to.
const (
	InfrastructureKey = "tender.dev/infrastructure"
	ControlPlaneKey   = "tender.dev/controlPlane"
)

func fullContext(s Scope) environment {
	infrastructure, _ := s.Cluster[InfrastructureKey].(map[string]any)
	controlPlane, _ := s.Cluster[ControlPlaneKey].(map[string]any)
	cluster := maps.Clone(s.Cluster)
	delete(cluster, InfrastructureKey)
	delete(cluster, ControlPlaneKey)
	return environment{full: true, unsealed: s.Unsealed, draw: s.Draw, root: map[string]any{
		"Cluster": cluster, resourcesVariable: s.Resources, "InfrastructureProvider": infrastructure, "KubeadmControlPlane": controlPlane,
	}}
}

func clusterNames(cluster map[string]any) map[string]any {
	object := unstructured.Unstructured{Object: cluster}
	return map[string]any{"ClusterName": object.GetName(), "ClusterNamespace": object.GetNamespace()}
}

// deepCopy copies the maps and lists of a value that is known not to hold itself.
func deepCopy[T any](value T) T {
	var copied any
	switch v := any(value).(type) {
	case map[string]any:
		copied = copyMap(v)
	case map[string]map[string]any:
		copied = copyMap(v)
	case map[string]string:
		copied = maps.Clone(v)
	case []any:
		copied = copyList(v)
	case []map[string]any:
		copied = copyList(v)
	case []string:
		copied = copyList(v)
	default:
		return value
	}
	return copied.(T)
}

func copyMap[V any](m map[string]V) map[string]V {
	copied := maps.Clone(m)
	for key, value := range m {
		copied[key] = deepCopy(value)
	}
	return copied
}

func copyList[V any](list []V) []V {
	copied := list[:0:0]
	for _, value := range list {
		copied = append(copied, deepCopy(value))
	}
	return copied
}

// Check finds what would fail a template whatever it is given: its syntax, and functions that exist nowhere. It runs
// nothing.
func Check(name, text string) *Error {
	if !Has(text) {
		return nil
	}
	p, err := compile(text)
	if err == nil {
		_, err = newRun(environment{full: true}).functions(p, text)
	}
	if err != nil {
		return explain(name, err)
	}
	return nil
}

// CheckChart is Check for each field that RenderChart renders. An error's Name is its field.
func CheckChart(entry api.HelmChart) (faults []*Error) {
	walkChart(entry, func(name, text string, _ bool) string {
		if fault := Check(name, text); fault != nil {
			faults = append(faults, fault)
		}
		return text
	})
	return faults
}
