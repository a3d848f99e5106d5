package seal

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// Each returns a copy of decoded JSON, or of a function's result, with every string and key changed.
func Each(value any, change func(string) string) any {
	switch v := value.(type) {
	case string:
		return change(v)
	case []any:
		return eachItem(v, change)
	case []string:
		return eachItem(v, change)
	case []map[string]any:
		return eachItem(v, change)
	case map[string]any:
		return eachField(v, change)
	case map[string]string:
		return eachField(v, change)
	}
	return value
}

func eachItem[V any](items []V, change func(string) string) []V {
	changed := slices.Clone(items)
	for i, item := range items {
		changed[i], _ = Each(item, change).(V)
	}
	return changed
}

func eachField[V any](fields map[string]V, change func(string) string) map[string]V {
	if fields == nil {
		return nil
	}
	changed := make(map[string]V, len(fields))
	// Two keys may become one, and the same must win each time.
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		changed[change(key)], _ = Each(fields[key], change).(V)
	}
	return changed
}

// Within is Holds for any of the strings that Each would change.
func Within(value any) bool {
	switch v := value.(type) {
	case string:
		return Holds(v)
	case []any:
		return slices.ContainsFunc(v, Within)
	case []string:
		return slices.ContainsFunc(v, Holds)
	case []map[string]any:
		return slices.ContainsFunc(v, withinFields)
	case map[string]any:
		return withinFields(v)
	case map[string]string:
		return withinFields(v)
	}
	return false
}

func withinFields[V any](fields map[string]V) bool {
	for key, value := range fields {
		if Holds(key) || Within(value) {
			return true
		}
	}
	return false
}

// OpenParsed opens a manifest or a chart's values, which no parser will read again. It leaves its argument unchanged.
func OpenParsed(content map[string]any) map[string]any {
	if withinFields(content) {
		content = eachField(content, openScalar)
	}
	// A template may have copied a generated Secret, without decoding it.
	if data, ok := content["data"].(map[string]any); ok && content["kind"] == "Secret" {
		content = maps.Clone(content)
		content["data"] = eachField(data, openBase64)
	}
	return content
}

// openScalar drops the breaks at the end of indented text, as YAML would have at the end of a block.
func openScalar(text string) string {
	body := strings.TrimRight(text, "\n")
	return Open(strings.TrimRight(body, string(indented)) + text[len(body):])
}

// openBase64 leaves binary data alone, in which a seal's bytes would be chance.
func openBase64(encoded string) string {
	if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil && Holds(string(decoded)) && utf8.Valid(decoded) {
		return base64.StdEncoding.EncodeToString([]byte(Open(string(decoded))))
	}
	return encoded
}
