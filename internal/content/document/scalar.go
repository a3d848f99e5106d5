package document

import (
	"encoding/base64"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// scalar gives a scalar the type that kubectl and Helm give it. They follow YAML 1.1; the parser follows 1.2.
func scalar(node *yaml.Node) (any, error) {
	var value any
	switch {
	case node.Style == 0:
		value = plain(node.Value)
	case node.Style&yaml.TaggedStyle == 0:
		return node.Value, nil
	default:
		var fits bool
		value, fits = tagged(node.Tag, node.Value)
		if !fits {
			return nil, &lineError{node.Line, "the value does not fit its tag " + node.Tag}
		}
	}
	if number, ok := value.(float64); ok && (math.IsInf(number, 0) || math.IsNaN(number)) {
		return nil, &lineError{node.Line, "JSON has no infinity or NaN; quote the value if it is text"}
	}
	return value, nil
}

func tagged(tag, text string) (value any, fits bool) {
	value = plain(text)
	switch tag {
	case "!!binary":
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		return string(decoded), err == nil
	case "!!null":
		return nil, value == nil
	case "!!bool":
		_, fits = value.(bool)
	case "!!int":
		_, fits = value.(int64)
	case "!!float":
		_, whole := value.(int64)
		_, fraction := value.(float64)
		fits = whole || fraction
	default:
		return text, true
	}
	return value, fits
}

func plain(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON":
		return true
	case "false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF":
		return false
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF", "-.inf", "-.Inf", "-.INF":
		return math.Inf(1)
	}
	if !strings.ContainsRune("+-.0123456789", rune(text[0])) {
		return text
	}
	digits := text
	if text[0] != '.' {
		digits = strings.ReplaceAll(text, "_", "")
	}
	if whole, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return whole
	}
	if large, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return float64(large)
	}
	// ParseFloat also knows hexadecimal fractions and words such as -infinity, which YAML does not.
	if strings.Trim(digits, "+-._0123456789eE") != "" {
		return text
	}
	number, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return text
	}
	// On kubectl's way through JSON, 1.0 becomes 1.
	if whole, err := strconv.ParseInt(strconv.FormatFloat(number, 'f', -1, 64), 10, 64); err == nil {
		return whole
	}
	return number
}
