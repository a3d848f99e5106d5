package helm

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	chart4 "helm.sh/helm/v4/pkg/chart/v2"
)

// selfContained refuses a schema that would have Helm read a file of this host or call an address.
func selfContained(c *chart4.Chart) error {
	var schema any
	if json.Unmarshal(c.Schema, &schema) == nil {
		if address := outsideReference(schema); address != "" {
			return fmt.Errorf("the values.schema.json of %s refers to %q, and Tender loads nothing from outside a chart; set options.skipSchemaValidation", c.Name(), address)
		}
	}
	for _, dependency := range c.Dependencies() {
		if err := selfContained(dependency); err != nil {
			return err
		}
	}
	return nil
}

func outsideReference(schema any) (address string) {
	ids, references := map[string]bool{"": true}, []string(nil)
	var visit func(node any)
	visit = func(node any) {
		list, _ := node.([]any)
		for _, each := range list {
			visit(each)
		}
		fields, _ := node.(map[string]any)
		for key, value := range fields {
			text, isText := value.(string)
			document, _, _ := strings.Cut(text, "#")
			switch {
			case !isText:
				visit(value)
			case key == "$ref" || key == "$dynamicRef" || key == "$recursiveRef":
				references = append(references, document)
			case key == "$schema" && !isBuiltIn(document):
				references = append(references, document)
			}
		}
	}
	visit(schema)
	// Only the root's $id is sure to name a part of this document: elsewhere the key may be mere data.
	if root, ok := schema.(map[string]any); ok {
		id, _ := root["$id"].(string)
		ids[id] = true
	}
	for _, reference := range references {
		if !ids[reference] && !isBuiltIn(reference) && !strings.HasPrefix(reference, "urn:") {
			address = max(address, reference)
		}
	}
	return address
}

// isBuiltIn tells the meta-schemas that the validator carries.
func isBuiltIn(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host == "json-schema.org" && strings.HasSuffix(parsed.Path, "/schema")
}
