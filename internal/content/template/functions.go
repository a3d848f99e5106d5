package template

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

// library holds the functions that are the same in every run.
var library = sync.OnceValue(func() map[string]any {
	funcs := sprig.GenericFuncMap()
	maps.Copy(funcs, NumberFunctions())
	maps.Copy(funcs, formatFunctions())
	maps.Copy(funcs, map[string]any{
		// These are built in, and listed so that the budget can wrap them.
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
		// Sprig's come in a random order, which would make each render look like a change.
		"keys": sortedKeys, "values": sortedValues,
	})
	for _, name := range []string{"merge", "mergeOverwrite"} {
		funcs[name] = mergeCopies(funcs[name].(func(map[string]any, ...map[string]any) any))
		funcs["must"+strings.ToUpper(name[:1])+name[1:]] = funcs[name]
	}
	return funcs
})

// sealedLibrary is library for the runs that may meet an event's text.
var sealedLibrary = sync.OnceValue(func() map[string]any {
	funcs := maps.Clone(library())
	carriers(funcs)
	return funcs
})

// function returns what a name means in this run, or nil.
func (r *run) function(name string, p *program) any {
	switch {
	case name == "env", name == "expandenv", name == "getHostByName":
		return refuse("templates cannot read the host's environment or network")
	case r.identity && Varies(name):
		return refuse("random and clock functions cannot be used here: this text names something, and must give the same result each time")
	case name == "fail":
		return func(message string) (string, error) {
			if p.literals[message] {
				return "", safeError(message)
			}
			return "", safeError("the template gave up (a computed message is not shown, since it may hold secret data)")
		}
	}
	if standIn := r.draw.StandIn(name); standIn != nil {
		return standIn
	}
	funcs := sealedLibrary
	if r.unsealed {
		funcs = library
	}
	if fn := funcs()[name]; fn != nil {
		return fn
	}
	switch {
	case r.event:
		return r.objectFunction(name)
	case r.full:
		return r.resourceFunction(name)
	}
	return nil
}

// refusal stands in for a function that may not be called. Its arguments are not the real one's, so no budget wraps it.
type refusal func(...any) (string, error)

func refuse(why safeError) refusal {
	return func(...any) (string, error) { return "", why }
}

// isBuiltIn lists text/template's functions that make no new data, and so run unwrapped.
func isBuiltIn(name string) bool {
	switch name {
	case "and", "or", "not", "call", "index", "len", "eq", "ne", "lt", "le", "gt", "ge":
		return true
	}
	return false
}

// Varies reports whether a function reads the clock or draws random numbers.
func Varies(name string) bool {
	switch name {
	case "now", "ago", "date", "dateInZone", "date_in_zone", "htmlDate", "htmlDateInZone", "durationRound",
		"randAlpha", "randAlphaNum", "randAscii", "randNumeric", "randBytes", "randInt", "uuidv4", "shuffle",
		"bcrypt", "htpasswd", "encryptAES", "genPrivateKey", "genCA", "genCAWithKey",
		"genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey":
		return true
	}
	return false
}

// edits reports whether a function can change a value in place. Only a template that calls one pays for a copy of its scope.
func edits(name string) bool {
	switch name {
	case "set", "unset", "merge", "mustMerge", "mergeOverwrite", "mustMergeOverwrite", "sortAlpha",
		"getResource", "copy", "setField", "removeField", "chainSetField", "chainRemoveField":
		return true
	}
	return false
}

func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := []any{}
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}

// mergeCopies keeps a merge finite when a source holds the destination.
func mergeCopies(merge func(map[string]any, ...map[string]any) any) any {
	return func(destination map[string]any, sources ...map[string]any) any {
		return merge(destination, copyList(sources)...)
	}
}
