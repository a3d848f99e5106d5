package kustomize

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/tenderfleet/tender/internal/content/document"
)

// yamlInputs lists the YAML files that a kustomization loads besides its resources, and the patches that it holds itself.
func yamlInputs(k *types.Kustomization) (files, inline []string) {
	files = slices.Concat(k.Crds, k.Configurations, []string{k.OpenAPI["path"]})
	for _, replacement := range k.Replacements {
		files = append(files, replacement.Path)
	}
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Users' files still have it.
		files, inline = append(files, patch.Path), append(inline, patch.Patch)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // Users' files still have it.
		if isInline(string(patch)) {
			inline = append(inline, string(patch))
		} else {
			files = append(files, string(patch))
		}
	}
	return slices.DeleteFunc(files, func(name string) bool { return name == "" }), inline
}

// checkInputs inspects the files that a kustomization loads besides its resources.
func (s *inspection) checkInputs(k *types.Kustomization, folder string) error {
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // Users' files still have it.
		if isInline(string(patch)) {
			// Kustomize reports one that is no object as a missing file of that name.
			s.secrets = append(s.secrets, "patch="+path.Clean(string(patch)))
		}
	}
	yamlFiles, inline := yamlInputs(k)
	for _, patch := range inline {
		if _, err := readInline("inline patch", patch); err != nil {
			return err
		}
	}
	for _, reference := range yamlFiles {
		name, err := s.locate(folder, reference)
		if err == nil {
			_, err = s.documents(name)
		}
		if err != nil {
			return err
		}
	}
	return s.checkGenerators(k, folder)
}

func (s *inspection) checkGenerators(k *types.Kustomization, folder string) error {
	var generators []types.KvPairSources
	for _, generator := range k.ConfigMapGenerator {
		generators = append(generators, generator.KvPairSources)
	}
	for _, generator := range k.SecretGenerator {
		generators = append(generators, generator.KvPairSources)
		s.secrets = append(s.secrets, generator.LiteralSources...)
	}
	for _, sources := range generators {
		// These are data, and keep their bytes.
		for _, source := range sources.FileSources {
			if _, err := s.locate(folder, withoutKey(source)); err != nil {
				return err
			}
		}
		for _, source := range sources.EnvSources {
			name, err := s.locate(folder, source)
			if err != nil {
				return err
			}
			text, err := document.Text(s.tree.files[rooted(name)])
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			s.tree.files[rooted(name)] = []byte(text)
			s.secrets = append(s.secrets, strings.Split(text, "\n")...)
		}
	}
	return nil
}

// withoutKey returns the path in a generator's "key=path", or the whole of anything else.
func withoutKey(source string) string {
	if key, file, named := strings.Cut(source, "="); named && !remote.MatchString(key) {
		return file
	}
	return source
}

// checkPlugins passes on the error of reading plugins' configurations, and allows only built-in ones that stay in the tree.
func checkPlugins(configs []document.Document, err error) error {
	for _, config := range configs {
		kind, _ := config.Content["kind"].(string)
		if config.Content["apiVersion"] != konfig.BuiltinPluginApiVersion || kind == "HelmChartInflationGenerator" {
			return fmt.Errorf("%s: %s is not supported: only Kustomize's built-in generators and transformers run, and not the one for Helm", config.Origin, kind)
		}
		if err := eachNamedFile("", config.Content, refuseRemote); err != nil {
			return fmt.Errorf("%s: %w", config.Origin, err)
		}
	}
	return err
}

// eachNamedFile visits the fields in which built-in plugins name files. They are read without regard to case.
func eachNamedFile(field string, value any, visit func(reference string) error) error {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			if err := eachNamedFile(key, item, visit); err != nil {
				return err
			}
		}
	case []any:
		for _, item := range v {
			if err := eachNamedFile(field, item, visit); err != nil {
				return err
			}
		}
	case string:
		namesFile := func(name string) bool { return strings.EqualFold(name, field) }
		if slices.ContainsFunc([]string{"path", "paths", "targetFilePath", "files", "envs", "env"}, namesFile) {
			return visit(withoutKey(v))
		}
	}
	return nil
}
