// Command generate writes the OpenAPI and AsyncAPI documents into services/gateway/internal/spec, its working directory.
package main

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

//go:embed *.yaml.tmpl
var templates embed.FS

func main() {
	documents, err := generate("../../../..")
	if err != nil {
		log.Fatal(err)
	}
	for name, content := range documents {
		if err := os.WriteFile(name, content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generate reads the comments of the checkout at root, and returns the documents by their file names.
func generate(root string) (map[string][]byte, error) {
	from, err := readSource(root)
	if err != nil {
		return nil, err
	}
	documents := map[string][]byte{}
	for _, name := range []string{"openapi", "asyncapi"} {
		if documents[name+".json"], err = render(name+".yaml.tmpl", newSchemas(from)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return documents, nil
}

func render(name string, s *schemas) ([]byte, error) {
	parsed, err := template.New(name).Funcs(template.FuncMap{
		"json":      func(value any) string { return string(wire.Canonical(value)) },
		"questions": contract.Questions, "events": contract.Events, "notices": contract.Notices, "subject": wire.EventSubject,
		"schema": s.of, "named": s.named, "data": s.data, "parameters": s.parameters, "components": s.all,
		"words": strings.Fields,
		"short": func(t contract.Type) string { return strings.TrimPrefix(string(t), "dev.tender.") },
	}).ParseFS(templates, name)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := parsed.Execute(&text, nil); err != nil {
		return nil, err
	}
	var document map[string]any
	if err := yaml.UnmarshalStrict(text.Bytes(), &document); err != nil {
		return nil, err
	}
	text.Reset()
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(document)
	return text.Bytes(), err
}
