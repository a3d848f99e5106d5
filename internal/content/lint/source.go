package lint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/pkg/api"
)

// use is what a profile reads the keys of a ConfigMap or Secret as.
type use int

const (
	asManifests use = iota + 1
	asValues
	asPatch
	asTree
	asVariables
	asGenerator
	asJob
)

// follow checks what a reference means. Without a namespace it means an object in each cluster's own namespace.
func (o owner) follow(kind api.Kind, namespace, name string, as use) {
	namespace = cmp.Or(o.Object.GetNamespace(), namespace)
	for _, each := range o.sources[sourceName{kind, name}] {
		if namespace != "" && namespace != each.Object.GetNamespace() {
			continue
		}
		s := source{Admitted: each, use: as}
		renderedByWorker := s.has(api.AnnotationTemplate) && as != asTree && as != asJob
		renderedByTrigger := as == asGenerator || s.has(api.AnnotationInstantiate) && o.isTrigger
		s.templated = renderedByWorker || renderedByTrigger
		if used := (usage{api.KeyOf(each.Object), as, s.templated}); !o.seen[used] {
			o.seen[used] = true
			o.checkSource(s)
		}
	}
}

// source is a ConfigMap or Secret in one use.
type source struct {
	admission.Admitted
	use       use
	templated bool
}

func (s source) has(annotation string) bool {
	_, has := s.Object.GetAnnotations()[annotation]
	return has
}

func (s source) files() map[string][]byte {
	if secret, isSecret := s.Object.(*corev1.Secret); isSecret {
		return secret.Data
	}
	files := map[string][]byte{}
	for key, text := range s.Object.(*corev1.ConfigMap).Data {
		files[key] = []byte(text)
	}
	return files
}

func (l *linter) checkSource(s source) {
	if api.IsMasked(s.Object) {
		return
	}
	files := s.files()
	if s.use == asJob && !s.templated {
		l.report(s.Admitted, "data", jobFault(files, api.KeyOf(s.Object).Kind == api.KindSecret))
		return
	}
	keys := slices.Sorted(maps.Keys(files))
	if s.use == asTree {
		keys = builtFiles(s, files)
	}
	for _, key := range keys {
		if isEncryptedFile(files[key]) {
			continue
		}
		text, err := document.Text(files[key])
		if err == nil {
			err = s.fault(text)
		} else if s.use == asGenerator {
			continue // It is copied as it is.
		}
		l.report(s.Admitted, "data["+key+"]", err)
	}
}

func (s source) fault(text string) error {
	isSecret := api.KeyOf(s.Object).Kind == api.KindSecret
	// A template is not YAML or Lua before it is rendered.
	if s.templated && template.Has(text) {
		fault := template.Check("", text)
		if fault != nil && isSecret {
			return fmt.Errorf("line %d: is not a valid template", fault.Line) // The parser quotes the text.
		}
		return describe(fault)
	}
	switch {
	case s.use == asManifests && s.has(api.AnnotationLua) && !s.has(api.AnnotationTemplate):
		return luaFault(text)
	case s.use == asManifests:
		return manifestsFault(text)
	case s.use == asTree:
		_, err := document.Read("YAML", []byte(text))
		return err
	case s.use == asValues:
		return valuesFault(text)
	case s.use == asPatch:
		return patchFileFault(text, isSecret)
	}
	return nil
}

// builtFiles lists a tree's kustomization and the resources that it names. The other keys may be any kind of file.
func builtFiles(s source, files map[string][]byte) (keys []string) {
	const packed = "kustomize.tar.gz"
	configMap, _ := s.Object.(*corev1.ConfigMap)
	if files[packed] != nil || configMap != nil && configMap.BinaryData[packed] != nil {
		return nil
	}
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if files[name] == nil {
			continue
		}
		keys = append(keys, name)
		kustomization, _ := document.ReadMap(name, files[name]) // The caller reports the fault.
		resources, _ := kustomization["resources"].([]any)
		for _, resource := range resources {
			if key, _ := resource.(string); files[key] != nil {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
