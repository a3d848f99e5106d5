package template

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// NumberFunctions returns those of Sprig's functions that convert their arguments to numbers. Nobody may change the map.
//
// Sprig leaves that to spf13/cast, and Sigstore brings a later cast than Helm and Sveltos have. With it, int "1.5" would be 1
// where they give 0. So these functions convert first, as cast 1.7 does.
var NumberFunctions = sync.OnceValue(func() map[string]any {
	all, funcs := sprig.GenericFuncMap(), map[string]any{}
	for name := range strings.FieldsSeq("int int64 add1 add sub div mod mul max biggest min") {
		funcs[name] = converting(all[name], 0, asInteger)
	}
	for name := range strings.FieldsSeq("float64 add1f addf subf divf mulf maxf minf ceil floor round") {
		funcs[name] = converting(all[name], 0, asFloat)
	}
	funcs["slice"], funcs["mustSlice"] = converting(all["slice"], 1, asInteger), converting(all["mustSlice"], 1, asInteger)
	return funcs
})

// converting wraps a function, so that each argument that may be of any type, from the first-th on, is converted.
func converting(function any, first int, convert func(any) any) any {
	original := reflect.ValueOf(function)
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		for i := first; i < len(args); i++ {
			switch args[i].Type() {
			case reflect.TypeFor[any]():
				args[i] = reflect.ValueOf(convert(args[i].Interface()))
			case reflect.TypeFor[[]any]():
				rest := make([]any, args[i].Len())
				for j := range rest {
					rest[j] = convert(args[i].Index(j).Interface())
				}
				args[i] = reflect.ValueOf(rest)
			}
		}
		if original.Type().IsVariadic() {
			return original.CallSlice(args)
		}
		return original.Call(args)
	}).Interface()
}

var zeroFraction = regexp.MustCompile(`\.0+$`)

func asInteger(value any) any {
	switch value := behindPointers(value).(type) {
	case json.Number:
		return asInteger(string(value))
	case string:
		if number, err := strconv.ParseInt(zeroFraction.ReplaceAllString(value, ""), 0, 64); err == nil {
			return number
		}
		return 0
	default:
		return plainNumber(value)
	}
}

func asFloat(value any) any {
	switch value := behindPointers(value).(type) {
	case string, interface{ Float64() (float64, error) }, interface{ Float64() float64 }:
		return value
	default:
		return plainNumber(value)
	}
}

// plainNumber gives 0 for all that is not a number of one of Go's own types, such as a time.Duration.
func plainNumber(value any) any {
	switch value.(type) {
	case bool, int, int8, int16, int32, int64, uint, uint8, uint16, uint32, uint64, float32, float64, time.Weekday, time.Month:
		return value
	}
	return 0
}

func behindPointers(value any) any {
	for v := reflect.ValueOf(value); v.Kind() == reflect.Pointer && !v.IsNil(); v = v.Elem() {
		value = v.Elem().Interface()
	}
	return value
}
