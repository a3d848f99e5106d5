// Package admission decides whether documents may be stored, and brings them into the form in which they are.
// It does no I/O, so the command line and the planner reach the same verdict.
package admission

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

// Admitted is a valid object, and where it was written.
type Admitted struct {
	Origin document.Origin
	Object api.Object
}

// CheckCount refuses more documents than one change may have.
func CheckCount(docs []document.Document) error {
	if len(docs) > limits.ChangeObjects {
		return fmt.Errorf("the change has more than the limit of %d objects; split it into several", limits.ChangeObjects)
	}
	return nil
}

// Admit checks the documents of one change and returns their objects in the same order, or Problems with everything
// that is wrong. It leaves the documents as they are, and admitting its own result changes nothing.
// An empty defaultNamespace stands for "default".
func Admit(docs []document.Document, defaultNamespace string) ([]Admitted, error) {
	var problems Problems
	admitted := make([]Admitted, 0, len(docs))
	seen := make(map[api.Key]document.Origin, len(docs))
	for _, doc := range docs {
		r := review{origin: doc.Origin}
		if object := r.admit(doc, defaultNamespace); object != nil {
			if first, twice := seen[r.key]; twice && r.key.Name != "" {
				r.refuse(nil, "is already defined in %s", first)
			} else {
				seen[r.key] = doc.Origin
				admitted = append(admitted, Admitted{Origin: doc.Origin, Object: object})
			}
		}
		problems = append(problems, r.problems...)
		if len(problems) > limits.Problems {
			break
		}
	}
	problems = append(problems, cycleProblems(admitted)...)
	if len(problems) > 0 {
		return nil, problems.abridged()
	}
	return admitted, nil
}

// Identify returns the key of each document, once, and checks nothing else. Its error is Problems.
func Identify(docs []document.Document, defaultNamespace string) ([]api.Key, error) {
	var problems Problems
	var keys []api.Key
	seen := make(map[api.Key]bool, len(docs))
	for _, doc := range docs {
		r := review{origin: doc.Origin, deleting: true}
		if r.identify(doc.Content, defaultNamespace) {
			r.checkKey()
		}
		if !seen[r.key] {
			seen[r.key] = true
			keys = append(keys, r.key)
		}
		problems = append(problems, r.problems...)
		if len(problems) > limits.Problems {
			break
		}
	}
	if len(problems) > 0 {
		return nil, problems.abridged()
	}
	return keys, nil
}

// admit returns as much of the object as could be read, so that the checks across documents still see it.
func (r *review) admit(doc document.Document, defaultNamespace string) api.Object {
	identified := r.identify(doc.Content, defaultNamespace)
	if encrypted := document.SOPSInOwnFields(doc.Content); encrypted != "" {
		// Every other problem would follow from this one, and the kind and the name may be encrypted too.
		r.problems, r.unreadable = nil, nil
		if !identified {
			r.key = api.Key{}
		}
		r.refuse(field.NewPath(encrypted), "%v", document.ErrEncrypted)
		return nil
	}
	if !identified {
		return nil
	}
	for _, duplicate := range doc.Duplicates {
		r.refuse(field.NewPath(duplicate.Path), "is written a second time on line %d", duplicate.Line)
	}
	content := withoutServerFields(doc.Content)
	r.convertVersion(content)
	object := api.New(r.key.Kind)
	encoded, err := json.Marshal(r.conform(nil, content, reflect.TypeOf(object)))
	if err == nil {
		err = json.Unmarshal(encoded, object)
	}
	if err != nil {
		r.refuse(nil, "cannot be read: %v", err)
		return nil
	}
	object.SetNamespace(r.key.Namespace)
	r.checkKey()
	r.checkMetadata(object)
	switch object := object.(type) {
	case *api.Profile:
		r.checkProfile(&object.Spec)
	case *api.Cluster:
		r.checkCluster(&object.Spec)
	case *api.ClusterGroup:
		r.checkSelector(field.NewPath("spec", "selector"), object.Spec.Selector)
	case *api.Token:
		r.checkToken(&object.Spec)
	case *api.EventSource:
		r.checkEventSource(&object.Spec)
	case *api.EventTrigger:
		r.checkTrigger(&object.Spec)
	case *api.WebhookSink:
		r.checkSink(&object.Spec)
	case *api.GitRepository:
		r.checkGit(&object.Spec)
	case *api.OCIRepository:
		r.checkOCI(&object.Spec)
	case *corev1.ConfigMap:
		r.checkConfigMap(object)
	case *corev1.Secret:
		r.checkSecret(object)
	case *corev1.Namespace:
		object.Spec.Finalizers = nil
	}
	return object
}

// withoutServerFields copies as much of an exported object as it takes to drop what its cluster added.
func withoutServerFields(content map[string]any) map[string]any {
	content = maps.Clone(content)
	delete(content, "status")
	if metadata, ok := content["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		if annotations, ok := metadata["annotations"].(map[string]any); ok {
			metadata["annotations"] = maps.Clone(annotations)
		}
		// These three speak to controllers of the cluster that the object came from.
		delete(metadata, "finalizers")
		delete(metadata, "ownerReferences")
		delete(metadata, "generateName")
		content["metadata"] = metadata
	}
	document.StripServerFields(content)
	return content
}

// identify sets the review's key. It reports whether the document is of a kind that can be applied.
func (r *review) identify(content map[string]any, defaultNamespace string) bool {
	metadata, _ := content["metadata"].(map[string]any)
	kind, _ := content["kind"].(string)
	apiVersion, _ := content["apiVersion"].(string)
	r.key.Kind = api.Kind(kind)
	r.key.Name, _ = metadata["name"].(string)
	if problem := kindProblem(r.key.Kind, content); problem != "" && (!r.deleting || r.key.Kind.Info().Author != api.ByTriggers) {
		r.refuse(field.NewPath("kind"), "%s", problem)
		return false
	}
	if r.key.Kind.Namespaced() {
		namespace, isText := metadata["namespace"].(string)
		if !isText && metadata["namespace"] != nil {
			r.mismatch(field.NewPath("metadata", "namespace"), "a string", metadata["namespace"])
		}
		r.key.Namespace = cmp.Or(namespace, defaultNamespace, metav1.NamespaceDefault)
	}
	if !servesVersion(r.key.Kind, apiVersion) {
		problem := "is required"
		if apiVersion != "" {
			problem = fmt.Sprintf("%q is not a version of this kind", apiVersion)
		}
		r.refuse(field.NewPath("apiVersion"), "%s; use %s", problem, r.key.Kind.APIVersion())
		// An object of another group that merely shares the kind's name has no fields worth checking.
		return apiVersion == "" || GroupOf(apiVersion) == r.key.Kind.Group()
	}
	return true
}
