package spec

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Param is a field that a URL can carry. A slice is written by repeating the parameter.
type Param struct {
	Name  string
	Field reflect.StructField
}

var textType = reflect.TypeFor[encoding.TextUnmarshaler]()

// ParamsOf lists a struct's parameters, under their JSON names. It leaves out the fields that only JSON can carry.
func ParamsOf(query reflect.Type) (params []Param) {
	for _, field := range reflect.VisibleFields(query) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		element := field.Type
		if element.Kind() == reflect.Slice {
			element = element.Elem()
		}
		if name != "" && name != "-" && isScalar(element) {
			params = append(params, Param{Name: name, Field: field})
		}
	}
	return params
}

func isScalar(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String, reflect.Bool, reflect.Int, reflect.Int32, reflect.Int64, reflect.Uint, reflect.Uint32, reflect.Uint64:
		return true
	case reflect.Pointer:
		return isScalar(t.Elem())
	default:
		return reflect.PointerTo(t).Implements(textType)
	}
}

// DecodeParams fills the struct that query points to. An empty value counts as none, and an unknown name is an error.
func DecodeParams(rawQuery string, query any) error {
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		return fmt.Errorf("the URL's query cannot be read: %w", err)
	}
	target := reflect.ValueOf(query).Elem()
	params := ParamsOf(target.Type())
	for _, name := range slices.Sorted(maps.Keys(values)) {
		i := slices.IndexFunc(params, func(p Param) bool { return p.Name == name })
		if i < 0 {
			return fmt.Errorf("unknown parameter %q; %s", name, choices(params))
		}
		texts := slices.DeleteFunc(values[name], func(text string) bool { return text == "" })
		if err := fill(target.FieldByIndex(params[i].Field.Index), texts); err != nil {
			return fmt.Errorf("parameter %s: %w", name, err)
		}
	}
	return nil
}

func choices(params []Param) string {
	if len(params) == 0 {
		return "there are none here"
	}
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.Name
	}
	return "use " + strings.Join(names, ", ")
}

func fill(field reflect.Value, texts []string) error {
	switch {
	case len(texts) == 0:
		return nil
	case field.Kind() != reflect.Slice && len(texts) > 1:
		return errors.New("it is given more than once")
	case field.Kind() != reflect.Slice:
		return parse(field, texts[0])
	}
	field.Set(reflect.MakeSlice(field.Type(), len(texts), len(texts)))
	for i, text := range texts {
		if err := parse(field.Index(i), text); err != nil {
			return err
		}
	}
	return nil
}

func parse(into reflect.Value, text string) error {
	if custom, ok := into.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return custom.UnmarshalText([]byte(text))
	}
	switch {
	case into.Kind() == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return parse(into.Elem(), text)
	case into.Kind() == reflect.Bool:
		value, err := strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		into.SetBool(value)
	case into.CanInt():
		value, err := strconv.ParseInt(text, 10, into.Type().Bits())
		if err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
		into.SetInt(value)
	case into.CanUint():
		value, err := strconv.ParseUint(text, 10, into.Type().Bits())
		if err != nil {
			return fmt.Errorf("%q is not a whole number from 0 up", text)
		}
		into.SetUint(value)
	default:
		into.SetString(text)
	}
	return nil
}
