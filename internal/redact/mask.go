package redact

import "reflect"

// Mask returns a copy of decoded JSON with a placeholder for each value that another rendering does not have in the
// same place. The keys that the other lacks are left out, and the placeholder stands once for them all.
func Mask(object, other map[string]any, placeholder string) map[string]any {
	masked := make(map[string]any, len(object))
	for key, value := range object {
		if standIn, shared := other[key]; shared {
			masked[key] = mask(value, standIn, placeholder)
		} else {
			masked[placeholder] = placeholder
		}
	}
	return masked
}

func mask(value, other any, placeholder string) any {
	switch value := value.(type) {
	case map[string]any:
		if other, isMap := other.(map[string]any); isMap {
			return Mask(value, other, placeholder)
		}
	case []any:
		// The length of a list may tell of a secret too, as when a template splits one.
		if other, isList := other.([]any); isList && len(other) == len(value) {
			masked := make([]any, len(value))
			for i := range value {
				masked[i] = mask(value[i], other[i], placeholder)
			}
			return masked
		}
	default:
		if reflect.DeepEqual(value, other) {
			return value
		}
	}
	return placeholder
}
