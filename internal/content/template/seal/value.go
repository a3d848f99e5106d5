package seal

import (
	"cmp"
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
	return content
}

// openScalar drops the breaks at the end of indented text, as YAML would have at the end of a block.
func openScalar(text string) string {
	body := strings.TrimRight(text, "\n")
	return Open(strings.TrimRight(body, string(indented)) + text[len(body):])
}

// Encoded has the sealed values of Secrets in base64, each with its open form. A template may copy one without decoding
// it, and no other base64 is known to hold seals.
type Encoded map[string]string

// Add takes the data of a Secret. It passes over binary data, in which a seal's bytes would be chance.
func (e Encoded) Add(data map[string]any) {
	for _, value := range data {
		encoded, _ := value.(string)
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil && Holds(string(decoded)) && utf8.Valid(decoded) {
			e[encoded] = base64.StdEncoding.EncodeToString([]byte(Open(string(decoded))))
		}
	}
}

// Open is OpenParsed, and opens those values too.
func (e Encoded) Open(content map[string]any) map[string]any {
	if len(e) > 0 {
		content = eachField(content, func(text string) string { return cmp.Or(e[text], text) })
	}
	return OpenParsed(content)
}
