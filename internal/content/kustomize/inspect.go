package kustomize

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
)

// remote matches all that Kustomize would download or clone.
var remote = regexp.MustCompile(`(?is)^(https?:|git::|github\.com[/:]|[a-z+]+://|[a-z0-9-]+@.*[/:])`)

// inspection follows every reference of a kustomization before Kustomize does, since Kustomize cannot be told to stay off
// the network. On the way it brings YAML files into UTF-8, and finds their faults by file and line.
type inspection struct {
	tree *tree
	// ownSchema says that a kustomization has the field openapi.
	ownSchema bool
	// secrets are texts that no error may repeat, as key=value.
	secrets []string
}

// purpose is what a folder or file is loaded for.
type purpose int

const (
	forObjects purpose = iota
	forPlugins
)

// read returns a folder's kustomization and the path of its file.
func (s *inspection) read(folder string) (*types.Kustomization, string, error) {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		file := path.Join(folder, name)
		if !s.tree.Exists(file) || s.tree.IsDir(file) {
			continue
		}
		if _, err := s.documents(file); err != nil {
			return nil, "", err
		}
		var k types.Kustomization
		if err := k.Unmarshal(s.tree.files[rooted(file)]); err != nil {
			return nil, "", fmt.Errorf("%s: %s", file, withoutContent(err.Error(), nil))
		}
		return &k, file, nil
	}
	return nil, "", fmt.Errorf("%s does not exist", path.Join(folder, konfig.DefaultKustomizationFileName()))
}

// documents parses a YAML file, and leaves it in the tree as plain UTF-8.
func (s *inspection) documents(file string) ([]document.Document, error) {
	text, err := document.Text(s.tree.files[rooted(file)])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	s.tree.files[rooted(file)] = []byte(text)
	docs, err := document.Read(file, []byte(text))
	for _, doc := range docs {
		// Kustomize would fail on a wholly encrypted file with no word of the cause. Other encrypted text shows in its output.
		if kind, _ := doc.Content["kind"].(string); document.SOPSInText(kind) {
			return nil, fmt.Errorf("%s %w", file, document.ErrEncrypted)
		}
	}
	return docs, err
}

func (s *inspection) addComponents(folder string, components []string) (*types.Kustomization, error) {
	k, file, err := s.read(folder)
	if err != nil {
		return nil, err
	}
	listed := len(k.Components)
	for _, component := range components {
		if !slices.ContainsFunc(k.Components, func(c string) bool { return path.Clean(c) == path.Clean(component) }) {
			k.Components = append(k.Components, component)
		}
	}
	if len(k.Components) > listed {
		s.tree.files[rooted(file)], err = json.Marshal(k)
	}
	return k, err
}

// visit inspects the kustomization in a folder. via holds the folders that led here.
func (s *inspection) visit(folder string, via []string, use purpose) error {
	if slices.Contains(via, folder) {
		return fmt.Errorf("kustomizations include each other: %s", strings.Join(append(via, folder), " -> "))
	}
	k, file, err := s.read(folder)
	if err != nil {
		return err
	}
	k.FixKustomization()
	if err := s.follow(k, append(via, folder), use); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

func (s *inspection) follow(k *types.Kustomization, via []string, use purpose) error {
	if len(k.HelmCharts) > 0 {
		return errors.New("helmCharts is not supported in a kustomization: use the profile's helmCharts")
	}
	// A configuration that was changed on its way to a plugin could name a URL that no file shows.
	if use == forPlugins && !reflect.DeepEqual(k, &types.Kustomization{TypeMeta: k.TypeMeta, MetaData: k.MetaData, Resources: k.Resources}) {
		return errors.New("a folder of generators or transformers can only list resources")
	}
	s.ownSchema = s.ownSchema || len(k.OpenAPI) > 0
	for _, reference := range slices.Concat(k.Resources, k.Components) {
		if err := s.include(reference, via, use); err != nil {
			return err
		}
	}
	for _, plugin := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		var err error
		if isInline(plugin) {
			err = checkPlugins(readInline("inline plugin", plugin))
		} else {
			err = s.include(plugin, via, forPlugins)
		}
		if err != nil {
			return err
		}
	}
	return s.checkInputs(k, via[len(via)-1])
}

// include inspects a file or folder that the last of via names.
func (s *inspection) include(reference string, via []string, use purpose) error {
	name, err := s.locate(via[len(via)-1], reference)
	switch {
	case err != nil:
		return err
	case s.tree.IsDir(name):
		return s.visit(name, via, use)
	case use == forPlugins:
		return checkPlugins(s.documents(name))
	}
	_, err = s.documents(name)
	return err
}

// locate returns the path in the tree that a reference means.
func (s *inspection) locate(folder, reference string) (string, error) {
	if err := refuseRemote(reference); err != nil {
		return "", err
	}
	name, err := archive.Clean(path.Join(folder, reference))
	if err != nil || path.IsAbs(reference) {
		return "", fmt.Errorf("%.200q leads out of the source", reference)
	}
	if !s.tree.Exists(name) {
		return "", fmt.Errorf("%s does not exist", name)
	}
	return name, nil
}

var userOrQuery = regexp.MustCompile(`(?s)[^/]*@|[?\s].*`)

func refuseRemote(reference string) error {
	if !remote.MatchString(reference) {
		return nil
	}
	return fmt.Errorf("%s is remote, and remote bases and files are not supported: copy it into the source, or make it a source of its own",
		userOrQuery.ReplaceAllString(reference, ""))
}

// readInline parses YAML in a field. What Kustomize cannot use there it takes for a path, so that must not be remote.
func readInline(name, text string) ([]document.Document, error) {
	if err := refuseRemote(text); err != nil {
		return nil, err
	}
	return document.Read(name, []byte(text))
}

// isInline tells YAML from a path, in the fields that take either.
func isInline(entry string) bool {
	return strings.ContainsAny(entry, "\n{") || strings.Contains(entry, ": ")
}
