package kustomize

import (
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
)

// Input is a file that a build reads.
type Input struct {
	Path string
	// InConfigMap says that a generator copies the file into a ConfigMap.
	InConfigMap bool
}

// Reads calls open for each file that Build would read, and follows the references in the text that it returns. open
// returns false for a path that is no file, and may be called again for the same file.
//
// It runs no Kustomize, so it needs no process of its own. It passes over faults, which Build reports.
func Reads(root string, components []string, open func(Input) (data []byte, isFile bool)) {
	w := walk{open: open, seen: map[stop]bool{}}
	folder, err := archive.Clean(strings.TrimLeft(root, "/"))
	if err != nil {
		return
	}
	w.folder(stop{folder: folder})
	for _, component := range components {
		w.include(folder, component, "")
	}
}

type walk struct {
	open func(Input) ([]byte, bool)
	seen map[stop]bool
}

// stop is a folder to follow. If its resources configure plugins, pluginsOf is the folder in which those run.
type stop struct{ folder, pluginsOf string }

func (w walk) file(folder, reference string) ([]byte, bool) {
	return w.open(Input{Path: path.Join(folder, reference)})
}

func (w walk) folder(v stop) {
	if w.seen[v] {
		return
	}
	w.seen[v] = true
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		data, isFile := w.file(v.folder, name)
		if !isFile {
			continue
		}
		// Kustomize's own parser has no bounds.
		if _, err := document.ReadMaps(name, data); err != nil {
			continue
		}
		text, _ := document.Text(data)
		var k types.Kustomization
		if k.Unmarshal([]byte(text)) == nil {
			k.FixKustomization()
			w.follow(&k, v)
		}
	}
}

func (w walk) follow(k *types.Kustomization, v stop) {
	for _, reference := range slices.Concat(k.Resources, k.Components) {
		w.include(v.folder, reference, v.pluginsOf)
	}
	for _, plugin := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		if isInline(plugin) {
			w.plugins(v.folder, []byte(plugin))
		} else {
			w.include(v.folder, plugin, v.folder)
		}
	}
	files, _ := yamlInputs(k)
	for _, reference := range files {
		w.file(v.folder, reference)
	}
	for _, generator := range k.SecretGenerator {
		w.sources(v.folder, generator.KvPairSources, false)
	}
	for _, generator := range k.ConfigMapGenerator {
		w.sources(v.folder, generator.KvPairSources, true)
	}
}

func (w walk) include(folder, reference, pluginsOf string) {
	switch data, isFile := w.file(folder, reference); {
	case !isFile:
		w.folder(stop{path.Join(folder, reference), pluginsOf})
	case pluginsOf != "":
		w.plugins(pluginsOf, data)
	}
}

func (w walk) sources(folder string, sources types.KvPairSources, inConfigMap bool) {
	for _, source := range sources.FileSources {
		w.open(Input{path.Join(folder, withoutKey(source)), inConfigMap})
	}
	for _, source := range sources.EnvSources {
		w.open(Input{path.Join(folder, source), inConfigMap})
	}
}

func (w walk) plugins(folder string, text []byte) {
	configs, _ := document.Read("", text)
	for _, config := range configs {
		_ = eachNamedFile("", config.Content, func(reference string) error {
			w.open(Input{path.Join(folder, reference), config.Content["kind"] == "ConfigMapGenerator"})
			return nil
		})
	}
}
