package redact

import (
	"encoding/base64"
	"fmt"
	"strings"
	"unicode"
)

// Decoy returns a copy of decoded JSON with another text or number in place of each. Booleans and the keys of maps
// stay, so that what is rendered from it keeps its shape. A key with no value is replaced too, since YAML reads
// the password {abc} as such a key.
func Decoy(value any) any {
	switch value := value.(type) {
	case string:
		return DecoyText(value)
	case int64:
		return decoyNumber(fmt.Sprint(value))
	case float64:
		return float64(decoyNumber(fmt.Sprint(value)))
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = Decoy(item)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			if field == nil {
				key = DecoyText(key)
			}
			fields[key] = Decoy(field)
		}
		return fields
	}
	return value
}

// DecoyText is one byte longer than the text, and differs from it at each position, counted from either end and ignoring
// case. So whatever part a template cuts out, the text and the decoy give different results.
func DecoyText(text string) string {
	if text == "" {
		return ""
	}
	choices := "xyz"
	if strings.Trim(text, "0123456789") == "" {
		choices = "123"
	}
	decoy := make([]byte, len(text)+1)
	for i := range decoy {
		decoy[i] = otherThan(choices, text[max(i-1, 0)], text[min(i, len(text)-1)])
	}
	return string(decoy)
}

// decoyNumber is small, since templates count up to numbers.
func decoyNumber(digits string) int64 {
	return int64(otherThan("123", digits[0], digits[len(digits)-1]) - '0')
}

// otherThan picks one of three choices that is neither a nor b.
func otherThan(choices string, a, b byte) byte {
	return choices[strings.IndexFunc(choices, func(c rune) bool { return c != unicode.ToLower(rune(a)) && c != unicode.ToLower(rune(b)) })]
}

// PlantDecoys replaces all of an object but its identity and type. A Secret's data stays base64.
func PlantDecoys(object map[string]any) {
	for field, value := range object {
		data, isMap := value.(map[string]any)
		switch {
		case field == "apiVersion", field == "kind", field == "type":
		case field == "metadata" && isMap:
			for key := range data {
				if key != "name" && key != "namespace" {
					data[key] = Decoy(data[key])
				}
			}
		case field == "data" && isMap && object["kind"] == "Secret":
			for key := range data {
				data[key] = decoyEncoded(data[key])
			}
		default:
			object[field] = Decoy(value)
		}
	}
}

func decoyEncoded(value any) any {
	text, _ := value.(string)
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil || text == "" {
		return Decoy(value)
	}
	return base64.StdEncoding.EncodeToString([]byte(DecoyText(string(decoded))))
}
