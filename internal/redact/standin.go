package redact

import (
	"crypto/sha256"
	"fmt"
)

// StandInText takes the place of the secret text at some place, such as a Secret's key. Unlike a decoy, it is not made from
// that text, so it is safe with code that tries to give the text away. It is fit for a name.
func StandInText(place string) string {
	return fmt.Sprintf("stand-in-%.3x", sha256.Sum256([]byte(place)))
}

// StandIn returns decoded JSON with a stand-in for each text, and 1 for each number. Booleans, the lengths of lists and the
// keys of maps stay. A key with no value is left out, since YAML reads the password {abc} as such a key.
func StandIn(value any, place string) any {
	switch value := value.(type) {
	case nil, bool:
		return value
	case int64, float64:
		return int64(1)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = StandIn(item, fmt.Sprint(place, "/", i))
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			if field != nil {
				fields[key] = StandIn(field, place+"/"+key)
			}
		}
		return fields
	}
	return StandInText(place)
}
