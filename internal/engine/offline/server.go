package offline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	serverversion "k8s.io/apimachinery/pkg/version"
)

// emptyServer is a model of an API server that serves some kinds, and has no object of any.
type emptyServer struct {
	version string
	served  apis
}

// RoundTrip implements http.RoundTripper.
func (s emptyServer) RoundTrip(request *http.Request) (*http.Response, error) {
	status := http.StatusOK
	answer, found := s.get(request.URL.Path)
	if !found {
		missing := apierrors.NewGenericServerResponse(http.StatusNotFound, request.Method, schema.GroupResource{}, "", "", 0, false).Status()
		missing.APIVersion, missing.Kind = "v1", "Status"
		status, answer = http.StatusNotFound, missing
	}
	body, err := json.Marshal(answer)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body)), Request: request,
	}, nil
}

func (s emptyServer) get(path string) (answer any, found bool) {
	switch path {
	case "/version":
		v := version.MustParseGeneric(s.version)
		return serverversion.Info{GitVersion: s.version, Major: fmt.Sprint(v.Major()), Minor: fmt.Sprint(v.Minor())}, true
	case "/api":
		return metav1.APIVersions{Versions: []string{"v1"}}, true
	case "/apis":
		return metav1.APIGroupList{Groups: s.groups()}, true
	}
	groupVersion, rest := splitPath(path)
	if groupVersion.Version == "" {
		groups := s.groups()
		if at := slices.IndexFunc(groups, func(group metav1.APIGroup) bool { return group.Name == groupVersion.Group }); at >= 0 {
			return groups[at], true
		}
		return nil, false
	}
	resources, isServed := s.resources(groupVersion)
	if len(rest) == 0 {
		return metav1.APIResourceList{GroupVersion: groupVersion.String(), APIResources: resources}, isServed
	}
	if len(rest) > 2 && rest[0] == "namespaces" {
		rest = rest[2:]
	}
	for _, resource := range resources {
		if len(rest) == 1 && rest[0] == resource.Name {
			return map[string]any{"apiVersion": groupVersion.String(), "kind": resource.Kind + "List", "items": []any{}}, true
		}
	}
	return nil, false
}

// splitPath returns the steps of a request's path that follow its group and version.
func splitPath(path string) (schema.GroupVersion, []string) {
	steps := strings.Split(strings.Trim(path, "/"), "/")
	switch {
	case steps[0] == "api" && len(steps) > 1:
		return schema.GroupVersion{Version: steps[1]}, steps[2:]
	case len(steps) > 2:
		return schema.GroupVersion{Group: steps[1], Version: steps[2]}, steps[3:]
	}
	return schema.GroupVersion{Group: steps[len(steps)-1]}, nil
}

func (s emptyServer) groups() (groups []metav1.APIGroup) {
	versions := map[string][]string{}
	for kind := range s.served {
		if kind.Group != "" && !slices.Contains(versions[kind.Group], kind.Version) {
			versions[kind.Group] = append(versions[kind.Group], kind.Version)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		group := metav1.APIGroup{Name: name}
		for _, each := range slices.Sorted(slices.Values(versions[name])) {
			group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{GroupVersion: name + "/" + each, Version: each})
		}
		groups = append(groups, group)
	}
	return groups
}

func (s emptyServer) resources(groupVersion schema.GroupVersion) (resources []metav1.APIResource, isServed bool) {
	for kind, namespaced := range s.served {
		if kind.GroupVersion() != groupVersion {
			continue
		}
		isServed = true
		if kind.Kind != "" {
			plural, _ := meta.UnsafeGuessKindToResource(kind)
			resources = append(resources, metav1.APIResource{Name: plural.Resource, Kind: kind.Kind, Namespaced: namespaced})
		}
	}
	slices.SortFunc(resources, func(a, b metav1.APIResource) int { return cmp.Compare(a.Kind, b.Kind) })
	return resources, isServed
}
