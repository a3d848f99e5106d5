package fields

import (
	"encoding/base64"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/wording"
)

// Conform compares a decoded document with the Go type that is to hold it, and returns a copy of the part that fits.
// A decoder would stop at the first fault, and quote the value, which may be secret.
//
// unsupported gives the fields that a struct lacks on purpose, with what each asks for. They are refused unless they
// are empty, which is how exported objects carry them.
func Conform(c *Checker, value any, want reflect.Type, unsupported func(reflect.Type) map[string]string) any {
	return conformer{c, unsupported}.conform(nil, value, want)
}

type conformer struct {
	*Checker
	unsupported func(reflect.Type) map[string]string
}

func (c conformer) conform(at *field.Path, value any, want reflect.Type) any {
	if value == nil {
		return nil
	}
	switch want {
	case reflect.TypeFor[metav1.Duration]():
		text, _ := value.(string)
		if duration, err := time.ParseDuration(text); err != nil || duration < 0 {
			return c.reject(at, "must be a duration such as 90s, 5m or 1h30m")
		}
		return text
	case reflect.TypeFor[metav1.Time]():
		text, _ := value.(string)
		if _, err := time.Parse(time.RFC3339, text); err != nil {
			return c.reject(at, "must be a time such as 2030-01-31T18:00:00Z")
		}
		return text
	case reflect.TypeFor[[]byte]():
		text, isText := value.(string)
		if _, err := base64.StdEncoding.DecodeString(text); err != nil || !isText {
			return c.reject(at, "must be base64; plain text goes in a Secret's stringData or a ConfigMap's data")
		}
		return text
	case reflect.TypeFor[intstr.IntOrString]():
		if text, isText := value.(string); isText {
			return text
		}
		want = reflect.TypeFor[int32]()
	}
	switch want.Kind() {
	case reflect.Pointer:
		return c.conform(at, value, want.Elem())
	case reflect.Struct:
		return c.conformStruct(at, value, want)
	case reflect.Map:
		return c.conformMap(at, value, want.Elem())
	case reflect.Slice:
		return c.conformList(at, value, want.Elem())
	case reflect.String:
		if _, ok := value.(string); !ok {
			return c.Mismatch(at, "a string", value)
		}
	case reflect.Bool:
		if _, ok := value.(bool); !ok {
			return c.Mismatch(at, "true or false", value)
		}
	default:
		return c.conformInteger(at, value, want)
	}
	return value
}

func (c conformer) conformInteger(at *field.Path, value any, want reflect.Type) any {
	number, isWhole := value.(int64)
	_, isFraction := value.(float64)
	switch {
	case isFraction, number > math.MaxInt32, number < math.MinInt32:
		return c.reject(at, "must be a whole number of at most 2147483647")
	case !isWhole:
		return c.Mismatch(at, "a whole number", value)
	case number < 0 && reflect.Zero(want).CanUint():
		return c.reject(at, "must not be negative")
	}
	return number
}

func (c conformer) conformMap(at *field.Path, value any, element reflect.Type) any {
	entries, ok := value.(map[string]any)
	if !ok {
		return c.Mismatch(at, "a map", value)
	}
	fitting := make(map[string]any, len(entries))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		// A key without a value is the empty string, as it is to an API server.
		fitting[key] = c.conform(at.Key(key), entries[key], element)
		if fitting[key] == nil {
			fitting[key] = ""
		}
	}
	return fitting
}

func (c conformer) conformList(at *field.Path, value any, element reflect.Type) any {
	items, ok := value.([]any)
	if !ok {
		return c.Mismatch(at, "a list", value)
	}
	fitting := make([]any, len(items))
	for i, item := range items {
		if item == nil {
			c.reject(at.Index(i), "is an empty list item")
		}
		fitting[i] = c.conform(at.Index(i), item, element)
	}
	return fitting
}

func (c conformer) conformStruct(at *field.Path, value any, want reflect.Type) any {
	written, ok := value.(map[string]any)
	if !ok {
		return c.Mismatch(at, "a map", value)
	}
	known := fieldsOf(want)
	fitting := make(map[string]any, len(written))
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if fieldType, isKnown := known[name]; isKnown {
			fitting[name] = c.conform(at.Child(name), written[name], fieldType)
			continue
		}
		feature, isUnsupported := c.unsupported(want)[name]
		switch {
		case !isUnsupported:
			c.unknownField(at, name, slices.Sorted(maps.Keys(known)))
		case !isEmpty(written[name]):
			c.Unsupported(at.Child(name), feature)
			c.markUnreadable(at.Child(name))
		}
	}
	return fitting
}

func (c *Checker) unknownField(parent *field.Path, name string, known []string) {
	c.Refuse(parent.Child(name), "unknown field; %s", suggest(name, known))
	if meant := wording.Nearest(name, known); meant != "" {
		c.markUnreadable(parent.Child(meant))
	}
}

// fieldsOf maps a struct's JSON names to their types.
func fieldsOf(structure reflect.Type) map[string]reflect.Type {
	fields := make(map[string]reflect.Type, structure.NumField())
	for member := range structure.Fields() {
		if name, _, _ := strings.Cut(member.Tag.Get("json"), ","); name != "" {
			fields[name] = member.Type
		} else if member.Anonymous {
			maps.Copy(fields, fieldsOf(member.Type))
		}
	}
	return fields
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == false || value == ""
}

// reject refuses a value and returns the nil that takes its place.
func (c *Checker) reject(at *field.Path, message string) any {
	c.Refuse(at, "%s", message)
	c.markUnreadable(at)
	return nil
}

// Mismatch refuses a value of the wrong type, without quoting it. It returns the nil that takes its place.
func (c *Checker) Mismatch(at *field.Path, want string, value any) any {
	message := "must be " + want + ", not " + document.Describe(value)
	switch value.(type) {
	case bool, int64, float64:
		if want == "a string" {
			message += "; put it in quotes"
		}
	case map[string]any, []any:
		if want == "a string" {
			message += "; to pass YAML as text, put | after the colon"
		}
	}
	return c.reject(at, message)
}
