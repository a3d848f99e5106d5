package script

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/tenderfleet/tender/internal/content/template/seal"
)

// openLibraries offers what Sveltos does, less all that reaches the host or runs code that Compile has not seen.
func openLibraries(l *lua.LState) {
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenTable, lua.OpenString, lua.OpenMath, lua.OpenOs} {
		open(l)
		l.SetTop(0)
	}
	keepOnly(l.G.Global, "_G _VERSION assert error getmetatable ipairs next pairs pcall rawequal rawget rawset select "+
		"setmetatable tonumber tostring type unpack xpcall math os string table")
	keepOnly(library(l, "os"), "clock date difftime time")

	ignore := func(*lua.LState) int { return 0 }
	l.SetFuncs(library(l, "math"), map[string]lua.LGFunction{"randomseed": ignore})
	l.SetFuncs(library(l, "table"), map[string]lua.LGFunction{"concat": tableConcat})
	l.SetFuncs(library(l, "string"), map[string]lua.LGFunction{"find": find, "match": match, "gmatch": gmatch, "gfind": gmatch, "gsub": gsub})
	l.SetFuncs(l.G.Global, map[string]lua.LGFunction{
		"require": require, "print": ignore, "collectgarbage": ignore,
		"getResource": fieldGetter(), "getLabel": fieldGetter("metadata", "labels"), "getAnnotation": fieldGetter("metadata", "annotations"),
		"base64Encode": bind("base64Encode", base64Encode), "base64Decode": bind("base64Decode", base64Decode),
	})
}

func library(l *lua.LState, name string) *lua.LTable { return l.GetGlobal(name).(*lua.LTable) }

func keepOnly(table *lua.LTable, names string) {
	kept := strings.Fields(names)
	table.ForEach(func(name, _ lua.LValue) {
		if !slices.Contains(kept, name.String()) {
			table.RawSet(name, lua.LNil)
		}
	})
}

// tableConcat replaces gopher-lua's own, which puts every item on the stack and so fails for a long list.
func tableConcat(l *lua.LState) int {
	table, separator := l.CheckTable(1), l.OptString(2, "")
	last := min(l.OptInt(4, table.Len()), table.Len())
	var parts []string
	for i := max(l.OptInt(3, 1), 1); i <= last; i++ {
		item := table.RawGetInt(i)
		if !lua.LVCanConvToString(item) {
			l.RaiseError("invalid value (%s) at index %d in table for concat", item.Type(), i)
		}
		parts = append(parts, item.String())
	}
	return results(l, lua.LString(strings.Join(parts, separator)))
}

// require knows the built-in modules and no file.
func require(l *lua.LState) int {
	modules := map[string]func() map[string]any{"json": jsonModule, "strings": stringsModule, "runes": runesModule, "sprig": sprigModule}
	name := l.CheckString(1)
	loaded := l.G.Registry.RawGetString("_LOADED").(*lua.LTable)
	if functions := modules[name]; functions != nil && loaded.RawGetString(name) == lua.LNil {
		module := l.NewTable()
		for name, function := range functions() {
			module.RawSetString(name, l.NewFunction(bind(name, function)))
		}
		loaded.RawSetString(name, module)
	}
	if loaded.RawGetString(name) == lua.LNil {
		l.RaiseError("there is no module %s: only json, strings, runes and sprig can be required", name)
	}
	return results(l, loaded.RawGetString(name))
}

// fieldGetter returns a function of a table and a key, which gives nil if any step to that key is missing.
func fieldGetter(parents ...string) lua.LGFunction {
	return func(l *lua.LState) int {
		value := l.Get(1)
		for _, step := range slices.Concat(parents, []string{l.CheckString(2)}) {
			table, ok := value.(*lua.LTable)
			if !ok {
				value = lua.LNil
				break
			}
			value = table.RawGetString(step)
		}
		l.Push(value)
		return 1
	}
}

var errEmptyInput = errors.New("the input is empty")

func base64Encode(text string) (string, error) {
	if text == "" {
		return "", errEmptyInput
	}
	return base64.StdEncoding.EncodeToString([]byte(seal.Open(text))), nil
}

func base64Decode(text string) (string, error) {
	if text == "" {
		return "", errEmptyInput
	}
	return decoder(base64.StdEncoding.DecodeString)(text)
}

func decoder(decode func(string) ([]byte, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		data, err := decode(text)
		return string(data), err
	}
}
