package template

import (
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"

	"github.com/tenderfleet/tender/internal/content/template/seal"
)

// handling says what a function is given in the place of sealed text, and what becomes of its result.
type handling int

const (
	// computes gets the real text, and its whole result is sealed. That is safe for any function.
	computes handling = iota
	// decodes can make any text of an ordinary word, so with an event at hand its result is always sealed.
	decodes
	// carries moves text about without looking into it, so the template's own YAML around it stays YAML.
	carries
	// quotes puts text in double quotes.
	quotes
)

func handlingOf(name string) handling {
	if rest, must := strings.CutPrefix(name, "must"); must && rest != "" {
		name = strings.ToLower(rest[:1]) + rest[1:]
	}
	switch name {
	case "b64dec", "b32dec", "decryptAES", "urlParse", "fromJson", "fromJsonArray", "fromYaml", "fromYamlArray", "fromToml":
		return decodes
	case "quote", "toJson", "toPrettyJson", "toRawJson", "toToml":
		return quotes
	case "print", "println", "printf", "cat", "join", "squote", "toString", "toStrings", "toYaml", "indent", "nindent", "trim", "upper", "lower", "repeat",
		"list", "tuple", "append", "push", "prepend", "concat", "first", "last", "rest", "initial", "reverse", "compact", "chunk", "slice",
		"dict", "get", "set", "unset", "hasKey", "dig", "keys", "values", "merge", "mergeOverwrite", "deepCopy",
		"default", "empty", "coalesce", "ternary", "all", "any", "kindIs", "kindOf", "typeIs", "typeIsLike", "typeOf", "fail",
		"getResource", "copy", "getField", "setField", "removeField", "chainSetField", "chainRemoveField":
		return carries
	}
	return computes
}

// keepSealed returns a function of fn's type that gives the right result for sealed text, and lets none of it out.
func (r *run) keepSealed(name string, fn any) any {
	how := handlingOf(name)
	if how == carries || r.unsealed {
		return fn
	}
	target := reflect.ValueOf(fn)
	call := target.Call
	if target.Type().IsVariadic() {
		call = target.CallSlice
	}
	return reflect.MakeFunc(target.Type(), func(args []reflect.Value) []reflect.Value {
		if how == quotes {
			return withResult(call(args), seal.Requote)
		}
		change := r.openArguments(args)
		switch {
		case change != nil:
		case !r.event:
			return call(args)
		case how == decodes:
			change = seal.Text
		default:
			change = seal.Marks
		}
		return withResult(call(args), change)
	}).Interface()
}

// openArguments returns how to seal the result, or nil if nothing was sealed.
func (r *run) openArguments(args []reflect.Value) (change func(string) string) {
	for i, arg := range args {
		r.mustFit(arg.Interface())
		if !seal.Within(arg.Interface()) {
			continue
		}
		args[i] = changed(arg, seal.Open)
		change = seal.Text
		// What comes back as it went in keeps its YAML, as in toYaml | trimSuffix "\n".
		if given, isText := arg.Interface().(string); isText {
			opened := seal.Open(given)
			change = func(result string) string {
				if result == opened {
					return given
				}
				return seal.Text(result)
			}
		}
	}
	return change
}

func withResult(results []reflect.Value, change func(string) string) []reflect.Value {
	results[0] = changed(results[0], change)
	return results
}

func changed(value reflect.Value, change func(string) string) reflect.Value {
	if value.Interface() == nil {
		return value
	}
	return reflect.ValueOf(seal.Each(value.Interface(), change)).Convert(value.Type())
}

// opened passes on an argument of a built-in function that compares or counts.
func (r *run) opened(value reflect.Value) reflect.Value {
	if value.IsValid() && !r.unsealed {
		if text, isText := value.Interface().(string); isText {
			return reflect.ValueOf(seal.Open(text))
		}
	}
	return value
}

var printedMap = regexp.MustCompile(`map\[.*\]`)

// withFlatMaps keeps a map that an event has in the place of a string from reading as YAML. Go prints one with an
// empty value as map[a: b:c].
func withFlatMaps(value reflect.Value) reflect.Value {
	text := fmt.Sprint(value.Interface())
	flat := printedMap.ReplaceAllStringFunc(text, strings.NewReplacer(": ", seal.Text(":")+" ").Replace)
	if flat == text {
		return value
	}
	return reflect.ValueOf(flat)
}

// carriers replaces the few carrying functions that must know of seals: those that indent, trim, format or look a key up.
func carriers(funcs map[string]any) {
	for _, name := range []string{"indent", "nindent"} {
		indent := funcs[name].(func(int, string) string)
		funcs[name] = func(spaces int, text string) string { return indent(spaces, seal.Indent(text)) }
	}
	funcs["trim"] = func(text string) string {
		if !seal.Holds(text) {
			return strings.TrimSpace(text)
		}
		return seal.TrimSpace(text)
	}
	funcs["printf"] = sprintf
	for _, name := range []string{"get", "hasKey", "set", "unset"} {
		target := reflect.ValueOf(funcs[name])
		funcs[name] = reflect.MakeFunc(target.Type(), func(args []reflect.Value) []reflect.Value {
			args[1] = reflect.ValueOf(keyIn(args[0].Interface(), args[1].String()))
			return target.Call(args)
		}).Interface()
	}
	dig := funcs["dig"].(func(...any) (any, error))
	funcs["dig"] = func(args ...any) (any, error) {
		if keys := len(args) - 2; keys > 0 {
			spellKeys(args[keys+1], args[:keys])
		}
		return dig(args...)
	}
}

// keyIn spells a key as a map has it, sealed or not.
func keyIn(dict any, key string) string {
	value := reflect.ValueOf(dict)
	if value.Kind() != reflect.Map || value.Type().Key() != reflect.TypeFor[string]() {
		return key
	}
	for _, spelt := range []string{key, seal.Open(key), seal.Text(key)} {
		if value.MapIndex(reflect.ValueOf(spelt)).IsValid() {
			return spelt
		}
	}
	return key
}

// spellKeys applies keyIn along a path of maps.
func spellKeys(root any, path []any) {
	for i, step := range path {
		key, isText := step.(string)
		if !isText {
			return
		}
		key = keyIn(root, key)
		dict, _ := root.(map[string]any)
		path[i], root = key, dict[key]
	}
}

// sprintf applies each verb to the real text.
func sprintf(format string, args ...any) string {
	for i, arg := range args {
		if text, isText := arg.(string); isText && seal.Holds(text) && !strings.Contains(format, "%T") {
			args[i] = sealedArgument(text)
		}
	}
	return fmt.Sprintf(format, args...)
}

type sealedArgument string

func (a sealedArgument) Format(state fmt.State, verb rune) {
	var text string
	switch format := fmt.FormatString(state, verb); format {
	case "%s", "%v":
		text = string(a)
	case "%q":
		text = seal.Requote(fmt.Sprintf(format, string(a)))
	default:
		text = seal.Text(fmt.Sprintf(format, seal.Open(string(a))))
	}
	_, _ = io.WriteString(state, text) // It is fmt's own buffer.
}
