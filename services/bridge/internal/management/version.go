package management

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// servedVersion is the first of a listWatch's versions that its CRD serves. It reads the CRD, since discovery lags behind:
// to read an older version for a moment would change what templates see, and then change it back.
func (c *Cluster) servedVersion(ctx context.Context, lw listWatch) (string, error) {
	if len(lw.versions) == 0 {
		return lw.resource.Version, nil
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	crd, err := c.Objects.Resource(definitions()).Get(ctx, lw.resource.GroupResource().String(), metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	defined, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, name := range lw.versions {
		if slices.ContainsFunc(defined, func(item any) bool {
			version, _ := item.(map[string]any)
			return version["name"] == name && version["served"] == true
		}) {
			return name, nil
		}
	}
	return "", fmt.Errorf("its CRD serves none of the versions %s", strings.Join(lw.versions, ", "))
}

// checkVersion fails once an upgrade of the CRD has changed the version to read.
func (c *Cluster) checkVersion(ctx context.Context, lw listWatch) error {
	version, err := c.servedVersion(ctx, lw)
	if err == nil && version != lw.resource.Version {
		return fmt.Errorf("it is now served as %s", version)
	}
	return err
}
