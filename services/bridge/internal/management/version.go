package management

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// servedVersion is the first of a feed's versions that its CRD serves. It reads the CRD, since discovery lags behind:
// to take an older version for a moment would change what templates see, and back again.
func (c *Cluster) servedVersion(ctx context.Context, f feed) (string, error) {
	if len(f.versions) == 0 {
		return f.resource.Version, nil
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	crd, err := c.Objects.Resource(definitions()).Get(ctx, f.resource.GroupResource().String(), metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	defined, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, name := range f.versions {
		if slices.ContainsFunc(defined, func(item any) bool {
			version, _ := item.(map[string]any)
			return version["name"] == name && version["served"] == true
		}) {
			return name, nil
		}
	}
	return "", fmt.Errorf("its CRD serves none of the versions %s", strings.Join(f.versions, ", "))
}

// checkVersion fails once an upgrade of the CRD has changed the version to read.
func (c *Cluster) checkVersion(ctx context.Context, f feed) error {
	version, err := c.servedVersion(ctx, f)
	if err == nil && version != f.resource.Version {
		return fmt.Errorf("it is now served as %s", version)
	}
	return err
}
