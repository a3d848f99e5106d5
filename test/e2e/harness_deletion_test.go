package e2e

import (
	"fmt"
	"strings"
)

const keepMark = "helm.sh/resource-policy: keep"

func namespace(name string) string {
	return "apiVersion: v1\nkind: Namespace\nmetadata: {name: " + name + "}\n"
}

// marked puts an annotation on the first document, whose metadata must be in flow style.
func marked(annotation, documents string) string {
	return strings.Replace(documents, "metadata: {", "metadata: {annotations: {"+annotation+"}, ", 1)
}

// claim is a PersistentVolumeClaim that a volume of cluster.offerVolumes can bind.
func claim(name, size string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {namespace: $NS, name: %s}\n"+
		"spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}\n", name, size)
}

// offerVolumes makes a class of storage that can grow, and a volume for each claim. Only the plane workloads binds them.
func (c *cluster) offerVolumes(claims ...string) {
	c.f.t.Helper()
	documents := []string{"apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: $NS}\nprovisioner: example.com/none\nallowVolumeExpansion: true"}
	for _, name := range claims {
		documents = append(documents, fmt.Sprintf("apiVersion: v1\nkind: PersistentVolume\nmetadata: {name: $NS-%s}\n"+
			"spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], capacity: {storage: 10Gi}, hostPath: {path: /data}, claimRef: {namespace: $NS, name: %[1]s}}", name))
	}
	c.kubectl(join(documents...), "apply", "-f", "-")
}

// awaitBound returns the claim's UID.
func (c *cluster) awaitBound(claim string) string {
	c.f.t.Helper()
	c.f.eventually(func() error { return missing(c.field("pvc", claim, ".status.phase"), "Bound") })
	return c.uid("pvc", claim)
}

// field is "" for an object that does not exist.
func (c *cluster) field(kind, name, path string) string {
	c.f.t.Helper()
	return c.kubectl("", "get", c.f.expand(kind), c.f.expand(name), "--ignore-not-found", "-o", "jsonpath={"+path+"}")
}

// uid is "" for an object that does not exist, and has more after it for one that is being deleted.
func (c *cluster) uid(kind, name string) string {
	c.f.t.Helper()
	return c.field(kind, name, ".metadata.uid}{.metadata.deletionTimestamp")
}

func (c *cluster) awaitGone(kind, name string) {
	c.f.t.Helper()
	c.f.eventually(func() error { return unless(c.uid(kind, name) == "", "%s %s is still there", kind, name) })
}
