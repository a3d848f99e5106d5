package template

import (
	"encoding/json"
	"strings"

	"github.com/BurntSushi/toml"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/content/template/seal"
)

// formatFunctions convert to and from text. As in Helm and Sveltos, none of them fails the template.
func formatFunctions() map[string]any {
	fromYAML := func(data []byte, into any) error { return yaml.Unmarshal(data, into) }
	return map[string]any{
		"toYaml": toYAML, "toJson": toJSON, "toToml": toTOML,
		"fromYaml": mapReader(fromYAML), "fromJson": mapReader(json.Unmarshal), "fromToml": mapReader(toml.Unmarshal),
		"fromYamlArray": listReader(fromYAML), "fromJsonArray": listReader(json.Unmarshal),
	}
}

func toYAML(value any) string {
	data, err := yaml.Marshal(value)
	if err != nil {
		return ""
	}
	return seal.Requote(strings.TrimSuffix(string(data), "\n"))
}

func toJSON(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		return ""
	}
	return string(data)
}

func toTOML(value any) string {
	data, err := toml.Marshal(value)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

func mapReader(unmarshal func([]byte, any) error) func(string) map[string]any {
	return func(text string) map[string]any {
		result := map[string]any{}
		if err := unmarshal([]byte(text), &result); err != nil {
			return map[string]any{"Error": err.Error()}
		}
		return result
	}
}

func listReader(unmarshal func([]byte, any) error) func(string) []any {
	return func(text string) []any {
		result := []any{}
		if err := unmarshal([]byte(text), &result); err != nil {
			return []any{err.Error()}
		}
		return result
	}
}
