// Package admission decides whether documents may be stored, and brings them into their stored form.
// It does no I/O, so the command line and the planner reach the same verdict.
package admission

import (
	"fmt"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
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
		var c fields.Checker
		key, object := review(&c, doc, defaultNamespace, false)
		first, twice := seen[key]
		switch {
		case object == nil:
		case twice && key.Name != "":
			c.Refuse(nil, "is already defined in %s", first)
		default:
			seen[key] = doc.Origin
			admitted = append(admitted, Admitted{Origin: doc.Origin, Object: object})
		}
		problems = append(problems, problemsOf(c.Faults, doc.Origin, key)...)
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

// AdmitGenerated is Admit for an object that Tender made. If a bridged trigger made it, it may refer to all that a bridged profile may.
func AdmitGenerated(object api.Object, bridged bool) (api.Object, error) {
	var content map[string]any
	if err := kjson.Unmarshal(wire.Canonical(object), &content); err != nil {
		return nil, err
	}
	return admitOne(content, bridged)
}

func admitOne(content map[string]any, bridged bool) (api.Object, error) {
	var c fields.Checker
	key, object := review(&c, document.Document{Content: content}, "", bridged)
	if len(c.Faults) > 0 {
		return nil, problemsOf(c.Faults, document.Origin{}, key)
	}
	return object, nil
}

// Identify returns the keys of the documents to delete, each once, and checks nothing else. Its error is Problems.
func Identify(docs []document.Document, defaultNamespace string) ([]api.Key, error) {
	var problems Problems
	var keys []api.Key
	seen := make(map[api.Key]bool, len(docs))
	for _, doc := range docs {
		var c fields.Checker
		key, deletable := identify(&c, doc.Content, defaultNamespace, api.ByUsers, api.ByTriggers, api.BySignIn)
		if deletable {
			checkKey(&c, key)
		}
		if !seen[key] {
			seen[key] = true
			keys = append(keys, key)
		}
		problems = append(problems, problemsOf(c.Faults, doc.Origin, key)...)
		if len(problems) > limits.Problems {
			break
		}
	}
	if len(problems) > 0 {
		return nil, problems.abridged()
	}
	return keys, nil
}

// Prunable returns the test of whether an apply of these objects may prune another that matches its selector.
//
// It looks where kubectl does: at cluster-scoped objects and in the namespaces that the change visits. Clusters often
// share labels with their profiles, so they are pruned only by a change that itself holds a cluster.
func Prunable(applied []Admitted) func(api.Key) bool {
	kept := map[api.Key]bool{}
	visited := map[string]bool{"": true}
	hasCluster := false
	for _, each := range applied {
		key := api.KeyOf(each.Object)
		kept[key] = true
		visited[key.Namespace] = true
		hasCluster = hasCluster || key.Kind == api.KindCluster
	}
	return func(key api.Key) bool {
		spared := key.Kind == api.KindToken || key.Kind == api.KindIdentityProvider || key.Kind == api.KindCluster && !hasCluster
		return key.Kind.Info().Author == api.ByUsers && visited[key.Namespace] && !kept[key] && !spared
	}
}
