package e2e

import (
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/diff"
)

// comparison is one control plane with two namespaces: Tender deploys to one, and a reference tool such as helm or kubectl
// to the other. On each side, $NS stands for that side's namespace.
type comparison struct {
	tender, reference *cluster
	// paths are the API paths of the objects and lists that are compared.
	paths []string
}

// The API paths that cases often add to the usual ones.
const (
	namespacePath = "/api/v1/namespaces/$NS"
	widgetCRDPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.$NS.example.com"
	widgetsPath   = "/apis/$NS.example.com/v1/namespaces/$NS/widgets"
)

// newComparison compares ConfigMaps, Secrets, Services, ServiceAccounts, Deployments and Jobs, and what is at the paths.
func (f *fleet) newComparison(on plane, paths ...string) *comparison {
	f.t.Helper()
	other := &fleet{t: f.t, ns: "r" + f.ns[1:], tender: f.tender, repo: f.repo}
	usual := []string{
		namespacePath + "/configmaps?fieldSelector=metadata.name!=kube-root-ca.crt",
		namespacePath + "/secrets?fieldSelector=type!=helm.sh/release.v1",
		namespacePath + "/serviceaccounts?fieldSelector=metadata.name!=default",
		namespacePath + "/services",
		"/apis/apps/v1/namespaces/$NS/deployments",
		"/apis/batch/v1/namespaces/$NS/jobs",
	}
	return &comparison{tender: f.addCluster("a", on), reference: other.newCluster("reference", on), paths: append(usual, paths...)}
}

// both does the same on each side, such as an edit by hand.
func (p *comparison) both(do func(*cluster)) {
	do(p.tender)
	do(p.reference)
}

// wantSame fails the test unless both sides have the same objects now. It returns their kinds and names, as "Job/migrate".
func (p *comparison) wantSame(when string) []string {
	t := p.tender.f.t
	t.Helper()
	ours, theirs := p.tender.comparableObjects(p.paths), p.reference.comparableObjects(p.paths)
	difference := diff.Diff(theirs, ours)
	if difference != "" {
		t.Errorf("%s, the objects differ (- reference, + Tender):\n%s", when, difference)
	}
	return slices.Sorted(maps.Keys(ours))
}

// comparableObjects reads the objects at some API paths, without what differs between any two runs.
func (c *cluster) comparableObjects(paths []string) map[string]map[string]any {
	c.f.t.Helper()
	objects := map[string]map[string]any{}
	add := func(each runtime.Object) error {
		o := each.(*unstructured.Unstructured)
		objects[o.GetKind()+"/"+o.GetName()] = withoutIncidentals(o)
		return nil
	}
	for _, path := range paths {
		body, err := c.Client.Discovery().RESTClient().Get().RequestURI(c.f.expand(path)).SetHeader("Accept", "application/json").DoRaw(c.f.t.Context())
		if apierrors.IsNotFound(err) {
			continue
		}
		c.f.must(err)
		found, err := runtime.Decode(unstructured.UnstructuredJSONScheme, []byte(strings.ReplaceAll(string(body), c.f.ns, "$NS")))
		c.f.must(err)
		if list, isList := found.(*unstructured.UnstructuredList); isList {
			c.f.must(list.EachListItem(add))
		} else {
			c.f.must(add(found))
		}
	}
	return objects
}

// incidentalKeys begin the labels and annotations that tell who wrote an object, and how often.
var incidentalKeys = []string{
	"tender.dev/", "projectsveltos.io/", "kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/revision",
	"controller-uid", "batch.kubernetes.io/controller-uid",
}

func withoutIncidentals(o *unstructured.Unstructured) map[string]any {
	lasting := func(marks map[string]string) map[string]string {
		kept := map[string]string{}
		for key, value := range marks {
			if !slices.ContainsFunc(incidentalKeys, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
				kept[key] = value
			}
		}
		return kept
	}
	o.Object["metadata"] = map[string]any{
		"labels": lasting(o.GetLabels()), "annotations": lasting(o.GetAnnotations()), "deleting": o.GetDeletionTimestamp() != nil,
	}
	delete(o.Object, "status")
	switch o.GetKind() {
	case "Service":
		unstructured.RemoveNestedField(o.Object, "spec", "clusterIP")
		unstructured.RemoveNestedField(o.Object, "spec", "clusterIPs")
	case "Job":
		unstructured.RemoveNestedField(o.Object, "spec", "selector")
		unstructured.RemoveNestedField(o.Object, "spec", "template", "metadata", "labels")
	}
	return o.Object
}
